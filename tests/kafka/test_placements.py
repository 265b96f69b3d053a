"""Placements on two workers. `make chaos` holds the report against a shop's books, through kills."""

import json

from tests.servers import call
from tests.workers import Tail, Worker, produce, until

DEFINITION = {"type": "placement", "placement": "home", "variants": {"a": {"top": 1}, "b": {"top": 0}}}
USERS = [f"user {n}" for n in range(12)]


def test_lists_count_by_kafka_and_by_http_and_any_worker_reports_them_all(kafka, tmp_path):
    with (
        Worker(kafka, tmp_path / "one", "--log-lists") as one,
        Worker(kafka, tmp_path / "two", "--log-lists") as two,
        Tail(kafka) as tail,
    ):
        workers = one.wait_ready(), two.wait_ready()
        until(lambda: all(worker.metrics().get("table_rows/partitions") == 1 for worker in workers))
        produce(kafka, [DEFINITION])
        until(lambda: all(call(worker, "/v1/placements")[1] for worker in workers))

        requests = [{"type": "request", "user": user, "placement": "home"} for user in USERS]
        served = [call(worker, "/v1/recommend", request)[1] for worker in workers for request in requests]
        produce(kafka, [request | {"id": request["user"]} for request in requests])
        answers = served + [tail.answer(user) for user in USERS]
        assert len({(answer["user"], answer["variant"]) for answer in answers}) == len(USERS)
        produce(
            kafka, [{"type": "click", "user": user, "item": "a", "order": user, "value": 5} for user in USERS]
        )

        def totals(worker):
            variants = call(worker, "/v1/report")[1]["home"]["variants"].values()
            return [sum(variant[name] for variant in variants) for name in ("visitors", "lists", "revenue")]

        until(lambda: totals(one) == totals(two) == [12, 36, 60], 30)
        by_worker = [
            worker.metrics()[f"placement_revenue/home/{name}"] for worker in workers for name in "ab"
        ]
        assert sum(by_worker) == 60
        with Tail(kafka, "lists") as log:
            logged = [json.loads(message.value())["list"] for message in log.messages(len(served))]
        assert sorted(logged) == sorted(answer["list"] for answer in served)

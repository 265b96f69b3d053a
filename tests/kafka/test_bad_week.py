"""Things that befall the topics. One worker lives through them all, so each test has ids of its own."""

import asyncio
import json
import re
import uuid
from contextlib import nullcontext
from pathlib import Path

import pytest
from aiokafka.admin import NewPartitions, RecordsToDelete
from confluent_kafka import Producer

from rulestream.runtime.kafka.changelog import read_table
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.stages.count.lines import count_lines
from tests.chaos.checks import partitions, published_model
from tests.site import items, parse_counts
from tests.workers import (
    Tail,
    Worker,
    administer,
    click,
    create_topic,
    delete_topic,
    frozen,
    produce,
    topic_exists,
    until,
)

COMPACTED_AT_ONCE = {"cleanup.policy": "compact", "max.compaction.lag.ms": "1000"}


@pytest.fixture(scope="module")
def kafka(broker):
    return KafkaSettings(broker=broker, topic_prefix=f"test-{uuid.uuid4().hex[:8]}", partitions=2)


@pytest.fixture(scope="module")
def worker(kafka, tmp_path_factory):
    for name in ("visit-changelog", "model"):
        create_topic(kafka, name, kafka.partitions, **COMPACTED_AT_ONCE)
    with Worker(kafka, tmp_path_factory.mktemp("worker") / "data", "--checkpoint-seconds=1") as worker:
        yield worker.wait_ready()


@pytest.fixture
def tail(kafka, worker):
    with Tail(kafka, from_start=False) as tail:
        yield tail


def sessions_of(kafka, item):
    return parse_counts(count_lines(read_table(kafka, "count"))).get(item, {}).get("sessions")


def visits(item, count):
    return [click(f"{item} {n}", item, id=f"{item} {n}") for n in range(count)]


def send_and_await(kafka, tail, events, topic="events"):
    produce(kafka, events, topic, key=lambda event: event.get("user") or event["item"])
    return [tail.answer(event["id"], seconds=40) for event in events if "id" in event]


def test_a_forgotten_user_is_compacted_out_of_quiet_partitions(kafka, tail):
    async def topics_that_name_her():
        tps = partitions(kafka, "visit-changelog") + partitions(kafka, "model")
        return {record.topic async for record in read_to_end(kafka, tps) if b"Fay F" in (record.value or b"")}

    produce(kafka, [{"type": "profile", "user": "fay", "attributes": {"name": "Fay F"}}])
    until(lambda: len(asyncio.run(topics_that_name_her())) == 2, every=0.2)
    send_and_await(kafka, tail, [{"type": "forget", "user": "fay", "id": "forget"}])
    until(lambda: not asyncio.run(topics_that_name_her()), seconds=60, every=0.5)


@pytest.mark.parametrize("unseen", [False, True], ids=["in plain sight", "while the worker is frozen"])
def test_an_input_that_is_made_again_is_read_from_its_start_and_once(kafka, worker, tail, unseen):
    topic = "ratings" if unseen else "events"
    send_and_await(kafka, tail, visits(f"old {topic}", 100), topic)
    new = [{key: value for key, value in event.items() if key != "id"} for event in visits(topic, 1000)]
    with frozen(worker) if unseen else nullcontext():
        delete_topic(kafka, topic)
        until(lambda: not topic_exists(kafka, topic))
        create_topic(kafka, topic, kafka.partitions)
        produce(kafka, new, topic, key=lambda event: event["user"])
    until(lambda: sessions_of(kafka, topic) == 1000, seconds=40, every=0.5)
    assert parse_counts(count_lines(read_table(kafka, "count")))[topic]["repeats"] == 0
    assert f"{kafka.topic(topic)} was deleted" in worker.log.read_text()


def test_records_that_expire_under_a_running_worker_are_counted(kafka, worker, tail):
    send_and_await(kafka, tail, visits("before the gap", 20), "clicks")
    with frozen(worker):
        produce(kafka, visits("in the gap", 333), "clicks")
        everything = dict.fromkeys(partitions(kafka, "clicks"), RecordsToDelete(-1))
        administer(kafka, lambda admin: admin.delete_records(everything))
    send_and_await(kafka, tail, visits("after the gap", 20), "clicks")
    until(lambda: worker.metrics().get(f"expired_total/{kafka.topic('clicks')}") == 333, seconds=20)
    assert sum(map(int, re.findall(r"(\d+) records of \S+ expired", worker.log.read_text()))) == 333


def test_partitions_added_to_an_input_are_read_within_seconds(kafka, tail):
    administer(
        kafka, lambda admin: admin.create_partitions({kafka.topic("session-closes"): NewPartitions(5)})
    )
    assert len(send_and_await(kafka, tail, visits("widened", 50), "session-closes")) == 50


def test_another_producers_open_transaction_shows_as_lag_and_in_the_log(kafka, worker, tail):
    stuck = Producer({"bootstrap.servers": kafka.broker, "transactional.id": kafka.topic("site")})
    stuck.init_transactions()
    stuck.begin_transaction()
    stuck.produce(kafka.topic("clicks"), json.dumps(click("hal", "never")), "hal")
    stuck.flush()
    try:
        produce(kafka, [click("hal", "held", id="held")] * 9, "clicks", key=lambda _: "hal")
        until(lambda: worker.metrics().get("lag_records/clicks") == 10, seconds=20)
        worker.wait_for_log(f"open transaction on {kafka.topic('clicks')}")
    finally:
        stuck.abort_transaction()
    tail.answer("held")


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads the peak memory from /proc")
def test_a_backlog_of_very_long_answers_takes_little_memory(kafka, worker, tail):
    def peak_megabytes():
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1]) >> 10
        )

    def answers():
        return worker.metrics()["answers_total"]

    long = [{"type": "item", "item": f"{n:01024}", "attributes": {"id": "long"}} for n in range(200)]
    request = {"type": "request", "top": 200, "where": {"id": "long"}}
    produce(kafka, long)
    until(lambda: len(items(ask(kafka, tail, **request))) == 200)
    before, answered = peak_megabytes(), answers()
    with frozen(worker):
        produce(kafka, [request] * 3000)  # their answers come to over 600 MB
    until(lambda: answers() >= answered + 3000, every=0.5)
    assert peak_megabytes() - before < 300


def ask(kafka, tail, **fields):
    produce(kafka, [{"type": "request", "id": (identity := uuid.uuid4().hex), **fields}])
    return tail.answer(identity, seconds=40)


def test_a_deleted_model_is_published_again_from_the_tables(kafka, worker, tail):
    events = [
        {"type": "item", "item": "sold out", "available": False},
        {"type": "item", "item": "in stock", "available": True},
        {"type": "profile", "user": "ida", "attributes": {"size": "M"}},
        {"type": "rating", "user": "ida", "item": "in stock", "rating": 5},
        *(click("ida", item) for item in ("sold out", "in stock")),
        {"type": "session_close", "user": "ida", "id": "ida leaves"},
    ]
    send_and_await(kafka, tail, events)
    until(lambda: sessions_of(kafka, "sold out") and sessions_of(kafka, "in stock"), every=0.5)
    keys = published_model(kafka).keys()

    with frozen(worker):
        delete_topic(kafka, "model")
        until(lambda: not topic_exists(kafka, "model"))
    until(
        lambda: topic_exists(kafka, "model") and published_model(kafka).keys() == keys, seconds=40, every=0.5
    )

    assert worker.stop() == 0
    delete_topic(kafka, "model")
    until(lambda: not topic_exists(kafka, "model"))
    worker.start().wait_ready()
    assert items(ask(kafka, tail, candidates=["sold out", "in stock"])) == ["in stock"]
    assert published_model(kafka).keys() == keys


@pytest.mark.parametrize("topic", ["visit", "count"])
def test_a_stage_whose_log_is_deleted_says_so_and_reads_the_new_one(kafka, worker, tail, topic):
    delete_topic(kafka, topic)
    worker.wait_for_log(f"the {topic} log was deleted")
    send_and_await(kafka, tail, visits(f"new {topic} log", 30))
    until(lambda: sessions_of(kafka, f"new {topic} log") == 30, seconds=40, every=0.5)


def test_a_deleted_changelog_stops_the_worker_at_every_start(kafka, worker):
    delete_topic(kafka, "count-changelog")
    assert worker.process.wait(60) == 1
    assert worker.start().process.wait(60) == 1
    assert worker.log.read_text().count(f"Error: {kafka.topic('count-changelog')} was deleted") == 2

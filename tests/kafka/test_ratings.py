from tests.workers import Tail, Worker, produce, until


def owns_one_partition(worker):
    return worker.is_ready() and worker.metrics().get("table_rows/partitions") == 1


def test_asarm_joins_ratings_that_two_workers_took(kafka, tmp_path):
    tastes = [{"gin": 5, "tonic": 5, "lime": 5}, {"gin": 5, "lime": 1}, {"tonic": 5, "lime": 1}] * 8
    ratings = [
        {"user": f"user{n}", "item": item, "rating": rating}
        for n, taste in enumerate(tastes)
        for item, rating in taste.items()
    ]
    askers = [f"asker{n}" for n in range(8)]  # enough to fall to both workers
    ratings += [{"user": user, "item": item, "rating": 5} for user in askers for item in ("gin", "tonic")]
    workers = [Worker(kafka, tmp_path / name, "--sources=asarm") for name in "ab"]
    with workers[0], workers[1], Tail(kafka) as tail:
        until(lambda: all(map(owns_one_partition, workers)), 280, 0.5)
        produce(kafka, ratings, "ratings", key=lambda rating: rating["user"])
        rounds = iter(range(10_000))

        def all_get_the_whole_rule():
            asked = [{"type": "request", "user": user, "id": str(next(rounds))} for user in askers]
            produce(kafka, asked)
            reasons = [entry["because"] for one in asked for entry in tail.answer(one["id"])["items"]]
            rule = {"source": "asarm", "if": ["tonic", "gin"], "support": 8, "confidence": 1}
            return reasons == [rule] * len(askers)

        until(all_get_the_whole_rule, 60, 0.2)
        assert all(worker.metrics()["events_total/rating"] > 0 for worker in workers)

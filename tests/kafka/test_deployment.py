"""What a deployment's workers share: its settings, and what a restore leaves for them."""

import asyncio
import time
from dataclasses import replace
from unittest.mock import patch

import pytest

from rulestream.runtime.backup import places
from rulestream.runtime.kafka.deployment import join_deployment
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.settings import Settings
from tests.backup.commands import run
from tests.chaos.moves import moves
from tests.servers import call
from tests.site import parse_counts
from tests.workers import Tail, Worker, click, cluster_flags, create_topic, produce, until

QUICK = "--checkpoint-seconds=0.3"


def counts(kafka):
    return parse_counts(run("counts", *cluster_flags(kafka)).splitlines())


def report(worker):
    return call(worker, "/v1/report")[1]["home"]["variants"]["one"]


def test_a_worker_takes_up_the_setting_that_another_brings(kafka, tmp_path):
    with Worker(kafka, tmp_path / "without", QUICK) as worker:
        worker.wait_ready()
        asyncio.run(join_deployment(kafka, Settings(max_rating=10), ["max_rating"]))
        worker.wait_for_log("max_rating")
        ratings = [{"type": "rating", "user": f"u{n}", "item": "a", "rating": 4} for n in range(1, 21)]
        assert call(worker, "/v1/events", [*ratings, ratings[0] | {"item": "b", "rating": 9}])[0] == 202
        until(lambda: counts(kafka).get("a", {}).get("dislikes") == 20, every=0.5)
    chosen = asyncio.run(join_deployment(kafka, Settings(), [])).chosen
    assert chosen["max_rating"][1] == 10


def test_a_restore_reads_on_without_the_bad_hour_and_forgets_again(kafka, tmp_path):
    asyncio.run(ensure_topics(kafka))
    create_topic(kafka, "shop", 1)
    foreign, file, now = f"--input={kafka.topic('shop')}=rulestream", tmp_path / "backup", time.time()
    with Worker(kafka, tmp_path / "old", QUICK, foreign) as old, Tail(kafka) as tail:
        produce(kafka, [click("ann", "before", id="1")])
        produce(kafka, [click("bo", "theirs", id="2")], "shop")
        old.wait_ready()
        tail.answer("1")
        tail.answer("2")
        call(old, "/v1/events", {"type": "placement", "placement": "home", "variants": {"one": {"share": 1}}})
        until(lambda: "variant" in call(old, "/v1/recommend", {"user": "bo", "placement": "home"})[1])
        until(lambda: report(old)["visitors"])
        produce(kafka, [click("bo", "theirs", order="o1", value=9.5)])
        until(lambda: report(old)["revenue"])
        run("backup", *cluster_flags(kafka), file)
    bad_hour = now - 7200, now - 3600
    late = [click("bot", "spam"), click("cy", "bug", time=now - 5000), click("cy", "after")]
    produce(kafka, [*late, {"type": "forget", "user": "ann"}])
    produce(kafka, [click("di", "theirs"), click("bot", "spam")], "shop")

    new = replace(kafka, topic_prefix=kafka.topic_prefix + "-new", partitions=3)
    restoring = ["restore", file, *cluster_flags(new), "--skip-visitor=bot", "--skip-time", *bad_hour]
    with patch.object(places, "commit", side_effect=KeyboardInterrupt):
        run(*restoring, fails=True)
    with pytest.raises(ClusterError, match="has not finished"):
        asyncio.run(join_deployment(new, Settings(), []))
    assert "--input again" in run(*restoring)
    assert "is not empty" in run(*restoring, fails=True)

    with Worker(new, tmp_path / "new", QUICK, foreign) as worker:
        produce(new, [click("bot", "reformed")])
        worker.wait_ready()
        expected = {"before": 1, "theirs": 2, "after": 1, "reformed": 1}
        until(
            lambda: {k: row["sessions"] for k, row in counts(new).items() if isinstance(k, str)} == expected,
            60,
            0.5,
        )
        until(lambda: [report(worker)[name] for name in ("visitors", "orders", "revenue")] == [1, 1, 9.5], 20)
        run("export", *cluster_flags(new), "--out", tmp_path / "lists.jsonl")
    users = [line.split('"')[3] for line in (tmp_path / "lists.jsonl").read_text().splitlines()]
    assert users == ["bo", "bot", "cy", "di"]


def test_nothing_is_lost_from_serve_to_kafka_to_more_partitions_and_back(kafka, tmp_path):
    steps, differing, events = moves(kafka, 3, tmp_path, rate=500, seconds=2, do=run)
    assert events > 1000
    assert differing == []
    assert min(kept for _, kept in steps) > 0.8

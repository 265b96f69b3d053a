"""One worker serves all the tests here, so each uses visitors and items of its own."""

import asyncio
import json
import subprocess
import uuid
from itertools import count

import pytest
from aiokafka import TopicPartition
from confluent_kafka import Producer

from rulestream.formats import key_of, stored_key
from rulestream.model.records import ITEM
from rulestream.runtime.kafka.changelog import read_compacted, read_table
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.stages.count.lines import count_lines
from tests.broker import free_port
from tests.site import items, parse_counts
from tests.workers import RULESTREAM, Tail, Worker, click, cluster_flags, produce, until


@pytest.fixture(scope="module")
def kafka(broker):
    return KafkaSettings(broker=broker, topic_prefix=f"test-{uuid.uuid4().hex[:8]}", partitions=3)


@pytest.fixture(scope="module")
def worker(kafka, tmp_path_factory):
    with Worker(kafka, tmp_path_factory.mktemp("worker") / "data", "--checkpoint-seconds=0.3") as worker:
        yield worker.wait_ready()


@pytest.fixture
def tail(kafka, worker):
    with Tail(kafka) as tail:
        yield tail


def counts(kafka):
    return parse_counts(count_lines(read_table(kafka, "count")))


def test_one_visitors_clicks_change_anothers_list(kafka, tail):
    produce(kafka, [click("ann", "tent", id="before")])
    assert "stove" not in items(tail.answer("before"))
    produce(kafka, [click("bob", "tent"), click("bob", "stove")], key=lambda event: event["user"])
    asked = (f"after-{n}" for n in count())

    def first_rule():
        produce(kafka, [{"type": "request", "user": "ann", "id": (event := next(asked))}])
        return [e for e in tail.answer(event)["items"][:1] if e.get("because", {}).get("if") == ["tent"]]

    assert until(first_rule)[0]["item"] == "stove"


def test_an_articles_rules_reach_the_related_topic(kafka, worker):
    produce(kafka, [click("cy", "kettle"), click("cy", "mug")], key=lambda event: event["user"])
    with Tail(kafka, "related") as related:
        lists = lambda: [json.loads(m.value()) for m in related.poll() if m.key() == b"kettle"]  # noqa: E731
        assert until(lambda: [one for one in lists() if items(one)[:1] == ["mug"]])[0]["item"] == "kettle"


def test_the_owner_writes_again_what_a_former_owner_wrote_last(kafka, worker):
    key = stored_key(ITEM, key_of("rope"))
    tp = TopicPartition(kafka.topic("model"), key_of("rope") % kafka.partitions)
    produce(kafka, [click("gus", "rope")])
    until(lambda: key in asyncio.run(read_compacted(kafka, tp)))
    former_owner = Producer({"bootstrap.servers": kafka.broker})
    former_owner.produce(tp.topic, b"stale", key, tp.partition, headers={"epoch": b""})
    assert not former_owner.flush(60)
    until(lambda: asyncio.run(read_compacted(kafka, tp))[key].endswith(b'"rope"'))


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_librdkafkas_partitioner_and_compression_are_answered(kafka, tail, codec):
    events = [click(f"{codec}-{n % 10}", f"{codec}-item-{n}", id=f"{codec}-{n}") for n in range(40)]
    produce(kafka, events, key=lambda event: event["user"], **{"compression.type": codec, "linger.ms": 50})
    assert [tail.answer(event["id"])["user"] for event in events] == [event["user"] for event in events]


def test_bad_records_are_passed_on_unchanged_and_the_stream_goes_on(kafka, worker, tail):
    bad = {
        b"secret-user says hello": "not_json",
        b'{"type": "click", "user": "secret-user"}': "missing_field",
        b'{"type": "click", "user": ["secret-user"], "item": "a"}': "bad_type",
        b'{"type": "rating", "user": "secret-user", "item": "a", "rating": "NaN"}': "bad_value",
        b'{"x": ' + b"[" * 5000 + b"]" * 5000 + b"}": "too_deep",
        b" " * 300_000: "too_large",
        None: "tombstone",
    }
    too_large_to_pass_on = b"x" * 1_040_000
    records = [*bad, too_large_to_pass_on, click("secret-user", "secret-item", id="after the bad ones")]
    produce(kafka, records, key=lambda _: b"k", **{"message.max.bytes": 2_000_000})
    assert tail.answer("after the bad ones")["user"] == "secret-user"
    with Tail(kafka, "rejected") as rejected:
        *whole, cut = rejected.messages(len(bad) + 1)
    assert {m.value(): dict(m.headers())["rulestream-cause"].decode() for m in whole} == bad
    assert {(m.key(), dict(m.headers())["rulestream-topic"].decode()) for m in whole} == {
        (b"k", kafka.topic("events"))
    }
    assert dict(cut.headers())["rulestream-truncated"] == b"true"
    assert worker.metrics()["rejected_total/too_large"] == 2
    assert "secret" not in worker.log.read_text() + worker.get("/metrics")


def test_aborted_events_are_skipped_and_the_gaps_they_leave_are_no_lag(kafka, worker, tail):
    producer = Producer({"bootstrap.servers": kafka.broker, "transactional.id": kafka.topic("site")})
    producer.init_transactions()
    for item, end in [("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(kafka.topic("clicks"), json.dumps(click("dee", item, id=item)), "dee")
        producer.flush()
        end()
    tail.answer("committed")
    assert "aborted" not in tail.answers
    assert "aborted" not in until(lambda: "committed" in (found := counts(kafka)) and found)
    until(lambda: worker.metrics().get("lag_records/clicks") == 0)


def test_an_event_that_is_sent_again_counts_once(kafka, tail):
    twice = click("eve", "lamp", id="e1", time=1_700_000_000)
    events = [twice, twice, click("eve", "bulb", id="e2", time=1_700_000_001)]
    produce(kafka, events, key=lambda event: event["user"])
    found = until(lambda: {"lamp", "bulb"} <= (found := counts(kafka)).keys() and found)
    assert (found["lamp"]["sessions"], found["lamp"]["repeats"]) == (1, 0)


def test_a_forgotten_user_leaves_the_changelog(kafka, tail):
    def is_stored():
        return any(b"fay-to-forget" in value for _, value in read_table(kafka, "visit"))

    produce(kafka, [click("fay-to-forget", "tent")])
    until(is_stored)
    produce(kafka, [{"type": "forget", "user": "fay-to-forget", "id": "forget"}])
    assert tail.answer("forget")["items"] == []
    until(lambda: not is_stored())


def test_the_log_is_json_and_the_worker_is_healthy(worker):
    assert {json.loads(line)["level"] for line in worker.log.read_text().splitlines()} >= {"info"}
    assert worker.get("/healthz") == "ok\n"


def test_a_second_worker_cannot_share_the_data_dir(kafka, worker):
    flags = [f"--data-dir={worker.folder}", f"--port={free_port()}", f"--metrics-port={free_port()}"]
    ended = subprocess.run(
        [*RULESTREAM, "worker", *cluster_flags(kafka), *flags], capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert ended.stderr.endswith(f"Error: another worker is using --data-dir {worker.folder}\n")

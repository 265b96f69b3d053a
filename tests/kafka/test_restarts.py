import asyncio

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from rulestream.runtime.kafka.changelog import read_table
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.stages.count.lines import count_lines
from tests.site import items, parse_counts
from tests.workers import Tail, Worker, administer, click, delete_topic, produce, topic_exists, until


def test_all_kinds_of_event_are_answered_and_their_state_outlives_the_worker_and_its_disk(kafka, tmp_path):
    story = [
        ("clicks", {"user": "ann", "item": "tent"}, "click"),
        ("events", click("ann", "stove"), "click"),
        ("session-closes", {"user": "ann"}, "session_close"),
        ("ratings", {"user": "bob", "item": "lamp", "rating": 5}, "rating"),
        ("clicks", {"user": "bob", "item": "tent"}, "click"),
    ]
    with Worker(kafka, tmp_path / "data", "--checkpoint-seconds=0.3") as worker, Tail(kafka) as tail:
        worker.wait_ready()
        for number, (topic, event, kind) in enumerate(story):
            produce(kafka, [event | {"id": f"e{number}"}], topic)
            assert tail.answer(f"e{number}")["trigger"] == kind
        until(lambda: worker.metrics()["table_rows/model_articles"] == 3)
        for wipe in (False, True):
            assert worker.stop() == 0
            worker.kill(wipe)
            worker.start().wait_ready()
            produce(kafka, [{"type": "request", "user": "bob", "id": f"wiped: {wipe}"}])
            # Bob is not shown what he clicked or rated, and Ann's session gives the reason.
            answer = tail.answer(f"wiped: {wipe}")
            assert items(answer) == ["stove"]
            assert answer["items"][0]["because"]["if"] == ["tent"]
    with Tail(kafka) as tail:
        assert len(tail.messages(len(story) + 2)) == len(story) + 2  # a clean stop repeats nothing


def test_an_input_that_is_made_anew_or_has_expired_is_read_on(kafka, tmp_path):
    with Worker(kafka, tmp_path / "data", "--checkpoint-seconds=0.3") as worker, Tail(kafka) as tail:
        worker.wait_ready()
        for topic in ("events", "clicks"):
            produce(
                kafka, [click("ann", "tent", id=f"{topic} {n}") for n in range(3)], topic, lambda _: "ann"
            )
            tail.answer(f"{topic} 2")
        assert worker.stop() == 0

        produce(kafka, [click("ann", "lost")] * 2, "clicks", lambda _: "ann")
        everything = {TopicPartition(kafka.topic("clicks"), p): RecordsToDelete(-1) for p in range(2)}
        administer(kafka, lambda admin: admin.delete_records(everything))
        delete_topic(kafka, "events")
        until(lambda: not topic_exists(kafka, "events"))

        worker.start().wait_ready()
        for topic in ("events", "clicks"):
            produce(kafka, [click("ann", topic, id=topic)], topic, lambda _: "ann")
            tail.answer(topic)
        until(lambda: {"events", "clicks"} <= parse_counts(count_lines(read_table(kafka, "count"))).keys())
        assert until(lambda: worker.metrics().get(f"expired_total/{kafka.topic('clicks')}")) == 2


def test_a_standby_takes_over_with_the_killed_workers_state(kafka, tmp_path):
    flags = ["--checkpoint-seconds=0.3", "--session-timeout=3"]
    users = [f"user-{n}" for n in range(20)]
    with Worker(kafka, tmp_path / "a", *flags) as first, Worker(kafka, tmp_path / "b", *flags) as second:
        until(
            lambda: all(w.is_ready() and w.metrics()["table_rows/partitions"] == 1 for w in (first, second))
        )
        produce(kafka, [click(user, f"seen by {user}") for user in users])
        until(lambda: sum(b"user-" in value for _, value in read_table(kafka, "visit")) == len(users))
        until(lambda: second.metrics().get("lag_records/visit-changelog") == 0)
        first.kill()
        produce(kafka, [{"type": "request", "user": user, "id": user, "top": 30} for user in users])
        with Tail(kafka) as tail:
            for user in users:
                assert f"seen by {user}" not in (listed := items(tail.answer(user)))
                assert listed


def test_a_damaged_local_table_is_read_again_from_the_changelog(kafka, tmp_path):
    with Worker(kafka, tmp_path / "data") as worker:
        produce(kafka, [click(f"user {n}", f"item {n}") for n in range(3000)])
        until(lambda: worker.metrics().get("table_rows/articles") == 3000)
        assert worker.stop() == 0
        # One partition loses a block in the middle, which only a scan finds; the other cannot be opened.
        for file in worker.folder.rglob("count-0.db/*.sst"):
            content = file.read_bytes()
            file.write_bytes(content[: len(content) // 2] + bytes(40) + content[len(content) // 2 + 40 :])
        for file in worker.folder.rglob("visit-1.db/*.sst"):
            file.write_bytes(b"")
        worker.start().wait_ready()
        until(lambda: worker.metrics().get("table_rows/partitions") == 2)
        assert worker.metrics()["table_rows/articles"] == worker.metrics()["table_rows/visitors"] == 3000
    for changelog in ("count-changelog/0", "visit-changelog/1"):
        assert f"{changelog} again, as its local copy is damaged" in worker.log.read_text()


def test_rows_of_an_unknown_format_are_refused(kafka, tmp_path):
    asyncio.run(ensure_topics(kafka))
    produce(kafka, [b"\x09from the future"], "visit-changelog", lambda _: b"v12345678")
    with Worker(kafka, tmp_path / "data") as worker:
        assert worker.process.wait(90) == 1
    assert "in format version 09, but this release reads" in worker.log.read_text()

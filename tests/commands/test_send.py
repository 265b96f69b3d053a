import asyncio
import json
import time
from collections import Counter

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from click.testing import CliRunner

from rulestream.events import LATEST_TIME
from rulestream.runtime.kafka.topics import admin_client
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from rulestream.stages.count.lines import count_lines
from rulestream_service.cli import main
from tests.commands.interrupting import interrupted_after
from tests.workers import Worker, cluster_flags, until

CLICKS = "user,item,time\n" + "".join(f"u{n % 40},i{n * n % 23},{1_700_000_000 + n}\n" for n in range(400))


@pytest.fixture
def send(kafka):
    def send(text, *flags):
        where = cluster_flags(kafka)
        return CliRunner().invoke(main, ["send", "-", *where, *flags], input=text, catch_exceptions=False)

    return send


def logs(kafka):
    """Return the records of each partition of the input topic."""

    async def read(partition):
        async with AIOKafkaConsumer(**kafka.connection(), auto_offset_reset="earliest") as consumer:
            consumer.assign([partition])
            end = (await consumer.end_offsets([partition]))[partition]
            return [await consumer.getone() for _ in range(end)]

    return [asyncio.run(read(TopicPartition(kafka.topic("events"), n))) for n in range(2)]


def test_events_are_keyed_stamped_and_checked(send, kafka):
    events = [
        {"type": "click", "user": 7, "item": "a", "time": 1_700_000_000, "email": "left@home.example"},
        {"type": "click", "session": "s"},
        {"type": "item", "item": "a", "expires": "9999-12-31"},
        {"type": "request", "session": "s"},
    ]
    began = time.time()
    result = send("\n".join(map(json.dumps, events)))
    assert "standard input:2: a click event needs `item`" in result.stderr
    records = {record.key: record for log in logs(kafka) for record in log}
    at = {"time": 1_700_000_000}
    assert {key: json.loads(record.value) for key, record in records.items()} == {
        b"7": {"type": "click", "user": "7", "item": "a"} | at,
        b"a": {"type": "item", "item": "a", "expires": LATEST_TIME} | at,
        b"s": {"type": "request", "session": "s"} | at,
    }
    assert [len(records[key].headers) for key in (b"7", b"a", b"s")] == [1, 0, 0]
    assert records[b"7"].timestamp >= int(began * 1000)


TIMELESS = "".join(line.rpartition(",")[0] + "\n" for line in CLICKS.splitlines())


@pytest.mark.parametrize(
    ("first", "whole"),
    [
        pytest.param(CLICKS, CLICKS, id="the same"),
        pytest.param(CLICKS, CLICKS + "u1,new,1800000000\nlate,new,1600000000\n", id="grown at both ends"),
        pytest.param(TIMELESS, TIMELESS + "u1,new\n", id="no times, grown"),
    ],
)
def test_sending_again_after_an_interruption_counts_nothing_twice(send, kafka, first, whole):
    with interrupted_after(250):
        assert send(first, "--backfill", "--rate", "5000").exit_code == 1
    assert send(whole, "--backfill").exit_code == 0

    runtime, found = LocalRuntime(Settings()), logs(kafka)
    assert sum(map(len, found)) > 400
    for partition, log in enumerate(found):
        assert not any(output.answers for output in runtime.replay(log, f"events/{partition}"))
    once = CliRunner().invoke(main, ["counts", "-"], input=whole).stdout_bytes
    assert b"".join(count_lines(runtime.rows("count"))) == once
    repeats = [record.headers[0][1] for log in found for record in log]
    assert len(set(repeats)) == whole.count("\n") - 1


def test_anonymous_events_share_a_partition_with_their_login(send, kafka):
    rows = [f",s{n},a,{n}" for n in range(20)] + [f"u{n},s{n},b,{100 + n}" for n in range(19)]
    send(table(*rows, header="user,session,item,time"))
    keys = Counter(record.key for log in logs(kafka) for record in log)
    assert keys == {b"u%d" % n: 2 for n in range(19)} | {b"s19": 1}


def table(*rows, header="user,item,time"):
    return "\n".join([header, *rows, ""])


def log(*views):
    line = '192.0.2.{} - - [05/Jan/2024:09:05:{:02} +0000] "GET /{} HTTP/1.1" 200 5\n'
    return "".join(line.format(*view) for view in views)


A, B, C, D = "u,a,100", "u,b,200", "v,c,200", "v,d,150"
MONDAY, TUESDAY = log((1, 1, "a"), (2, 3, "b")), log((1, 7, "c"))


@pytest.mark.parametrize(
    ("first", "second", "new"),
    [
        pytest.param([table(A, B)], [table(A, B)], "", id="the same"),
        pytest.param([table(A, B)], [table(A, B, C, D)], "cd", id="grown, with a late row"),
        pytest.param([table(D, A)], [table(B, D, A)], "b", id="grown at the top"),
        pytest.param([table(A, D)], [table(D, B)], "b", id="a window that has moved on"),
        pytest.param([table(A, B)], [table(C, D), table(A, B)], "cd", id="with another file"),
        pytest.param([table(A, B)], [table(A, B), table(B)], "", id="files that overlap"),
        pytest.param([table(A, ",d,150", B)], [table(A, D, B)], "d", id="a row mended"),
        pytest.param([table(A)], [table(A, A)], "a", id="a true repeat"),
        pytest.param([table(A, B)], [table("w,a,100", "u,b,201")], "ab", id="another file"),
        pytest.param(["user,item\nu,a\n"], [table(D), "user,item\nu,a\nu,b\n"], "bd", id="no times, grown"),
        pytest.param(["user,item\nu,a\nu,b\n"], ["user,item\nu,a\nu,c\n"], "ac", id="no times, same start"),
        pytest.param([MONDAY], [MONDAY + log((3, 2, "c"))], "c", id="a grown log"),
        pytest.param([MONDAY, TUESDAY], [TUESDAY + log((1, 8, "d"))], "d", id="a rotated log"),
        pytest.param([MONDAY], [log((5, 0, "c"), (6, 3, "b"))], "bc", id="another server's log"),
    ],
)
def test_a_second_send_produces_only_what_is_new(kafka, tmp_path, first, second, new):
    def items_after(contents):
        paths = [tmp_path / str(n) for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        assert CliRunner().invoke(main, ["send", *map(str, paths), *cluster_flags(kafka)]).exit_code == 0
        return Counter(json.loads(record.value)["item"].strip("/") for log in logs(kafka) for record in log)

    before = items_after(first)
    assert items_after(second) == before + Counter(new)


def test_a_rating_that_was_refused_does_not_pass_for_sent(send):
    ratings = table("u,a,5", "u,b,9", "u,c,5", header="user,item,rating")
    assert "Sent 2 " in send(ratings).stderr
    assert "Sent 3 " in send(ratings, "--max-rating", "10").stderr


def test_an_input_topic_that_was_deleted_gets_everything_again(send, kafka):
    async def delete():
        async with admin_client(kafka) as admin:
            await admin.delete_topics([kafka.topic("events")])
            while kafka.topic("events") in await admin.list_topics():
                await asyncio.sleep(0.05)

    send(CLICKS)
    asyncio.run(delete())
    assert "Sent 400 " in send(CLICKS).stderr
    assert "Left out 400 " in send(CLICKS).stderr


def test_an_empty_file_sends_nothing(send):
    assert "Sent 0 " in send("").stderr


def test_a_stock_list_may_return_to_what_it_said_before(send, kafka):
    for stock in ("yes", "no", "yes"):
        send(f"sku,in_stock\na,{stock}\n")
    runtime = LocalRuntime(Settings())
    for partition, log in enumerate(logs(kafka)):
        list(runtime.replay(log, f"events/{partition}"))
    ((_, answer),) = runtime.feed([b'{"type": "request", "candidates": ["a"]}']).answers
    assert [entry["item"] for entry in json.loads(answer)["items"]] == ["a"]


def test_a_rate_spreads_the_events_out(send, kafka):
    send(CLICKS, "--rate", "1000")
    stamps = [record.timestamp for log in logs(kafka) for record in log]
    assert max(stamps) - min(stamps) > 350


def test_counts_from_a_worker_equal_counts_from_a_file_that_was_sent_as_it_grew(send, kafka, tmp_path):
    expected = CliRunner().invoke(main, ["counts", "-"], input=CLICKS).stdout
    with Worker(kafka, tmp_path / "worker", "--checkpoint-seconds=0.5") as worker:
        send(CLICKS[: CLICKS.index("u7,", 2000)])
        send(CLICKS)
        send(CLICKS)
        worker.wait_ready()
        until(lambda: CliRunner().invoke(main, ["counts", *cluster_flags(kafka)]).stdout == expected, every=1)

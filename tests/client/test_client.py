import asyncio
import logging
import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import msgspec
import pytest

from rulestream.client import BadEventError, Client, ClusterError, KafkaSettings
from rulestream.events import EventDecoder
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.settings import Settings
from tests.broker import free_port
from tests.workers import Tail, produce, until


@pytest.fixture
def topics(kafka):
    asyncio.run(ensure_topics(kafka, ("events", "recommendations")))
    return kafka


def sent_events(kafka, count):
    with Tail(kafka, "events") as tail:
        messages = tail.messages(count) + tail.poll(0.3)
    return [(message.key(), msgspec.json.decode(message.value())) for message in messages]


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
    )


def test_importing_it_loads_neither_numba_nor_faust():
    code = "import sys, rulestream.client; print({'numba', 'numpy', 'faust'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"


def test_events_from_many_threads_arrive_keyed_and_in_order(topics):
    with Client(topics) as client, ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda user: [client.click(n, user=user) for n in range(400)], "abcd"))
    events = sent_events(topics, 1600)
    for user, own in zip("abcd", ids, strict=True):
        assert [event["id"] for key, event in events if key == user.encode()] == own
    assert all(event["time"] > 1e9 for _, event in events)
    assert (client.pending, client.dropped) == (0, 0)


def test_a_far_expiry_stays_far():
    queued = []
    client = Client(f"127.0.0.1:{free_port()}", buffer_mb=0, on_drop=queued.append)
    client.send({"type": "item", "item": "a", "expires": "9999-12-31"})
    assert EventDecoder(Settings()).decode(queued[0]).expires > datetime(2059, 1, 1).timestamp()


@pytest.mark.parametrize("event", [{"type": "forget", "user": user} for user in (None, object(), "\ud83d")])
def test_a_bad_event_is_refused_on_the_spot(event):
    client = Client(f"127.0.0.1:{free_port()}")
    with pytest.raises(BadEventError):
        client.send(event)
    assert client.pending == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_across_a_fork_each_event_is_sent_once(topics):
    def child():
        for n in range(50):
            client.click(n, user=f"child {os.getpid()}")  # it exits with no flush

    with Client(topics) as client:
        client.click("connected", user="parent")
        assert client.flush(30)
        children = [multiprocessing.get_context("fork").Process(target=child) for _ in range(3)]
        for process in children:
            for n in range(100):
                client.click(f"{process.name} {n}", user="parent")  # some are pending at the fork
            process.start()
        for process in children:
            process.join()
        client.click("afterwards", user="parent")
    events = [(event["user"], event["item"]) for _, event in sent_events(topics, 452)]
    assert len(events) == len(set(events)) == 1 + 300 + 150 + 1


def test_a_script_that_ends_at_once_still_delivers(topics):
    settings = f"KafkaSettings({topics.broker.replace('127.0.0.1', 'localhost')!r}, {topics.topic_prefix!r})"
    result = run_python(f"from rulestream.client import *; Client({settings}).rate(7, 4.5, user=1)")
    ((_, event),) = sent_events(topics, 1)
    assert (event["type"], event["rating"], result.stderr) == ("rating", 4.5, "")


@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
def test_a_dead_broker_blocks_nothing_and_every_dropped_event_is_reported(silent, caplog):
    dropped = []
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        if silent:
            broker.listen()
        client = Client(f"127.0.0.1:{broker.getsockname()[1]}", buffer_mb=0.01, on_drop=dropped.append)
        ids = [client.click(n, user="u") for n in range(1000)]
        assert 50 < client.pending == 1000 - client.dropped < 200
        assert not client.flush(0.2)
        client.close(0)
    assert sorted(msgspec.json.decode(value)["id"] for value in dropped) == sorted(ids)
    logged = [record.message for record in caplog.records if record.name == "rulestream.client"]
    assert any("the buffer is full" in line for line in logged)
    assert "1000 in all" in logged[-1]


def test_events_wait_until_kafka_can_take_them(kafka, caplog, monkeypatch):
    monkeypatch.setattr("rulestream.client.sending.ACK_SECONDS", 0.5)
    with Client(kafka) as client, caplog.at_level(logging.WARNING):
        ids = [client.click(n, user="u") for n in range(20)]
        until(lambda: "20 events are waiting" in caplog.text)
        asyncio.run(ensure_topics(kafka, ("events",)))
        assert client.flush(60)
    assert list(dict.fromkeys(event["id"] for _, event in sent_events(kafka, 20))) == ids


def test_answers_are_followed_from_sync_and_async_code(topics):
    def publish(event):
        entry = {"item": "a", "score": 0.5}
        answer = {"user": "u", "trigger": "click", "seq": 1, "time": "2027-01-02T09:00:00Z", "items": [entry]}
        produce(topics, [answer | {"event": event}], "recommendations", key=lambda _: "u")

    async def from_the_start():
        async with Client(topics).follow(from_start=True) as answers:
            return [(await anext(aiter(answers))).event for _ in range(2)]

    publish("old")
    with Client(topics).follow() as answers:
        assert answers.poll(0.05) is None
        publish("new")
        answer = next(iter(answers))
    assert (answer.event, answer.items[0].item, answer.time.year) == ("new", "a", 2027)
    assert asyncio.run(from_the_start()) == ["old", "new"]


def test_following_says_what_is_missing(kafka):
    with pytest.raises(ClusterError, match="there is no topic"), Client(kafka).follow():
        pass
    dead = KafkaSettings(broker=f"127.0.0.1:{free_port()}")
    with pytest.raises(ClusterError, match="cannot reach Kafka"), Client(dead).follow():
        pass

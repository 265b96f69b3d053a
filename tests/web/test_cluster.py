"""The API, the example and the demo traffic on two real workers."""

import re
import signal
import subprocess
import sys
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from rulestream.formats import visitor_key
from rulestream.runtime.kafka.settings import KafkaSettings
from tests.broker import free_port
from tests.servers import call, clicks, items_of, support
from tests.workers import RULESTREAM, Worker, cluster_flags, until

KEY = "shared-secret"
# One for each partition, and so for each worker.
USERS = [next(f"u{n}" for n in count() if visitor_key(f"u{n}", None) % 2 == p) for p in range(2)]


@pytest.fixture(scope="module")
def cluster(broker, tmp_path_factory):
    kafka = KafkaSettings(broker=broker, topic_prefix=f"test-{uuid.uuid4().hex[:8]}", partitions=2)
    folder, flags = tmp_path_factory.mktemp("cluster"), (f"--api-key={KEY}", "--session-timeout=5")
    with Worker(kafka, folder / "a", *flags) as a, Worker(kafka, folder / "b", *flags) as b:
        until(
            lambda: all(w.is_ready() and w.metrics().get("table_rows/partitions") == 1 for w in (a, b)), 280
        )
        taught = [event for n in range(5) for event in clicks(f"t{n}", "tent", "stove")]
        taught += [event for n in range(9) for event in clicks(f"t{n + 5}", "grinder")]
        assert call(a, "/v1/events", taught + [clicks(user, "tent")[0] for user in USERS], KEY)[0] == 202
        until(lambda: all(support(worker, "tent", "stove", KEY) == 5 for worker in (a, b)))
        yield kafka, a, b


def ask(worker, user, **more):
    status, answer = call(worker, "/v1/recommend", {"user": user, "top": 1, **more}, KEY)
    assert status == 200
    return answer


def knows_the_session(answer):
    return "degraded" not in answer and answer["items"][0]["because"]["if"] == ["tent"]


def test_either_worker_answers_for_every_visitor(cluster):
    _, *workers = cluster
    for worker in workers:
        for user in USERS:
            assert knows_the_session(ask(worker, user, timeout_ms=20_000))
        assert worker.metrics()["http_requests_total/forwarded"] == 1
        assert call(worker, "/v1/recommend", {"user": USERS[0]})[0] == 401


def test_requests_that_are_passed_on_together_each_get_their_own_answer(cluster):
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda n: ask(cluster[1], f"v{n}", timeout_ms=20_000), range(200)))
    assert [(answer["user"], "degraded" in answer) for answer in answers] == [
        (f"v{n}", False) for n in range(200)
    ]


def test_the_example_shop_shows_what_arrives_on_the_topic(cluster):
    kafka, port = cluster[0], free_port()
    flags = ["--broker", kafka.broker, "--topic-prefix", kafka.topic_prefix, "--port", str(port)]

    def shown():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/goods/tent") as page:
            return re.findall(r"<li><a [^>]*>([^<]*)", page.read().decode())

    with subprocess.Popen([sys.executable, Path(__file__).parents[2] / "examples/shop.py", *flags]) as shop:
        try:
            assert until(shown, 60)[0] == "stove"
        finally:
            shop.terminate()
    assert shop.returncode == 0


def test_demo_traffic_reaches_the_workers_until_it_is_stopped(cluster):
    kafka, worker, _ = cluster
    with subprocess.Popen([*RULESTREAM, "demo", *cluster_flags(kafka)]) as demo:
        try:
            until(lambda: call(worker, "/v1/related?item=Alpine+tent", key=KEY)[1]["items"], 60)
        finally:
            demo.terminate()
    assert demo.returncode == 0


def test_a_worker_answers_while_the_other_hangs_dies_and_is_replaced(cluster):
    """It comes last, as it takes a worker away."""
    _, survivor, other = cluster
    (user,) = [user for user in USERS if "degraded" in ask(survivor, user, timeout_ms=0)]
    other.process.send_signal(signal.SIGSTOP)
    answer = ask(survivor, user, items=["tent"])
    assert (answer["degraded"], items_of(answer)) == (True, ["stove"])
    other.kill()
    assert ask(survivor, user, timeout_ms=60_000)["items"]  # a broken connection waits for nothing
    assert call(survivor, "/v1/events", clicks("during", "tent", "stove"), KEY)[0] == 202
    until(lambda: knows_the_session(ask(survivor, user)), every=0.02)  # and each answer meanwhile is a 200
    until(lambda: support(survivor, "tent", "stove", KEY) == 6)

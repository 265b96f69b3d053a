"""The API, the console and the demo traffic on two real workers."""

import re
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle, product
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from rulestream.formats import visitor_key
from rulestream.runtime.kafka.settings import KafkaSettings
from tests.broker import free_port
from tests.servers import call, clicks, items_of, support
from tests.web.camping import SHOP, open_console
from tests.workers import RULESTREAM, Worker, click, cluster_flags, until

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
        taught = [event for n in range(5) for event in clicks(f"t{n}", "canoe", "paddle")]
        taught += [event for n in range(9) for event in clicks(f"t{n + 5}", "grinder")]
        assert call(a, "/v1/events", taught + [clicks(user, "canoe")[0] for user in USERS], KEY)[0] == 202
        until(lambda: all(support(worker, "canoe", "paddle", KEY) == 5 for worker in (a, b)))
        yield kafka, a, b


def ask(worker, user, **more):
    status, answer = call(worker, "/v1/recommend", {"user": user, "top": 1, **more}, KEY)
    assert status == 200
    return answer


def knows_the_session(answer):
    return "degraded" not in answer and answer["items"][0]["because"]["if"] == ["canoe"]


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


def test_either_worker_stores_a_click_and_gives_its_list(cluster):
    _, *workers = cluster
    for n, (worker, user) in enumerate(product(workers, USERS)):
        event = click(user, "canoe", top=1, timeout_ms=20_000) | ({"id": f"e{n}"} if n < 2 else {})
        status, answer = call(worker, "/v1/events?answer=true", event, KEY)
        assert (status, answer["trigger"], answer["event"]) == (200, "click", event.get("id"))
        assert knows_the_session(answer)


def test_either_worker_makes_a_page_and_shows_what_is_held_on_any_visitor(cluster):
    _, *workers = cluster
    for worker, user in product(workers, USERS):
        shelves = [{"user": user, "top": 1, "timeout_ms": 20_000}] * 2
        first, second = call(worker, "/v1/recommend", shelves, KEY)[1]
        assert (knows_the_session(first), items_of(second)) == (True, ["grinder"])
        held = call(worker, f"/v1/visitors?user={user}", key=KEY)[1]
        assert held["sessions"][0]["clicks"][0]["item"] == "canoe"


def test_the_console_works_with_both_workers_behind_one_address(cluster, page):
    _, *workers = cluster
    ports = cycle(worker.port for worker in workers)

    def to_the_next_worker(route):
        url = route.request.url.replace(f":{workers[0].port}/", f":{next(ports)}/")
        route.fulfill(response=route.fetch(url=url))

    def offer_the_paddle():
        return ["paddle" in items_of(ask(worker, None, items=["canoe"], top=5)) for worker in workers]

    page.route("**/v1/**", to_the_next_worker)
    open_console(page, workers[0], key=KEY)
    expect(page.locator("#workers tbody .tag")).to_have_text(["serving"] * 2)
    expect(page.locator("#throughput b")).to_have_text("0")
    total = sum(call(worker, "/v1/stats", key=KEY)[1]["events"] for worker in workers)
    expect(page.locator("#throughput .note")).to_contain_text(f"{total} since the start")
    page.goto(f"{page.url}articles?item=canoe")
    page.get_by_role("button", name="Block").click()
    expect(page.get_by_role("button", name="Unblock")).to_be_visible()
    until(lambda: offer_the_paddle() == [False, False])
    page.get_by_role("button", name="Unblock").click()
    expect(page.locator("#toast")).to_contain_text("in use again")
    until(lambda: offer_the_paddle() == [True, True])


def test_the_example_shop_gets_its_shelves_from_the_topic(cluster):
    kafka, port = cluster[0], free_port()
    flags = [f"--broker={kafka.broker}", f"--topic-prefix={kafka.topic_prefix}", f"--port={port}"]

    def alternatives():
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/goods/boots") as page:
            return re.findall(r"Alternatives</h2>.*?<b>(.*?)</b>", page.read().decode())

    with subprocess.Popen([sys.executable, SHOP, *flags, "--timeout=10"]) as shop:
        try:
            until(lambda: alternatives() == ["Trail shoes"], 60)  # the catalogue arrives in parts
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
    answer = ask(survivor, user, items=["canoe"])
    assert (answer["degraded"], items_of(answer)) == (True, ["paddle"])
    late = call(survivor, "/v1/events?answer=true", click(user, "canoe", top=1, timeout_ms=50), KEY)[1]
    assert (late["degraded"], late["trigger"], items_of(late)) == (True, "click", ["paddle"])
    state = call(survivor, "/v1/cluster", key=KEY)[1]
    assert (len(state["workers"]), len(state["silent"]), state["complete"]) == (1, 1, False)
    other.kill()
    assert ask(survivor, user, timeout_ms=60_000)["items"]  # a broken connection waits for nothing
    assert call(survivor, "/v1/events", clicks("during", "canoe", "paddle"), KEY)[0] == 202
    until(lambda: knows_the_session(ask(survivor, user)), every=0.02)  # and each answer meanwhile is a 200
    until(lambda: support(survivor, "canoe", "paddle", KEY) == 6)

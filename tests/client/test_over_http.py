"""The client against `serve`, and against servers that fail."""

import asyncio
import multiprocessing
import socket
import time

import msgspec
import pytest

from rulestream.client import BadEventError, Client
from rulestream.settings import SettingError
from tests.servers import Server


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("client") / "data", "--api-key=k", "--max-body-kb=4") as server:
        yield f"http://127.0.0.1:{server.wait_ready().port}"


@pytest.fixture(scope="module")
def client(url):
    with Client(url=url, key="k", timeout=30) as client:
        for item, price in {"tent": 120, "stove": 35, "pegs": 4}.items():
            client.item(item, {"price": price})
        for n in range(1, 41):  # more than one post may hold
            client.click("tent", user=n)
            client.click("stove" if n % 4 else "pegs", user=n)
        assert client.flush(30)
        yield client


def items(answer):
    return [entry.item for entry in answer.items]


def test_events_sent_over_http_shape_the_lists_of_sync_and_async_code(client):
    answer = client.recommend(items=["tent"], top=1)
    assert (items(answer), answer.items[0].because.support, answer.degraded) == (["stove"], 30, False)
    for _ in range(2):  # each on a new event loop
        assert items(asyncio.run(client.arecommend(items=["tent"], where={"price": {"max": 9}}))) == ["pegs"]
    assert items(client.related("tent")) == items(asyncio.run(client.arelated("tent"))) == ["stove", "pegs"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_asks_on_connections_of_its_own(client):
    def child():
        assert items(client.recommend(items=["tent"], top=1)) == ["stove"]

    child()
    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join()
    assert process.exitcode == 0
    child()


def test_a_bad_request_raises_and_names_its_field(client):
    with pytest.raises(BadEventError, match="top"):
        client.recommend(top=-1)


def test_an_event_that_the_server_refuses_is_dropped_and_holds_up_no_other(url):
    dropped = []
    with Client(url=url, key="k", on_drop=dropped.append) as client:
        lost = [client.rate("tent", 9, user="a"), client.item("long", {"text": "x" * 5000})]
        client.rate("tent", 5, user="a")
        assert client.flush(30)
    assert sorted(msgspec.json.decode(value)["id"] for value in dropped) == sorted(lost)


def test_a_wrong_key_gives_an_empty_list_and_a_warning_and_loses_no_event(url, caplog):
    client = Client(url=url, key="wrong", timeout=30)
    assert client.recommend(user="a").degraded
    assert "401" in caplog.text
    client.click("tent", user="a")
    assert (client.flush(0.3), client.pending, client.dropped) == (False, 1, 0)
    client.close(0)


@pytest.mark.parametrize("fault", ["refusing", "silent", "hung lookup"])
def test_a_server_that_fails_costs_a_page_only_its_timeout(fault, monkeypatch):
    if fault == "hung lookup":
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: time.sleep(20) or [])
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if fault == "silent":
            server.listen()
        client = Client(url=f"http://localhost:{server.getsockname()[1]}", timeout=0.05)
        began = time.monotonic()
        answers = [client.recommend(user=7), asyncio.run(client.arecommend(user=7))]
        answers += client.shelves([{"top": 1}, {"top": 2}], user=7)
        answers.append(client.answer({"type": "click", "user": 7, "item": "tent"}))
        assert time.monotonic() - began < 10
        assert [(answer.user, answer.items, answer.degraded) for answer in answers] == [("7", [], True)] * 5
        assert (client.failed, client.pending) == (4, 1)  # the click waits to be sent again
        client.close(0)


def test_a_client_that_cannot_work_says_why():
    with pytest.raises(SettingError, match="url="):
        Client("127.0.0.1:9092").recommend()
    with pytest.raises(SettingError, match="url="):
        Client("http://127.0.0.1:8080")

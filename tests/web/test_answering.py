"""One call for an event and its list, on `serve`. tests/web/test_cluster.py has it on workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import call, clicks, items_of, support
from tests.workers import click

WITH_ITS_LIST = "/v1/events?answer=true"


def test_a_click_is_learned_from_and_answered_by_its_own_request_fields(open_server):
    call(
        open_server,
        "/v1/events",
        [event for n in range(5) for event in clicks(f"r{n}", "rod", "reel", "bait")],
    )
    status, answer = call(open_server, WITH_ITS_LIST, click("angler", "rod", top=1, exclude=["bait"]))
    assert (status, answer["trigger"], answer["event"], items_of(answer)) == (200, "click", None, ["reel"])
    call(open_server, WITH_ITS_LIST, click("angler", "reel"))
    assert support(open_server, "rod", "reel") == 6


def test_clicks_that_share_a_commit_each_get_their_own_answer(open_server):
    def ask(n):
        return call(open_server, WITH_ITS_LIST, click(f"crowd{n % 7}", "rod", top=n % 3, placement=f"p{n}"))[
            1
        ]

    with ThreadPoolExecutor(16) as pool:
        assert [answer["placement"] for answer in pool.map(ask, range(100))] == [f"p{n}" for n in range(100)]


def test_an_event_that_is_sent_again_is_answered_again_and_counts_once(open_server):
    call(open_server, "/v1/events", [event for n in range(5) for event in clicks(f"n{n}", "net", "float")])
    for event in clicks("twice", "net", "float") * 2:
        assert call(open_server, WITH_ITS_LIST, event)[1]["event"] == event["id"]
    assert support(open_server, "net", "float") == 6


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        (WITH_ITS_LIST, clicks("refused", "a", "b"), "one event"),
        (WITH_ITS_LIST, {"type": "item", "item": "a"}, "no answer"),
        (WITH_ITS_LIST, click("refused", "a", respond=False), "`respond`"),
        (WITH_ITS_LIST, click("refused", "a", rotate=7), "`rotate`"),
        (WITH_ITS_LIST, {"type": "click", "user": "refused"}, "`item`"),
        ("/v1/events?answer=please", click("refused", "a"), "`answer`"),
    ],
)
def test_what_cannot_be_answered_is_refused_and_not_stored(open_server, path, body, named):
    status, problem = call(open_server, path, body)
    assert (status, named in problem["message"]) == (400, True)
    assert call(open_server, "/v1/visitors?user=refused")[0] == 404

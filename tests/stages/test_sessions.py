import json
from collections import deque

import pytest

from rulestream.runtime.local import Line
from rulestream.stages.stage import ORIGIN_HEADER
from tests.site import START, Site, items


def test_a_close_ends_the_session_and_is_answered_for_the_next_visit():
    site = Site()
    site.visits("ab", 3)
    site.click("u", "a")
    assert items(site.close("u")) == ["b"]
    site.click("u", "c")
    assert ("a", "c") not in site.counts()


@pytest.mark.parametrize(
    ("pause", "named", "paired"), [(1800, False, True), (1801, False, False), (9000, True, True)]
)
def test_thirty_idle_minutes_end_a_session_unless_the_site_names_it(pause, named, paired):
    site, fields = Site(), {"session": "s"} if named else {}
    site.click("u", "a", time=START - 9000, **fields)
    site.click("u", "b", time=START - 9000 + pause, **fields)
    assert (("a", "b") in site.counts()) == paired


def test_an_idle_session_closes_once_and_only_answers_if_its_last_click_was():
    site = Site()
    site.click("u", "a")
    site.click("backfill", "a", respond=False)
    assert site.wait(1700) == []
    assert [(a["user"], a["trigger"], a["event"]) for a in site.wait(200)] == [("u", "session_close", None)]
    assert site.wait(9000) == []


def test_a_late_click_joins_the_session_it_was_stamped_in():
    site = Site()
    site.click("u", "a", time=START - 100)
    site.close("u", time=START - 50)
    site.click("u", "next visit", time=START - 40)
    site.wait(9000)
    site.click("u", "late", time=START - 60)
    assert {key for key in site.counts() if isinstance(key, tuple)} == {("a", "late"), ("late", "a")}


def test_a_close_may_outrun_its_clicks():
    site = Site()
    assert site.close("u", time=START - 50)["items"] == []
    for item, time in [("a", START - 70), ("b", START - 60), ("c", START - 40)]:
        site.click("u", item, time=time)
    assert {key for key in site.counts() if isinstance(key, tuple)} == {("a", "b"), ("b", "a")}


def test_a_backfill_leaves_the_live_session_alone():
    site = Site()
    site.visits("ab", 3)
    site.click("u", "a")
    for day in range(1, 9):
        site.click("u", "old", time=START - day * 86_400)
        site.close("u", time=START - day * 86_400 + 5)
    assert items(site.ask("u"))[0] == "b"
    assert "a" not in items(site.ask("u"))
    assert ("a", "old") not in site.counts()


def test_two_devices_keep_their_sessions_apart():
    site = Site()
    for session, item in [("phone", "a"), ("desk", "x"), ("phone", "b"), ("desk", "y")]:
        site.click("u", item, session=session)
    assert {key for key in site.counts() if len(key) == 2} == {("a", "b"), ("b", "a"), ("x", "y"), ("y", "x")}


def test_a_user_and_a_session_with_the_same_id_are_different_visitors():
    site = Site()
    site.click("7", "a")
    site.send("click", session="7", item="b")
    assert set(site.counts()) == {"a", "b"}


@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_a_user_who_logs_in_takes_over_the_clicks_which_count_once(partitions):
    site = Site(partitions)
    site.visits("xyz")
    for n in range(10):
        site.send("click", session=n, item="a")
        site.send("click", session=n, item="b")
        assert not {"a", "b"} & set(items(site.ask(f"u{n}", session=n)))
        logged_in = [{"type": "click", "user": f"u{n}", "session": n, "item": "c", "id": 1}]
        answers = site.feed(*logged_in, {"type": "click", "user": f"u{n}", "item": "a", "id": 2})
        assert [answer["event"] for answer in answers] == ["1", "2"]
        assert sorted(items(answers[0])) == list("xyz")
    counts = site.counts()
    assert [counts[key]["sessions"] for key in "abc"] == [10, 10, 10]
    assert counts["a", "b"]["together"] == counts["a", "c"]["follows"] == 10
    assert {answer["user"] for answer in site.wait(9000)} == {f"u{n}" for n in range(10)}


def test_seq_never_falls_even_across_a_forget():
    site = Site()
    answers = [
        site.click("u", "a"),
        site.ask("u"),
        site.rate("u", "b", 5),
        site.send("forget", user="u"),
        site.click("u", "a"),
    ]
    assert [a["seq"] for a in answers] == sorted(a["seq"] for a in answers)
    assert answers[0]["seq"] < answers[2]["seq"] < answers[4]["seq"]


def test_a_request_changes_no_state():
    site = Site()
    site.visits("abc", 2)
    site.click("u", "a")

    def state():  # all but the high-water marks
        return [
            row for name in ("visit", "count") for row in site.runtime.rows(name) if row[0][:1] not in b"#m"
        ]

    before = state()
    for user in ("u", "stranger", None):
        site.ask(user, items=["b", "unheard of"], id="r")
    assert state() == before


def test_an_answer_echoes_its_event():
    answer = Site().ask("u", session="s", id=5, placement="cart", time="2027-01-02T09:00:00Z")
    expected = '{"user": "u", "event": "5", "trigger": "request", "seq": 0, "time": "2027-01-02T09:00:00Z"}'
    assert answer == json.loads(expected) | {"session": "s", "placement": "cart", "items": []}


def test_the_latest_rating_wins_whatever_the_order_of_arrival():
    site = Site()
    site.rate("u", "a", 1, time=START - 10)
    site.rate("u", "a", 5, time=START - 20)
    site.click("u", "a", action="purchase")
    assert (site.counts()["a"]["likes"], site.counts()["a"]["dislikes"]) == (0, 1)


def test_repeated_closes_do_not_push_out_a_users_history():
    site = Site()
    site.visits("ab", times=3)
    site.visits("z", times=9)
    site.click("ann", "a")
    for _ in range(6):
        site.close("ann")
    assert site.ask("ann", candidates=["b"])["items"][0]["because"]["if"] == ["a"]


@pytest.mark.parametrize("partitions", [1, 2, 5])
def test_a_session_that_logs_in_after_a_pause_is_one_closed_session_and_the_users(partitions):
    site = Site(partitions)
    for item in "ab":
        site.click(None, item, session="s")
    site.wait(2000)
    site.click("ann", "c", session="s")
    site.close("ann")
    assert sum(key[:1] == b"b" for key, _ in site.runtime.rows("visit")) == 1
    site.send("forget", user="ann")
    assert sum(key[:1] == b"b" for key, _ in site.runtime.rows("visit")) == 0


@pytest.mark.parametrize("ahead", [2 * 3600, 20 * 365 * 86_400])
def test_a_rating_or_profile_from_a_fast_clock_yields_to_a_live_one_but_not_to_a_backfill(ahead):
    site = Site()

    def state(stars, **time):
        site.rate("u", "a", stars, **time)
        site.send("profile", user="u", attributes={"stars": stars}, **time)
        [profile] = site.runtime.engine.model.profiles.values()
        return site.counts()["a"]["likes"], profile["stars"]

    assert state(5, time=START + ahead) == (1, 5)
    assert state(1, time=START + ahead - 1) == (1, 5)
    assert state(1, time=START - 86_400) == (1, 5)
    assert state(1) == (0, 1)


def test_very_many_files_do_not_reset_the_numbering_of_observations():
    site = Site(partitions=1)
    site.visits("ab")
    request = b'{"type": "request", "respond": false}'
    deque(site.runtime.replay(Line(n, 0, request, [(ORIGIN_HEADER, b"%d:1" % n)]) for n in range(50_010)), 0)
    site.visits("ab")
    assert site.counts()["a", "b"]["together"] == 2

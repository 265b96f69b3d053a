"""What one visitor did must not reach another, under the default settings."""

import json
import logging

import pytest

from rulestream.stages.stage import Output
from tests.site import DEFAULTS, START, Site, items

DAY = 86_400
SECRET = "/reset/9f2c"


def related_records(site):
    out = Output()
    for second in range(8):
        for count in site.runtime.engine.counts.values():
            count.tick(site.now + second, 1.0, out)
    return out.related


@pytest.fixture(scope="module")
def site():
    """One customer opens a private page every day, between pages that everybody reads."""
    site = Site(**DEFAULTS)
    site.visits(["/", "/account", "/help"], 6)
    for day in range(8):
        for page in ("/account", SECRET, "/help"):
            site.click("ann", page, session=f"day {day}")
        site.wait(DAY)
    site.rate("ann", SECRET, 5)
    site.click("ann", SECRET, action="purchase")
    return site


@pytest.mark.parametrize(
    "fields",
    [
        {"top": 200},
        {"items": ["/account"], "top": 200},
        {"items": ["/"], "include_seen": True},
        *({"kind": kind, "items": ["/account"]} for kind in ("trending", "new", "similar", "together")),
        {"kind": "best_sellers"},
        {"pin": {SECRET: 1}},
        {"pin": {SECRET: 1}, "kind": "recent"},
    ],
    ids=str,
)
def test_a_page_that_one_visitor_opens_daily_is_in_no_list_or_reason(site, fields):
    assert SECRET not in json.dumps(site.ask("bo", **fields))


def test_it_has_no_related_record_and_is_in_none(site):
    records = dict(related_records(site))
    assert set(records) == {b"/", b"/account", b"/help"}
    assert SECRET.encode() not in b"".join(records.values())
    assert json.loads(site.runtime.engine.related(SECRET, site.now))["items"] == []


@pytest.mark.parametrize("kind", ["next", "recent"])
def test_asking_about_it_tells_no_more_than_asking_about_nothing(site, kind):
    def told(item):
        answer = site.ask(
            "bo", items=["/account"], candidates=[item], predict=True, explain=[item], kind=kind
        )
        explained = site.ask("bo", explain=[item], kind=kind)["explained"]
        return json.dumps([answer["items"], explained]).replace(item, "")

    assert told(SECRET) == told("/never-met")


def test_its_own_visitor_finds_it_among_their_recent_pages(site):
    assert SECRET in items(site.ask("ann", kind="recent"))


@pytest.mark.parametrize("least", [2, 5, 12])
def test_an_item_is_shown_from_the_visitor_who_makes_up_the_number(least):
    site = Site(min_visitors=least)
    site.visits("ab", least - 1)
    assert items(site.ask(items=["a"])) == []
    site.visits("ab")
    assert items(site.ask(items=["a"])) == ["b"]


def test_an_announced_item_needs_no_visitors_and_is_called_new():
    site = Site(**DEFAULTS)
    site.send("item", item="lamp")
    assert [(entry["item"], entry["because"]["source"]) for entry in site.ask()["items"]] == [("lamp", "new")]


def test_a_health_check_fills_no_list():
    site = Site(**DEFAULTS)
    site.visits("ab", 5)
    site.feed(*({"type": "click", "session": f"probe {n}", "item": "/healthcheck"} for n in range(50)))
    for kind in ("next", "trending", "new"):
        assert sorted(items(site.ask(kind=kind))) == ["a", "b"]


def test_guests_with_a_placeholder_id_are_strangers():
    site = Site(placeholder_ids=DEFAULTS["placeholder_ids"])
    site.visits(["test", "vitamins"])
    site.click("undefined", "test", session="one")
    assert not any(entry["because"]["if"] for entry in site.ask("undefined", session="two")["items"])


def test_sessions_that_share_an_id_go_by_their_own_clicks_and_are_one_visitor(caplog):
    site = Site(min_visitors=2)
    for n in range(20):
        site.visits([f"item {n}", f"mate {n}"], 2)
    with caplog.at_level(logging.WARNING):
        for n in range(20):
            site.click("shop", f"item {n}", session=n, action="purchase" if n > 9 else "view")
    for session in "xyz":
        site.click("shop", "private", session=session)
        site.click("shop", "mate 0", session=session)
    assert caplog.text.count("'shop'") == 1
    for n in range(20):
        entries = site.ask("shop", session=n)["items"]
        assert entries[0]["item"] == f"mate {n}"
        rules = [entry["because"] for entry in entries if entry["because"]["source"] != "second_hop"]
        assert {body for rule in rules for body in rule["if"]} <= {f"item {n}"}
    for fields in ({"session": "new"}, {}):
        assert not any(entry["because"]["if"] for entry in site.ask("shop", **fields)["items"])
    assert "private" not in items(site.ask(top=200))
    click = {"type": "click", "user": "shop", "session": "another", "item": "a"}
    assert site.runtime.feed([json.dumps(click).encode()], site.now).tally["shared_sessions", ""] == 1


def test_a_user_with_a_session_every_day_is_not_taken_for_many():
    site = Site()
    site.visits("ab")
    for day in range(10):
        site.click("ann", "a", session=day, time=START - (10 - day) * DAY)
    assert site.ask("ann", session="today", candidates=["b"])["items"][0]["because"]["if"] == ["a"]

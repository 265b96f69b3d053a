"""What must teach nothing, or only so much."""

import json
import logging

import pytest

from tests.site import START, Site, items

DAY = 86_400


@pytest.mark.parametrize(
    ("action", "forward"), [("Add To Cart", 120), ("carts", 120), ("Order Completed", 180), ("share", 60)]
)
def test_an_action_weighs_the_same_in_any_spelling(action, forward):
    site = Site()
    site.click("u", "a")
    site.click("u", "b", action=action)
    assert site.counts()["a", "b"]["forward"] == forward


@pytest.mark.parametrize("action", ["refund", "remove_from_cart", "view_item_list", "hover"])
def test_a_click_of_no_weight_teaches_nothing_and_hides_nothing(action):
    site = Site(action_weight={"hover": 0})
    site.visits("ab")
    site.click("u", "a")
    assert items(site.click("u", "b", action=action)) == ["b"]
    assert site.counts()["a", "b"]["together"] == site.counts()["b"]["sessions"] == 1


def test_an_unknown_action_is_counted_each_time_and_named_once(caplog):
    click = json.dumps({"type": "click", "user": "u", "item": "a", "action": "teleport"}).encode()
    with caplog.at_level(logging.WARNING):
        assert Site().runtime.feed([click] * 3, START).tally["unknown_actions", ""] == 3
    assert caplog.text.count("teleport") == 1


@pytest.mark.parametrize(("action", "most"), [("view", 3), ("purchase", 10)])
@pytest.mark.parametrize("at_once", [False, True])
def test_one_visitor_adds_only_so_much_in_a_day(action, most, at_once):
    site = Site(sources=())
    clicks = [(n, item) for n in range(40) for item in ("hit", "spam")]
    for n, item in sorted(clicks, key=lambda click: click[1]) if at_once else clicks:
        site.click("bot", item, session=n, action=action, respond=False)
    assert site.counts()["hit", "spam"]["together"] == site.counts()["spam"]["sessions"] == most


def test_one_visitors_orders_make_no_trend():
    site = Site()
    for n in range(10):
        site.send("click", user="bot", items=["hit", "spam"], order=n)
    for user in ("ann", "bo"):
        site.send("click", user=user, items=["hit", "wanted"], order=user)
    assert items(site.ask(kind="trending")) == ["hit", "wanted", "spam"]


def test_one_order_of_a_dormant_item_rises_less_than_the_days_three_of_a_popular_one():
    site = Site()
    site.send("item", item="dormant")
    for _ in range(40):
        site.wait(DAY)
        site.feed(*({"type": "click", "item": "popular", "order": f"{site.now} {n}"} for n in range(3)))
    site.click("ann", "dormant", action="purchase")
    assert items(site.ask(kind="trending")) == ["popular", "dormant"]


def test_a_weekly_shopper_counts_every_week():
    site = Site()
    for week in range(12):
        site.send("click", user="u", items=["milk", "eggs"], order=week, time=START - (12 - week) * 7 * DAY)
    assert site.counts()["milk", "eggs"]["together"] == 12


def test_a_session_id_that_is_used_again_links_nothing():
    site = Site()
    site.click(None, "skis", session="s", time=START - 80 * DAY)
    site.click(None, "swimsuit", session="s")
    assert set(site.counts()) == {"skis", "swimsuit"}


def test_a_rule_that_visitors_have_long_stopped_following_gives_way():
    site = Site()
    site.visits(["mug", "winter tea"], 100, respond=False)
    site.wait(180 * DAY)
    site.visits(["mug", "iced tea"], 1)
    assert items(site.ask(items=["mug"]))[0] == "winter tea"  # time alone takes nothing away
    site.visits(["mug", "iced tea"], 19, respond=False)
    first, second = site.ask(items=["mug"])["items"]
    assert (first["item"], second["because"]["support"]) == ("iced tea", 100)
    assert items(json.loads(site.runtime.engine.related("mug", site.now)))[0] == "iced tea"


def test_in_a_long_basket_the_window_follows_the_lines_as_given():
    site, lines = Site(max_heads=200), [f"line {n}" for n in range(100)]
    site.send("click", user="u", items=lines)
    heads = {key[1] for key in site.counts() if key[0] == "line 0"}
    assert heads == set(lines[1:65])


def test_what_a_very_long_session_has_seen_stays_out():
    site = Site(max_session=3)
    site.visits("abc")
    site.visits("def")
    site.visits("gh")
    for item in "abcdefg":
        site.click("u", item)
    assert items(site.ask("u")) == ["h"]
    assert len(items(site.ask("u", include_seen=True))) == 8

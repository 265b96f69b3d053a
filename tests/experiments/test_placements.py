"""Defining placements, and who gets which variant."""

import json
from collections import Counter

import pytest

from rulestream.events import BadEventError, EventDecoder
from rulestream.events.placement import MAX_PLACEMENTS
from rulestream.settings import Settings
from tests.experiments.shop import HALVES, Shop
from tests.site import START, items

USERS = [f"user {n}" for n in range(1000)]


def shares(**given):
    return {name: {"share": share, "top": 0} for name, share in given.items()}


def test_a_variants_fields_lie_under_the_events_own():
    shop = Shop({"only": {"top": 2, "where": {"low": False}, "exclude": ["e"]}})
    answer = shop.show("ann")
    assert (answer["variant"], answer["placement"], len(answer["items"])) == ("only", "home", 2)
    assert set(items(shop.show("ann", top=8))) == {"f", "g", "h"}
    assert set(items(shop.click("ann", "f", placement="home"))) == {"g", "h"}


def test_each_list_has_its_own_id_and_an_undefined_placement_has_none():
    shop = Shop()
    assert (
        len({shop.show("ann")["list"] for _ in range(5)} | {shop.show_over_http(user="ann")[0]["list"]}) == 6
    )
    other = shop.show("ann", placement="cart")
    assert other["placement"] == "cart" and not {"list", "variant"} & other.keys()


def test_the_latest_time_wins_and_null_removes():
    shop = Shop({"first": {}})
    shop.define({"stale": {}}, time=START - 100)
    assert shop.show("ann")["variant"] == "first"
    shop.define(None)
    shop.define({"stale": {}}, time=START)
    assert "variant" not in shop.show("ann")


def test_a_definition_that_is_sent_again_does_not_undo_a_later_one():
    shop = Shop()
    for name in ("old", "new", "old"):
        shop.define({name: {}}, id=name)
    assert shop.show("ann")["variant"] == "new"


def test_changing_the_shares_moves_only_the_visitors_who_must():
    shop = Shop(shares(a=50, b=30, c=20))
    before = shop.variants_of(USERS)
    assert Counter(before.values()) == pytest.approx({"a": 500, "b": 300, "c": 200}, abs=45)
    shop.define(shares(c=40, b=30, a=30))
    after = shop.variants_of(USERS)
    moves = Counter((before[user], after[user]) for user in USERS if before[user] != after[user])
    assert moves == pytest.approx({("a", "c"): 200}, abs=40)


def test_placements_split_visitors_independently():
    shop = Shop(shares(a=1, b=1))
    shop.define(shares(a=1, b=1), "cart")
    home = shop.variants_of(USERS)
    cart = shop.feed(*({"type": "request", "user": user, "placement": "cart"} for user in USERS))
    assert sum(home[answer["user"]] == answer["variant"] for answer in cart) == pytest.approx(500, abs=50)


@pytest.mark.parametrize("login", ["click", "request", "http"])
def test_a_visitor_keeps_their_variant_through_a_login_and_is_counted_once(login):
    shop = Shop()
    for n in range(12):
        user, session = f"user {n}", f"session {n}"
        variant = shop.show(session=session)["variant"]
        if login == "click":
            shop.click(user, "a", session=session)
        elif login == "request":
            assert shop.show(user, session=session)["variant"] == variant
        else:
            answer, deliver = shop.show_over_http(user=user, session=session)
            assert answer["variant"] == shop.show_over_http(user=user)[0]["variant"] == variant
            deliver()
        later = shop.show(user), shop.show(user, session=f"phone {n}"), shop.show(session=session)
        assert {answer["variant"] for answer in later} == {variant}
    assert shop.totals("visitors") == (12,)


def test_a_worker_that_does_not_own_a_user_gives_them_the_same_variant():
    shop = Shop()
    variants = {f"user {n}": shop.show(f"user {n}", session=f"session {n}")["variant"] for n in range(12)}
    shop.runtime.engine.visits.clear()
    for user, variant in variants.items():
        answer, _ = shop.show_over_http(user=user)
        assert answer["degraded"] and answer["variant"] == variant


def test_a_placement_past_the_limit_is_refused_until_another_is_removed():
    shop = Shop()
    events = [
        {"type": "placement", "placement": f"p{n}", "variants": {"a": {}}} for n in range(MAX_PLACEMENTS)
    ]
    [refused] = shop.runtime.feed([json.dumps(event).encode() for event in events], shop.now).rejected
    assert "`placement` 'p199'" in str(refused.error)
    shop.define(None)
    shop.feed(events[-1])
    assert shop.show("ann", placement="p199")["variant"] == "a"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "`variants`"),
        ({"variants": {}}, "`variants`"),
        ({"variants": ["a"]}, "`variants`"),
        ({"variants": {"a": 5}}, "`variants.a`"),
        ({"variants": {"a": {"exlude": []}}}, "`variants.a.exlude`"),
        ({"variants": {"a": {"user": "ann"}}}, "`variants.a.user`"),
        ({"variants": {"a": {"top": -1}}}, "variants.a.top`"),
        ({"variants": {"a": {"where": {"price": {"under": 3}}}}}, "`variants.a`, `where.price"),
        ({"variants": {"a": {"share": -1}}}, "`variants.a.share`"),
        ({"variants": {"a": {"share": True}}}, "`variants.a.share`"),
        ({"variants": {"a": {"share": 90}, "b": {}}}, "`variants.b.share`"),
        ({"variants": {"a": {"share": 0}}}, "`share`"),
        ({"variants": {str(n): {} for n in range(21)}}, "limit is 20"),
        ({"variants": {"a": {"exclude": ["x" * 1000] * 70}}}, "`variants` is larger"),
        ({"variants": HALVES, "goal": "fame"}, "`goal`"),
        ({"variants": HALVES, "placement": "x" * 101}, "`placement`"),
        ({"variants": HALVES, "placement": ""}, "`placement`"),
    ],
)
def test_a_malformed_placement_is_refused_with_the_field_named(fields, named):
    with pytest.raises(BadEventError) as refusal:
        EventDecoder(Settings()).decode(
            json.dumps({"type": "placement", "placement": "home", **fields}).encode()
        )
    assert named in str(refusal.value)


def test_other_events_may_have_variants_of_their_own():
    shop = Shop()
    shop.send("item", item="shirt", variants=[{"size": "M"}], goal=3)
    assert "shirt" in items(shop.ask("ann", top=20))

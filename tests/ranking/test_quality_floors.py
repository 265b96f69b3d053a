"""A floor under each thing that lists should know, on generated shops whose habits are known."""

import json
import random

import pytest

from rulestream.ranking.sources import SWITCHES
from tests.site import START, Site, items

HOUR, DAY = 3600, 86_400
GOODS = {
    "latin": ["dome tent", "running shoe", "smart phone", "coffee mill"],
    "chinese": ["露营帐篷", "跑步鞋子", "智能手机", "咖啡磨豆机"],
    "hindi": ["कैंपिंग तंबू", "दौड़ने जूते", "स्मार्ट फ़ोन", "कॉफ़ी चक्की"],
}


def without(source):
    return tuple(name for name in SWITCHES if name != source)


def announcement(item, **attributes):
    return {"type": "item", "item": item, "attributes": attributes}


def visit(user, clicked, **fields):
    clicks = [{"type": "click", "user": user, "item": item, "respond": False, **fields} for item in clicked]
    return [*clicks, {"type": "session_close", "user": user, "respond": False, **fields}]


def feed_all(site, visits):
    site.feed(*(event for events in visits for event in events))
    site.wait(5)


def share_starting(answer, prefix):
    return sum(item.startswith(prefix) for item in items(answer)) / len(answer["items"])


@pytest.mark.parametrize("script", GOODS)
def test_an_item_with_only_a_title_has_a_list_and_is_in_lists_at_once(script):
    site, rng, goods = Site(1), random.Random(0), GOODS[script]
    site.feed(*(announcement(f"{n % 4}-{n}", title=f"{goods[n % 4]} x{n}") for n in range(48)))
    feed_all(
        site,
        (
            visit(f"u{n}", [f"{n % 3 + 1}-{4 * k + n % 3 + 1}" for k in rng.sample(range(12), 3)])
            for n in range(60)
        ),
    )
    site.feed(announcement("0-new", title=f"{goods[0]} y"))
    own = site.click("first", "0-new")
    assert share_starting(own, "0-") >= 0.9
    shared = own["items"][0]["because"]["support"]
    assert own["items"][0]["because"] == {
        "source": "similar",
        "if": ["0-new"],
        "support": shared,
        "confidence": pytest.approx(shared / (shared + 1), abs=1e-5),
    }
    assert share_starting(json.loads(site.runtime.engine.related("0-new", site.now)), "0-") == 1
    assert "0-new" in items(site.ask(item="0-0", top=12))


@pytest.mark.parametrize(("matters", "other"), [("brand", "colour"), ("colour", "brand")])
def test_the_attribute_that_visitors_stay_with_weighs_most(matters, other):
    site, rng = Site(1), random.Random(0)
    site.feed(
        *(
            announcement(f"{n // 10}-{n % 10}", **{matters: f"m{n // 10}", other: f"o{n % 10}"})
            for n in range(100)
        )
    )
    feed_all(site, (visit(f"u{n}", [f"{n % 8}-{k}" for k in rng.sample(range(8), 3)]) for n in range(200)))
    site.feed(announcement("new", **{matters: "m9", other: "o9"}))
    assert share_starting(site.ask(item="new", kind="similar", top=8), "9-") == 1
    assert share_starting(site.ask(item="new", top=8), "9-") == 1


def test_a_rule_between_categories_joins_two_items_that_nobody_has_met():
    site, rng = Site(1), random.Random(0)
    pairs = [("tent", "stove"), ("phone", "case"), ("shoe", "sock")]
    kinds = [kind for pair in pairs for kind in pair]
    site.feed(*(announcement(f"{kind} {n}", category=kind) for kind in kinds for n in range(20)))
    feed_all(
        site, (visit(f"u{n}", [f"{kind} {rng.randrange(20)}" for kind in pairs[n % 3]]) for n in range(300))
    )
    site.wait(2 * DAY)
    site.feed(*(announcement(f"{kind} new", category=kind) for kind in kinds))
    answer = site.ask(item="tent new")
    assert share_starting(answer, "stove") >= 0.5
    because = next(entry["because"] for entry in answer["items"] if entry["item"] == "stove new")
    assert (because["source"], because["if"]) == ("attribute_rule", ["category=tent", "category=stove"])
    assert because["confidence"] == 1 and 50 <= because["support"] <= 100


def test_a_new_user_gets_what_those_with_such_a_profile_clicked():
    site, rng, likes = Site(1), random.Random(0), {"north": "skis", "south": "fins"}
    site.feed(*(announcement(f"{kind} {n}", category=kind) for kind in likes.values() for n in range(20)))
    for n, region in enumerate([*likes] * 40):
        profile = {"type": "profile", "user": f"u{n}", "attributes": {"region": region}}
        site.feed(profile, *visit(f"u{n}", [f"{likes[region]} {k}" for k in rng.sample(range(20), 3)]))
    for region, kind in likes.items():
        site.send("profile", user=region, attributes={"region": region})
        assert share_starting(site.ask(region), kind) >= 0.9


def shop_with_variants():
    site = Site(1, sources=without("content"))
    site.feed(*(announcement(f"{kind} {size}", group=kind) for kind in ("shirt", "tie") for size in "SML"))
    feed_all(site, (visit(f"o{n}", [f"other {n % 12}", f"other {(n + 1) % 12}"]) for n in range(120)))
    return site


def test_a_variant_has_the_rules_of_the_others_and_stands_in_for_one_that_is_sold_out():
    site = shop_with_variants()
    site.visits(["shirt S", "tie S"], times=5)
    assert items(site.ask(item="shirt L"))[0] == "tie S"
    site.send("item", item="tie S", available=False)
    first = site.ask(item="shirt L")["items"][0]
    assert first["item"] in ("tie M", "tie L")
    assert first["because"] == {"source": "variant", "if": ["shirt S"], "support": 5, "confidence": 1}


def test_the_evidence_for_variants_adds_up():
    site = shop_with_variants()
    for head, times in (("tie S", 3), ("tie M", 3), ("tie L", 3), ("belt", 5)):
        site.visits(["suit", head], times)
    assert items(site.ask(item="suit"))[0].startswith("tie")


def grocery_recall():
    """Each customer has two weekly goods, and two that they buy in odd weeks and two in even weeks."""
    site, rng = Site(1), random.Random(0)
    habits = {f"u{n}": rng.sample(range(60), 6) for n in range(60)}

    def usual(user, week):
        return [f"g{good}" for good in habits[user][:2] + habits[user][2 + week % 2 :: 2]]

    for week in range(12):
        site.now = START + week * 7 * DAY
        orders = {user: [*usual(user, week), *(f"g{n}" for n in rng.sample(range(60), 3))] for user in habits}
        site.feed(
            *(
                {"type": "click", "action": "purchase", "user": u, "items": o, "respond": False}
                for u, o in orders.items()
            )
        )
    site.wait(7 * DAY)
    return sum(len({*usual(user, 12)} & {*items(site.ask(user, top=4))}) for user in habits) / 4 / len(habits)


def test_a_customer_is_offered_what_they_keep_buying_when_it_is_due():
    assert grocery_recall() >= 0.9  # by frequency alone it would be 0.75


def test_news_is_led_by_the_last_minutes_and_not_by_the_morning():
    site = Site(1)
    feed_all(site, (visit(f"early {n}", ["morning story"]) for n in range(600)))
    site.wait(3 * HOUR)
    feed_all(site, (visit(f"late {n}", ["breaking story"]) for n in range(60)))
    assert items(site.ask()) == ["breaking story", "morning story"]


def test_a_story_that_nobody_has_read_beats_an_old_one_where_readers_want_the_latest():
    site, rng = Site(1), random.Random(0)
    for hour in range(40):
        site.feed(*(announcement(f"{hour} {n}", section="sport") for n in range(3)))
        for n in range(8):
            site.feed(*visit(f"u{hour} {n}", ["front page", f"{hour} {rng.randrange(3)}"]))
        site.wait(HOUR)
    site.feed(announcement("front page", section="sport"), announcement("latest", section="sport"))
    assert "latest" in items(site.ask(item="front page", top=5))


def test_the_sequence_model_alone_learns_what_follows_what():
    site, rng = Site(1, sources=("embeddings", "content")), random.Random(0)
    site.feed(*(announcement(f"{n // 6}-{n % 6}", kind="film") for n in range(48)))
    for n in range(500):
        first = rng.randrange(8)
        films = [f"{(first + step) % 8}-{rng.randrange(6)}" for step in range(6)]
        site.feed(
            *({"type": "rating", "user": f"u{n}", "item": f, "rating": 5, "respond": False} for f in films)
        )
    site.rate("new", "2-0", 5)
    site.rate("new", "3-0", 5)
    assert share_starting(site.ask("new", top=6), "4-") >= 0.8


def test_the_sequence_model_is_dropped_once_the_site_is_too_sparse_for_it():
    def rate_all(ratings):
        site.feed(
            *({"type": "rating", "user": u, "item": i, "rating": 5, "respond": False} for u, i in ratings)
        )
        site.wait(1)
        return len(site.runtime.engine.model.vectors.fitted.keys)

    site = Site(1, sources=("embeddings",))
    assert rate_all((f"u{n // 5}", f"film {n % 40}") for n in range(2500)) == 40
    assert rate_all((f"v{n // 5}", f"rare {n}") for n in range(2500)) == 0


def test_what_a_customer_buys_by_itself_comes_before_what_they_buy_as_often_among_much_else():
    site, rng = Site(1), random.Random(0)

    def shop(user, goods):
        site.send("click", user=user, items=goods, action="purchase", respond=False)

    for _ in range(6):
        for n in range(60):
            shop(f"u{n}", [f"fuel {n}"])
        site.wait(DAY)
        for n in range(60):
            shop(f"u{n}", [f"bread {n}", *(f"other {k}" for k in rng.sample(range(3000), 15))])
        site.wait(DAY)
    firsts = [items(site.ask(f"u{n}", candidates=[f"fuel {n}", f"bread {n}"]))[0] for n in range(60)]
    assert sum(first.startswith("fuel") for first in firsts) >= 54

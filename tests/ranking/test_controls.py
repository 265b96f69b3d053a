"""The controls of a shelf, alone and together."""

import json
import random
from collections import Counter

import pytest

from rulestream.events import Event
from tests.site import START, Site, items

HOUR = 3600


def announce(site, item, **attributes):
    site.send("item", item=item, attributes=attributes)


def sources(answer):
    return {entry["item"]: entry["because"]["source"] for entry in answer["items"]}


@pytest.fixture
def shop():
    """After `hub`, visitors go to a, b, c, d and e, each half as often as to the one before."""
    site = Site(sources=("sequence",))
    for item, brand in zip("abcde", "xxxyy", strict=True):
        announce(site, item, Brand=brand, title=item.upper(), stock={"UK": "abcde".index(item)})
    announce(site, "hub", Brand="y", stock={"UK": 2})
    for item, times in zip("abcde", (16, 8, 4, 2, 1), strict=True):
        site.visits(["hub", item], times, respond=False)
    assert items(site.ask(item="hub")) == list("abcde")
    return site


@pytest.fixture(scope="module")
def market():
    """1,500 items, of which a third have clicks, half are variants, and the last ten are fresh."""
    rng, site = random.Random(0), Site()
    catalogue = {
        f"i{n}": {"brand": n % 7, "aisle": n % 30, "price": rng.randrange(100)}
        | ({"group": f"g{n // 6}"} if n % 2 else {})
        for n in range(1500)
    }
    events = [{"type": "item", "item": item, "attributes": own} for item, own in catalogue.items()]
    site.feed(*events[:-10])
    site.wait(10 * HOUR)
    clicked = [f"i{int(500 * rng.random() ** 2)}" for _ in range(3000)]
    site.feed(
        *({"type": "click", "user": n // 10, "item": i, "respond": False} for n, i in enumerate(clicked))
    )
    site.feed(*events[-10:])
    site.feed(*({"type": "item", "item": f"i{n}", "available": False} for n in range(5, 500, 10)))
    return site, catalogue


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"brand": {"not": "x"}}, "de"),
        ({"BRAND": {"not": ["y", "z"]}}, "abc"),
        ({"colour": {"not": "red"}}, "abcde"),
        ({"not": {"brand": "x", "stock.uk": {"min": 1}}}, "ade"),
        ({"stock.uk": {"min": 1, "max": 3}}, "bcd"),
        ({"stock.uk": {"not": {"min": 1, "max": 3}}}, "ae"),
        ({"brand": {"item": "brand"}}, "de"),
        ({"item": "brand"}, "de"),
        ({"brand": {"not": {"item": "brand"}}}, "abc"),
        ({"stock.uk": {"min": {"item": "stock.uk"}}}, "cde"),
        ({"brand": {"user": "likes.brand"}}, "abc"),
        ({"brand": {"user": "size"}}, ""),
    ],
)
def test_the_fuller_where(shop, where, expected):
    shop.send("profile", user="ann", attributes={"Likes": {"brand": ["x"]}})
    assert items(shop.ask("ann", item="hub", where=where)) == list(expected)


def test_dates_compare_as_times_and_a_last_day_counts_whole():
    site = Site()
    times = {"a": "2027-01-01", "b": "2027-01-02T23:30:00Z", "c": "2027-01-02T23:30:00-02:00"}
    for item, time in (times | {"seconds": 1798891200, "milliseconds": 1798891200000, "d": "soon"}).items():
        announce(site, item, published=time)
    found = items(site.ask(where={"published": {"min": "2027-01-02", "max": "2027-01-02"}}))
    assert sorted(found) == ["b", "milliseconds", "seconds"]


def test_a_pin_takes_its_place_and_says_so(shop):
    answer = shop.ask(item="hub", pin={"e": 1, "a": 3}, top=4)
    assert sources(answer) == {"e": "pinned", "b": "sequence", "a": "pinned", "c": "sequence"}
    assert items(answer) == list("ebac")
    assert items(shop.ask(item="hub", pin={"a": 9})) == list("bcdea")
    assert items(shop.ask(item="hub", pin={"a": 4}, top=2)) == list("bc")


def test_a_pin_never_shows_what_may_not_be_shown(shop):
    shop.send("item", item="e", available=False)
    pin = {"e": 1, "d": 2, "hub": 3, "never heard of": 4, "a": 5}
    assert items(shop.ask(item="hub", pin=pin, exclude=["d"], where={"stock.uk": {"min": 1}})) == list("bc")


def test_boosts_multiply_scores(shop):
    plain = {entry["item"]: entry["score"] for entry in shop.ask(item="hub")["items"]}
    boost = [{"where": {"brand": "y"}, "by": 1000}, {"where": {"title": ["A", "D"]}, "by": 0.001}]
    boosted = {entry["item"]: entry["score"] for entry in shop.ask(item="hub", boost=boost)["items"]}
    factors = {"a": 0.001, "b": 1, "c": 1, "d": 1, "e": 1000}
    assert boosted == pytest.approx({item: plain[item] * factors[item] for item in plain}, rel=0.01, abs=1e-6)
    assert list(boosted) == list("ebcda")
    assert items(shop.ask(top=1, boost=[{"where": {"title": "E"}, "by": 1000}])) == ["e"]


def test_a_price_with_its_currency_is_a_number():
    site = Site()
    announce(site, "pan", Price="15.00 USD")
    announce(site, "stove", Price="150.00 USD")
    assert items(site.ask(where={"price": {"max": 20}})) == ["pan"]


def test_max_per_limits_each_value_and_not_the_items_that_have_none(shop):
    announce(shop, "f")
    announce(shop, "g")
    found = items(shop.ask(item="hub", max_per={"brand": 1}))
    assert found[:2] == ["a", "d"] and sorted(found[2:]) == ["f", "g"]
    assert items(shop.ask(item="hub", max_per={"brand": 1}, pin={"c": 2}, top=2)) == ["d", "c"]


def test_max_per_looks_far_down_for_another_value():
    site = Site(sources=("sequence",))
    site.feed(*({"type": "item", "item": n, "attributes": {"brand": "big"}} for n in range(700)))
    site.feed(*({"type": "click", "user": n, "item": n, "respond": False} for n in range(700)))
    announce(site, "rare", brand="small")
    assert items(site.ask(max_per={"brand": 2}))[2:] == ["rare"]
    assert items(site.ask(max_per={"brand": 2}, pin={"7": 1, "8": 2})) == ["7", "8", "rare"]


def test_rotation_varies_a_list_the_more_the_stronger_it_is(market):
    site, _ = market
    shown = {
        rotate: {item for _ in range(20) for item in items(site.ask("ann", item="i1", rotate=rotate))}
        for rotate in (0, 0.1, 1)
    }
    assert 10 == len(shown[0]) < len(shown[0.1]) < len(shown[1])
    pages = [items(site.ask("ann", item="i1", rotate=1, offset=offset)) for offset in (0, 10, 20)]
    assert len({item for page in pages for item in page}) == 30


def test_fresh_keeps_places_under_any_filter_and_top(shop):
    shop.wait(5 * HOUR)
    announce(shop, "yesterday's", brand="x")
    shop.wait(5 * HOUR)
    for item, brand in [("older", "x"), ("newer", "x"), ("other", "y")]:
        announce(shop, item, brand=brand)
    announce(shop, "b", title="changed, but not new")
    fresh = {"slots": 2, "hours": 3}
    answer = shop.ask(item="hub", fresh=fresh, where={"brand": "x"}, top=3)
    assert sources(answer) == {"newer": "new", "older": "new", "a": "sequence"}
    assert items(shop.ask(item="hub", fresh=fresh, top=1)) == ["other"]
    assert items(shop.ask(item="hub", fresh=fresh, top=3, where={"brand": "y"})) == ["other", "d", "e"]


def test_with_adds_attributes_beside_a_prediction(shop):
    [entry] = shop.ask(item="hub", top=1, offset=1, predict=True, **{"with": ["Title", "stock.uk", "no"]})[
        "items"
    ]
    assert (entry["attributes"], entry["predicted_rating"]) == ({"Title": "B", "stock.uk": 1}, 4)


@pytest.mark.parametrize("name", ["group", "item_group_id", "Parent_SKU"])
def test_a_list_has_one_variant_of_a_product_and_none_of_that_in_hand(name):
    site = Site(sources=("sequence",))
    for size in "SML":
        announce(site, size, **{name: "tee"})
    site.visits(["jeans", "S", "M", "L", "belt"], 3)
    assert items(site.ask(item="jeans")) == items(json.loads(site.runtime.engine.related("jeans", site.now)))
    assert items(site.ask(item="jeans")) == ["S", "belt"]
    assert sorted(items(site.click("u", "M"))) == ["belt", "jeans"]
    assert items(site.ask(item="jeans", pin={"L": 2, "M": 3})) == ["belt", "L"]


@pytest.mark.parametrize("seed", range(12))
def test_controls_combine_and_pages_join_up(market, seed):
    (site, catalogue), rng = market, random.Random(seed)
    options = {
        "where": rng.choice([{"price": {"max": 60}}, {"aisle": [3, 4, 5]}]),
        "boost": [{"where": {"brand": 2}, "by": 3}],
        "max_per": {"brand": rng.choice([4, 30])},
        "pin": {"i1203": 2, "i4": 23, "i15": 1},
        "fresh": {"slots": 2, "hours": 1},
        "exclude": ["i0", "i2"],
    }
    fields = {name: value for name, value in options.items() if rng.random() < 0.5}
    fields |= {"item": "i3", "kind": rng.choice(["next", "next", "trending", "new"])}
    whole = site.ask(f"u{seed}", top=200, **fields)
    pages = [items(site.ask(f"u{seed}", top=10, offset=offset, **fields)) for offset in range(0, 200, 10)]
    found = items(whole)
    assert [item for page in pages for item in page] == found
    scores = [entry["score"] for entry in whole["items"]]
    assert len(found) >= 12 and scores == sorted(scores, reverse=True)
    products = [catalogue[item].get("group", item) for item in [*found, "i3"]]
    assert len(set(products)) == len(products)
    assert not {*fields.get("exclude", ()), *(f"i{n}" for n in range(5, 500, 10))} & set(found)
    if "max_per" in fields:
        assert max(Counter(catalogue[item]["brand"] for item in found).values()) <= fields["max_per"]["brand"]
    for name in fields.get("where", ()):
        assert {catalogue[item][name] for item in found} <= {"price": set(range(61)), "aisle": {3, 4, 5}}[
            name
        ]


def test_the_shelves_of_a_page_share_no_item(shop):
    shelves = [Event("request", item="hub", top=2), Event("request", kind="trending", top=3, exclude=["c"])]
    page = [items(json.loads(answer)) for answer in shop.runtime.engine.answer_page(shelves, shop.now)]
    assert page == [["a", "b"], ["hub", "d", "e"]]


def test_related_takes_top_where_and_kind(shop):
    def related(**fields):
        return items(json.loads(shop.runtime.engine.related("hub", shop.now, Event("request", **fields))))

    assert related(top=2) == ["a", "b"]
    assert related(where={"brand": {"item": "brand"}}) == ["d", "e"]
    assert related(kind="new", top=2) == ["e", "d"]


def test_explain_gives_a_rank_or_what_kept_an_item_out(shop):
    for item, attributes in {"a": {"group": 1}, "b": {"group": 1}, "red": {"red": True}}.items():
        announce(shop, item, **attributes)
    shop.send("item", item="gone", available=False)
    shop.send("item", item="past", expires=START)
    shop.visits(["hub", "f"])
    shop.visits(["hub", "g"])
    kept_out = {"b": "variant", "c": "max_per", "g": "excluded", "hub": "seen", "red": "where"}
    kept_out |= {"gone": "unavailable", "past": "expired", "?": "unknown"}
    kept_out |= {"f": "outranked", "d": None}
    fields = {"max_per": {"brand": 1}, "exclude": ["g"], "where": {"red": {"not": True}}}
    answer = shop.ask(item="hub", top=1, offset=1, explain=list(kept_out), **fields)
    assert {item: why.get("kept_out") for item, why in answer["explained"].items()} == kept_out
    assert answer["explained"]["d"]["rank"] == 2
    assert answer["explained"]["d"]["because"] == answer["items"][0]["because"]
    assert answer["explained"]["f"]["because"]["if"] == ["hub"]
    assert shop.ask(kind="recent", explain=["a"])["explained"]["a"]["kept_out"] == "no_evidence"


def test_an_answer_names_the_fields_that_meant_nothing(shop):
    assert shop.ask(exlude=["a"])["ignored"] == ["exlude"]
    assert "ignored" not in shop.ask(exclude=["a"])

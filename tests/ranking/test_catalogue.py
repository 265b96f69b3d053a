import json
import random

import pytest

from rulestream.stages.stage import MAX_RECORD_BYTES, Output
from tests.site import START, Site, items


@pytest.fixture
def films():
    site = Site()
    site.visits(["a", "b", "c"], 3)
    site.send("item", item="b", attributes={"genre": ["Comedy", "Drama"], "minutes": 90, "colour": True})
    site.send("item", item="c", attributes={"genre": "Horror", "minutes": "150"})
    site.send("item", item="d", attributes={"genre": "Family", "minutes": 120.0})
    return site


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"genre": ["Comedy", "Family"]}, "bd"),
        ({"genre": "Horror"}, "c"),
        ({"minutes": {"max": 120}}, "bd"),
        ({"minutes": {"min": 100}, "genre": ["Horror", "Drama"]}, "c"),
        ({"minutes": "120"}, "d"),
        ({"colour": True}, "b"),
        ({"unheard of": 1}, ""),
        ({}, "bcd"),
    ],
)
def test_where_keeps_items_by_attribute(films, where, expected):
    assert items(films.ask(items=["a"], where=where)) == list(expected)


def test_updates_merge_null_deletes_and_the_latest_time_wins(films):
    assert items(films.ask(where={"genre": "Drama"})) == ["b"]
    films.send("item", item="b", attributes={"genre": None})
    films.send("item", item="b", attributes={"genre": "Drama", "year": 10**30}, time=START - 99)
    assert items(films.ask(where={"genre": "Drama"})) == []
    assert items(films.ask(where={"minutes": 90, "year": 10**30})) == ["b"]


def test_candidates_are_ranked_with_strangers_last(films):
    answer = films.ask(items=["a"], candidates=["stranger", "d", "c", "b", "a"], exclude=["c"])
    assert items(answer) == ["b", "d", "stranger"]
    assert films.ask(candidates=[])["items"] == []


def test_a_narrow_filter_still_fills_the_list():
    site = Site(sources=("sequence", "second_hop"))
    site.feed(*({"type": "click", "user": n // 9, "item": n % 800 if n % 9 else "hub"} for n in range(4000)))
    site.feed(*({"type": "item", "item": f"rare {n}", "attributes": {"rare": True}} for n in range(12)))
    assert [item[:4] for item in items(site.ask(items=["hub"], where={"rare": True}))] == ["rare"] * 10
    site.feed(*({"type": "item", "item": n, "available": False} for n in range(800)))
    assert [item[:4] for item in items(site.ask(items=["hub"]))] == ["rare"] * 10


def test_an_unavailable_item_leaves_and_comes_back(films):
    films.send("item", item="b", available=False)
    films.send("item", item="b", available=True, time=START - 99)
    films.send("item", item="b", attributes={"minutes": 91})
    films.visits("ab")
    assert "b" not in items(films.ask(items=["a"])) + items(films.ask(candidates=["b"], include_seen=True))
    films.send("item", item="b", available=True)
    assert items(films.ask(items=["a"]))[0] == "b"


def test_an_item_expires_until_its_expiry_is_lifted(films):
    films.send("item", item="b", expires=films.now + 100)
    assert "b" in items(films.ask())
    films.wait(100)
    assert "b" not in items(films.ask())
    films.send("item", item="b", expires=None)
    assert "b" in items(films.ask())


def test_expiry_goes_by_the_events_own_time(films):
    films.send("item", item="b", expires=films.now + 1000)
    assert "b" not in items(films.ask(time=films.now + 2000))
    assert "b" in items(films.ask())


@pytest.mark.parametrize("withdrawn", [{"available": False}, {"expires": START}])
def test_at_the_cap_a_withdrawn_item_loses_its_attributes_and_stays_withdrawn(withdrawn):
    site = Site(max_articles=9)
    site.send("item", item="gone", attributes={"text": "a long story"}, **withdrawn)
    site.feed(*({"type": "item", "item": n} for n in range(100)))
    assert not any(b"story" in value for _, value in site.runtime.rows("count"))
    assert not any(listing.attributes for listing in site.runtime.engine.model.catalogue.listings.values())
    site.visits(["a", "gone"], 3)
    assert "gone" not in items(site.click("u", "a"))


def test_catalogue_only_recommends_what_was_announced():
    site = Site(catalogue_only=True)
    site.visits(["a", "/login", "b"], 3)
    site.send("item", item="b")
    assert items(site.click("u", "a")) == items(site.ask(candidates=["b", "/login", "stranger"])) == ["b"]


def test_the_related_topic_follows_availability(films):
    topic = {}

    def related():
        for _ in range(8):
            films.now += 1
            for count in films.runtime.engine.counts.values():
                count.tick(films.now, 1.0, out := Output())
                topic.update(out.related)
        return items(json.loads(topic[b"a"]))

    assert related() == ["b", "c"]
    films.send("item", item="b", available=False)
    assert related() == ["c"]
    films.send("item", item="b", available=True, expires=films.now + 12)
    assert related() == ["b", "c"]
    assert related() == ["c"]
    topic[b"a"] = b'{"items": []}'  # as a former owner might leave it
    for count in films.runtime.engine.counts.values():
        count.republish([], Output())
    assert related() == ["c"]


def test_a_resent_item_event_does_not_undo_a_later_one():
    site = Site()
    site.send("item", item="a", available=True, id="restocked")
    site.send("item", item="a", available=False, id="sold out")
    site.send("item", item="a", available=True, id="restocked")
    assert items(site.ask()) == []


def test_where_follows_a_change_from_a_number_to_a_boolean():
    site = Site()
    site.send("item", item="a", attributes={"sale": 1})
    assert items(site.ask(where={"sale": True})) == []
    site.send("item", item="a", attributes={"sale": True})
    assert items(site.ask(where={"sale": True})) == ["a"]


def test_a_clock_years_ahead_cannot_keep_an_item_on_sale():
    site = Site()
    site.send("item", item="a", available=True, time="2055-01-01")
    site.send("item", item="a", available=False)
    assert items(site.ask()) == []


def test_unknown_candidates_cannot_make_an_answer_too_large_for_a_record():
    site, page, heads = Site(), "\1" * 1024, [str(n) for n in range(128)]
    for head in heads:
        site.visits([page, head], respond=False)
    strangers = [f"{n:\1>1024}" for n in range(40)]
    request = {"type": "request", "items": [page], "candidates": heads + strangers, "top": 200}
    [(_, answer)] = site.runtime.feed([json.dumps(request).encode()], site.now).answers
    assert MAX_RECORD_BYTES / 2 < len(answer) <= MAX_RECORD_BYTES


def test_where_equals_brute_force_while_attributes_change():
    rng, site, tags = random.Random(0), Site(), {}
    for _ in range(150):
        for item in map(str, rng.sample(range(30), rng.choice([0, 1, 5]))):
            tags[item] = rng.choices(range(9), k=rng.randrange(3))
            site.send("item", item=item, attributes={"tags": tags[item] or None})
        low = rng.randrange(9)
        expected = {item for item, own in tags.items() if {low, low + 1} & set(own)}
        for wanted in ({"min": low, "max": low + 1}, [str(low), low + 1.0]):
            assert sorted(items(site.ask(where={"tags": wanted}, top=30))) == sorted(expected)


def test_when_all_the_leaders_sell_out_the_next_best_lead():
    site = Site()
    site.feed(*({"type": "click", "user": f"{n} {k}", "item": n} for n in range(600) for k in range(7)))
    site.visits(["runner-up"], 6)
    site.ask()
    site.feed(*({"type": "item", "item": n, "available": False} for n in range(600)))
    site.visits(["weakest"])
    assert items(site.ask(top=1)) == ["runner-up"]

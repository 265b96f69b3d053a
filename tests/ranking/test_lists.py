"""What every list promises, and the faults that users report of other recommenders."""

import json
import random
import uuid

import msgspec
import pytest

from rulestream.answers import Answer
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings
from rulestream.stages.stage import MAX_RECORD_BYTES
from tests.site import START, Site, items

DAY = 86_400


def test_one_visitors_clicks_change_anothers_list():
    site = Site()
    site.visits("xyz", 3)
    site.click("u", "a")
    site.visits("ab")
    first = site.ask("u")["items"][0]
    assert first["item"] == "b"
    assert first["because"] == {"source": "sequence", "if": ["a"], "support": 1, "confidence": 0.5}


@pytest.mark.parametrize("seed", range(3))
def test_every_reason_is_true_and_every_list_well_formed(seed):
    rng, site = random.Random(seed), Site(sources=("sequence", "second_hop"))
    sessions = [rng.choices("abcdefghijklmnopqrst", range(1, 21), k=rng.randrange(1, 5)) for _ in range(60)]
    for session in sessions:
        site.visits(session)
    sources = set()
    for basket in ["a", "b", "ct", "s"]:
        answer = site.ask(items=list(basket), top=18, include_seen=True)
        msgspec.convert(answer, Answer)
        scores = [entry["score"] for entry in answer["items"]]
        assert scores == sorted(scores, reverse=True) and scores[-1] > 0
        assert len(set(items(answer))) == 18
        for head, because in ((entry["item"], entry["because"]) for entry in answer["items"]):
            having = [s for s in sessions if set(because["if"]) <= set(s)]
            both = [s for s in having if head in s]
            after = [s for s in both if because["if"] and head in s[s.index(because["if"][0]) + 1 :]]
            backing = {"sequence": [after], "revisit": [after], "second_hop": [after, both]}.get(
                because["source"], [both]
            )
            assert because["support"] in map(len, backing)
            if because["if"]:
                assert because["confidence"] == pytest.approx(because["support"] / len(having), abs=1e-5)
                assert because["source"] == "second_hop" or because["if"][0] in basket
            sources.add(because["source"])
    assert sources >= {"sequence", "session", "second_hop"}


def test_reasons_can_be_left_out():
    site = Site(because=False)
    site.visits("ab")
    assert [list(entry) for entry in site.click("u", "a")["items"]] == [["item", "score"]]


def test_seen_rated_and_sold_out_items_do_not_come_back_through_the_fallback():
    site = Site()
    for item in "abcde":
        site.visits(item, 3)
    site.send("item", item="c", available=False)
    site.rate("u", "b", 2)
    answers = [
        site.click("u", "a"),
        site.ask("u"),
        site.rate("u", "b", 5),
        site.ask("u", candidates=list("abcde")),
        site.close("u"),
    ]
    assert [sorted(items(answer)) for answer in answers] == [["d", "e"]] * 5
    assert sorted(items(site.ask("u", include_seen=True))) == list("abde")


def test_a_long_sessions_first_clicks_stay_left_out():
    site = Site()
    site.visits(range(60))
    assert sorted(items([site.click("u", n) for n in range(58)][-1])) == ["58", "59"]


def test_a_small_group_gets_its_own_taste():
    site = Site()
    site.visits(["hit 1", "hit 2", "hit 3"], 150)
    site.visits(["niche 1", "niche 2"], 3)
    for n in range(120):
        for item in ["hit 1", "hit 2", "hit 3"] if n >= 4 else ["niche 1", "niche 2"]:
            site.rate(f"rater {n}", item, 5)
    assert items(site.click("clicker", "niche 1"))[0] == "niche 2"
    assert items(site.rate("rater", "niche 1", 5))[0] == "niche 2"
    assert items(site.ask("stranger"))[0].startswith("hit")


@pytest.mark.parametrize(
    "event",
    [
        None,
        {"type": "click"},
        {"type": "rating", "rating": 5},
        {"type": "rating", "rating": 1},
        {"type": "item"},
    ],
)
def test_a_tiny_history_of_one_kind_gives_real_scores(event):
    site = Site()
    site.feed(*({"user": n % 3, "item": n % 4, **event} for n in range(10 if event else 0)))
    entries = site.ask("stranger")["items"]
    assert len(entries) == (4 if event else 0)
    assert all(entry["score"] > 0 for entry in entries)


def test_a_list_is_as_long_as_asked_or_as_the_catalogue_allows():
    site = Site(sources=("sequence", "second_hop"))
    site.feed(*({"type": "click", "user": n // 5, "item": n} for n in range(700)))
    assert [len(set(items(site.ask(0, top=top)))) for top in (0, 1, 10, 200)] == [0, 1, 10, 200]
    assert sorted(items(site.ask(exclude=list(range(697))))) == ["697", "698", "699"]
    assert site.ask(items=list(range(700)))["items"] == []


def test_one_visitor_repeating_a_pair_does_not_outvote_many():
    site = Site()
    for item in "ax" * 100:
        site.click("fan", item)
    site.visits("ab", 3)
    assert items(site.click("u", "a")) == ["b", "x"]


def test_one_star_ratings_do_not_promote_an_item():
    site = Site()
    for n in range(30):
        site.rate(n, "a", 5)
        site.rate(n, "awful", 1)
    site.rate(0, "good", 5)
    site.send("item", item="unrated")
    assert items(site.ask("stranger")) == ["a", "good", "unrated", "awful"]
    assert items(site.rate("u", "a", 5))[0] == "good"
    assert items(site.ask("u"))[-1] == "awful"


@pytest.mark.parametrize("absurd", ["2500-01-01T00:00:00Z", "2090-01-01T00:00:00Z", "0001-01-01T00:00:00Z"])
@pytest.mark.parametrize("live", [True, False])
def test_one_absurd_clock_ends_no_session_and_wipes_no_trend(absurd, live):
    events = [
        {"type": "click", "user": f"old {n}", "item": "old hit", "time": START - 30 * DAY} for n in range(40)
    ]
    events += [{"type": "click", "user": n, "item": "hot", "time": START - 9} for n in range(10)]
    events += [{"type": "click", "user": "odd", "item": item, "time": absurd} for item in ["hot", *"wxyz"]]
    events += [
        {"type": "click", "user": 9, "item": "next", "time": START},
        {"type": "request", "time": START},
    ]
    if live:
        answers = Site().feed(*events)
    else:
        times = [e["time"] if isinstance(e["time"], int) else START for e in events]
        lines = [Line(n, 1000 * times[n], json.dumps(e).encode()) for n, e in enumerate(events)]
        answers = [json.loads(a) for out in LocalRuntime(Settings()).replay(lines) for _, a in out.answers]
    assert not [a for a in answers if a["trigger"] == "session_close" and a["user"].isdigit()]
    assert "hot" not in items(next(a for a in reversed(answers) if a["user"] == "9"))
    assert items(next(a for a in answers if a["trigger"] == "request"))[0] == "hot"


def test_trend_halves_in_its_half_life_and_old_clicks_add_none():
    site = Site(trend_half_life=1)
    site.visits(["early"], 30)
    site.wait(3600)
    site.visits(["late"], 10)
    site.visits(["backfilled"], 100, time=START - 400 * DAY)
    assert items(site.ask()) == ["early", "late", "backfilled"]
    site.visits(["late"], 8)
    assert items(site.ask()) == ["late", "early", "backfilled"]


def test_awkward_ids_are_neither_refused_nor_merged():
    ids = [
        str(uuid.UUID(int=1)),
        2**53,
        2**53 + 1,
        2**64 + 1,
        "a/b c",
        "7",
        "007",
        "商品",
        "مرحبا",
        "🙂",
        'q"\\\n<',
        " a",
        "a",
        "A",
    ]
    site = Site(top=50)
    for id_ in ids:
        site.click(id_, "home")
        assert site.click(id_, id_)["user"] == str(id_)
    assert sorted(items(site.click("u", "home"))) == sorted(map(str, ids))


def test_an_answer_of_huge_ids_still_fits_a_record():
    site = Site(sources=("sequence",))
    site.feed(*({"type": "item", "item": f"{n:03}" + "\x01" * 1020} for n in range(200)))
    ((_, answer),) = site.runtime.feed([b'{"type": "request", "top": 200}']).answers
    assert len(answer) < MAX_RECORD_BYTES
    assert len(json.loads(answer)["items"]) > 100


def test_a_purchase_weighs_more_than_a_view():
    site = Site()
    for n in range(6):
        site.send("click", session=n, item="a")
        site.send(
            "click", session=n, item="bought" if n % 2 else "viewed", action="Purchase" if n % 2 else "view"
        )
    assert items(site.click("u", "a")) == ["bought", "viewed"]


def test_a_returning_user_is_served_from_their_history():
    site = Site()
    site.visits("xy", 20)
    site.visits("ab", 3)
    site.click("u", "a")
    site.wait(3 * DAY)
    assert set(items(site.ask("u"))[:2]) == {"a", "b"}


def test_a_new_habit_overtakes_an_old_one():
    site = Site(sources=("sequence",))
    site.visits(["a", "old"], 300, respond=False)
    site.wait(7 * DAY)
    site.visits(["a", "new"], 150, respond=False)
    assert items(site.click("u", "a")) == ["new", "old"]


def test_a_brand_new_article_gets_a_chance():
    site = Site(sources=("sequence",))
    site.feed(*({"type": "click", "user": n // 12, "item": n % 60} for n in range(600)))
    site.send("item", item="novelty")
    last = [site.ask(f"u{n}", items=[3])["items"][-1] for n in range(200)]
    shown = [entry for entry in last if entry["item"] == "novelty"]
    assert 3 <= len(shown) <= 30
    assert shown[0]["because"]["source"] == "new"


def test_an_old_event_does_not_bring_back_old_trends_for_others():
    site = Site(partitions=1)
    site.visits(["old hit"], times=20)
    site.wait(30 * 86_400)
    site.visits(["new hit"], times=5)
    site.feed(*[{"type": "profile", "user": "filler", "attributes": {"a": 1}}] * 400)  # so that batches form
    *_, answer = site.feed({"type": "request", "time": 0}, {"type": "request", "top": 1})
    assert items(answer) == ["new hit"]


def test_the_largest_basket_stays_left_out_for_the_rest_of_its_session():
    site = Site(sources=("sequence",))
    site.visits(["other"])
    site.send("click", user="ann", items=list(range(2000)))
    site.click("ann", "next")
    assert items(site.ask("ann")) == ["other"]


def test_an_evicted_item_that_a_late_change_brings_back_with_no_name_is_in_no_list():
    site = Site(partitions=1, max_articles=3)
    for item in ("old", "a", "b", "c"):
        site.send("click", user=item, item=item)
    site.send("click", user="old", item="c")  # which adds a rule to the row of "old"
    model = site.runtime.engine.model
    assert None in model.items.names_of(model.items.rows.headers["key"][:3])
    for fields in ({}, {"with": ["title"]}):
        assert items(site.send("request", item="c", **fields)) == ["b"]

"""Seeded streams of valid but awkward events. Run with NUMBA_BOUNDSCHECK=1 to check the kernels' indexes."""

import json
import math
import random

import pytest

from rulestream.runtime.local import apply_changes
from rulestream.stages.count.lines import count_lines
from tests.site import Site, parse_counts

TIGHT = {"max_heads": 2, "max_support": 4, "max_articles": 9, "max_visitors": 4, "max_session": 3}
TYPES = ["click"] * 10 + ["rating"] * 6 + ["item"] * 3 + ["request", "profile", "session_close"] * 2
TIMES = [0, -1, 0.5, -9.9e10, 2.8e9, 9e20, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"]
VALUES = [None, True, 1, 0, -2.5, 1e308, -1e308, 5e-324, 10**400, "", "nan", "inf", "x", "y", "é\0" * 99]
VALUES += [[], {}, ["x", 1, None], [[1], {"x": 2}], {"a": {"b": [1]}}]
WANTED = [None, True, 1, "x", [], ["x", 1, None], {}, {"min": 0}, {"min": -(10**400), "max": 1e308}]
ITEMS = [*range(40), 2**70, '"\\\n', "🙂" * 1024]


def any_event(rng, now):
    """Every type may have every field."""

    def some_items():
        return rng.sample(range(600), 550) if rng.random() < 0.01 else rng.sample(ITEMS, rng.randrange(6))

    def named(values):
        return {name: rng.choice(values) for name in rng.sample(["a", "b", "", "user.a"], rng.randrange(4))}

    def time():
        return rng.choice([rng.choice(TIMES), now + rng.uniform(-4000, 4000)])

    optional = {
        "session": rng.randrange(6),
        "id": rng.randrange(3),
        "time": time(),
        "respond": rng.random() < 0.5,
        "learn": rng.random() < 0.5,
        "action": rng.choice(["", "cart", "PURCHASE"]),
        "items": some_items(),
        "top": rng.choice([0, 1, 200]),
        "include_seen": rng.random() < 0.5,
        "exclude": some_items(),
        "candidates": some_items(),
        "where": named(WANTED),
        "predict": True,
        "available": rng.random() < 0.7,
        "expires": rng.choice([None, time()]),
    }
    event = {
        "type": "forget" if rng.random() < 0.01 else rng.choice(TYPES),
        "user": rng.randrange(25),
        "item": rng.choice(ITEMS),
        "rating": rng.choice([5, 5, 5, "4", 1, 1, 0, -1e6, 1e-300]),
        "attributes": named(VALUES),
    } | {name: value for name, value in optional.items() if rng.random() < 0.15}
    if event["type"] not in ("rating", "profile") and rng.random() < 0.2:
        event |= {"user": None, "session": rng.randrange(6)}
    return event


def run(seed, events, **settings):
    rng, site = random.Random(seed), Site(**settings)
    sent = []
    while len(sent) < events:
        site.now += rng.choice([0] * 20 + [2000, 1e6])
        batch = [any_event(rng, site.now) for _ in range(rng.randrange(1, 9))]
        for number, event in enumerate(batch, len(sent)):
            event["placement"] = None if "id" in event else number
        sent += batch
        site.feed(*batch)
    return site, sent


@pytest.mark.parametrize("settings", [{}, TIGHT | {"recent_sessions": 2}], ids=["default", "tight"])
def test_every_valid_event_gets_one_well_formed_answer(settings):
    site, sent = run(0, 1500, **settings)
    answered = [int(answer["placement"]) for answer in site.answers if "placement" in answer]
    assert sorted(answered) == [
        event["placement"]
        for event in sent
        if event["type"] not in ("item", "profile") and event.get("respond", True) and "id" not in event
    ]
    for answer in site.answers:
        event = sent[int(answer["placement"])] if "placement" in answer else {"top": 200}
        names, scores = ([entry[field] for entry in answer["items"]] for field in ("item", "score"))
        assert len(set(names)) == len(names) <= event.get("top", 10)
        assert scores == sorted(scores, reverse=True)
        assert not set(names) & set(map(str, event.get("exclude", [])))
        assert set(names) <= set(map(str, event.get("candidates", names)))
        for entry in answer["items"]:
            assert 0 <= entry["because"]["confidence"] <= 1
            assert not event.get("predict") or math.isfinite(entry["predicted_rating"])
    assert json.loads(site.runtime.engine.related("1", site.now))["item"] == "1"


def test_forgetting_everyone_empties_the_model_of_them():
    site, _ = run(1, 600)
    site.feed(*({"type": "forget", "user": n, "session": n % 6, "time": 2.81e9} for n in range(25)))
    assert {key[:1] for key, _ in site.runtime.rows("visit")} == {b"#", b"m", b"s", b"f"}
    assert site.runtime.engine.model.profiles == {}


def restart(site, tables):
    for partition, stored in enumerate(tables):
        for name, rows in stored.items():
            apply_changes(rows, site.runtime.changes(partition, name))
        site.runtime.stages[partition] = site.runtime.engine.adopt(partition)
        for name, rows in stored.items():
            site.runtime.stages[partition][name].restore(rows.items())


@pytest.mark.parametrize("settings", [{}, TIGHT], ids=["default", "tight"])
def test_restarts_change_no_count(settings):
    rng, steady, restarted = random.Random(2), Site(**settings), Site(**settings)
    tables = [{"visit": {}, "count": {}} for _ in restarted.runtime.stages]
    for _ in range(40):
        batch = [any_event(rng, steady.now) for _ in range(15)]
        steady.feed(*batch)
        restarted.feed(*batch)
        restart(restarted, tables)
    rows = [row for stored in tables for row in stored["count"].items()]
    assert parse_counts(count_lines(rows)) == steady.counts() != {}

import random
import struct
from collections import Counter

import pytest

from rulestream.arrays.rows import row_count
from rulestream.formats import key_of
from rulestream.mining.families import Families
from rulestream.mining.rules.observations import PACK_CLICK
from rulestream.model.model import Model
from rulestream.model.records import BASKET_FORMAT
from rulestream.ranking.batch import Batch, Context, RequestOptions
from rulestream.ranking.queries import ON_CLICK, ON_CLOSE
from rulestream.ranking.sources.families import FamilySource
from rulestream.settings import Settings
from tests.site import Site, items

NAMES = {key_of(name): name for name in "ABCDEFGHIJKL"}


def publish(model, changes):
    model.apply(
        [
            (
                b"b%d" % n,
                basket and BASKET_FORMAT.version + struct.pack(f"<{len(basket)}Q", *map(key_of, basket)),
            )
            for n, basket in changes
        ]
    )


def evidence(source, session, occasion=ON_CLOSE, budget_ms=5.0):
    batch, clicks = Batch(), b"".join(PACK_CLICK.pack(key_of(item), 1, 0, True, 0, 1, 0) for item in session)
    batch.add(Context(1, 0, b"", clicks, b""), occasion, RequestOptions(10, False))
    found = source.propose(batch.queries(), budget_ms)
    assert len(set(found["item"])) == len(found)
    return {
        NAMES[row["item"]]: ({NAMES[key] for key in row["body"] if key}, row["support"], row["confidence"])
        for row in found
    }


def reasons(answer):
    found = {entry["item"]: entry["because"] for entry in answer["items"]}
    return {
        item: why | {"if": sorted(why["if"])} for item, why in found.items() if why["source"] == "families"
    }


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_a_recount_as_sessions_come_and_go(seed):
    rng, model, window = random.Random(seed), Model(Settings()), {}
    source = FamilySource(Settings(), model)
    for _ in range(60):
        changes = [
            (
                rng.randrange(50),
                rng.sample([*NAMES.values()], rng.randint(2, 7)) if rng.random() < 0.7 else None,
            )
            for _ in range(rng.randint(1, 20))
        ]
        publish(model, changes)
        window = {n: basket for n, basket in (window | dict(changes)).items() if basket}
        known = set().union(*window.values())
        assert row_count(model.recent.window.items) == len(known)
        for session in ("AB", "C", "DE"):
            holding = [basket for basket in window.values() if known & set(session) <= set(basket)]
            counts = Counter(item for basket in holding for item in basket if item not in session)
            assert evidence(source, session) == {
                item: (known & set(session), n, pytest.approx(n / len(holding)))
                for item, n in counts.items()
                if n >= 2 and known & set(session)
            }


def test_the_worked_example_gives_what_the_batch_form_gives():
    sessions, model = ["ABC", "ABC", "AB", "AB", "DE", "DE", "CDE"], Model(Settings())
    publish(model, enumerate(sessions))
    offers = {offer.item: offer.rule.support for offer in Families(sessions, 2).recommend("AB")}
    assert {item: n for item, (_, n, _) in evidence(FamilySource(Settings(), model), "AB").items()} == offers


def test_a_close_looks_at_every_pair_and_a_click_at_the_latest():
    model = Model(Settings())
    publish(model, enumerate(["ABC", "ABC", "DEF", "DEF"]))
    source = FamilySource(Settings(), model)
    assert set(evidence(source, "ABDE", ON_CLOSE)) == {"C", "F"}
    assert set(evidence(source, "ABDE", ON_CLICK)) == {"F"}


def test_a_family_beyond_the_budget_is_left_out_and_counted():
    model = Model(Settings())
    publish(model, enumerate(["ABC"] * 300 + ["DEF"] * 2))
    source = FamilySource(Settings(), model)
    assert (set(evidence(source, "DEAB")), source.misses) == ({"C", "F"}, 0)
    assert (set(evidence(source, "DEAB", budget_ms=0.01)), source.misses) == ({"F"}, 1)


def taught(**settings):
    """Each of tent and stove leads elsewhere on its own. Only together do they lead to fuel."""
    site = Site(**settings)
    site.visits(["tent", "pegs"], 8)
    site.visits(["stove", "pan"], 8)
    site.visits(["fuel", "tent", "stove"], 4)
    return site


def test_only_families_know_what_two_articles_mean_together():
    expected = {"source": "families", "if": ["stove", "tent"], "support": 4, "confidence": 1}
    site = taught(sources=("families",))
    site.click("ann", "tent")
    assert items(answer := site.click("ann", "stove"))[0] == "fuel"
    assert reasons(answer) == reasons(site.close("ann")) == {"fuel": expected}
    assert reasons(taught().ask(items=["tent", "stove"]))["fuel"] == expected
    assert items(taught(sources=("sequence",)).ask(items=["tent", "stove"]))[0] != "fuel"


def test_the_next_visit_starts_from_the_families_of_the_last():
    site = taught(sources=("families",))
    site.click("ann", "tent"), site.click("ann", "stove"), site.close("ann")
    assert reasons(site.ask("ann"))["fuel"]["confidence"] == pytest.approx(4 / 5)


def test_sessions_stop_counting_when_they_are_forgotten_or_leave_the_window():
    site = taught(sources=("families",), recent_sessions=30)
    site.send("forget", user="visitor 20")
    assert reasons(site.ask(items=["tent", "stove"]))["fuel"]["support"] == 3
    site.visits(["map", "compass"], 90)
    assert reasons(site.ask(items=["tent", "stove"])) == {}


def mined(sessions):
    model = Model(Settings())
    publish(model, enumerate(sessions))
    source = FamilySource(Settings(), model)
    model.apply(source.job()())
    return model, source


def test_only_a_close_is_offered_what_the_mined_families_derive_from_its_rules():
    _, source = mined(["ABCD"] * 6 + ["AB", "AC", "BC"] * 2)
    strengths = []
    for occasion in (ON_CLICK, ON_CLOSE):
        batch, clicks = (
            Batch(),
            b"".join(PACK_CLICK.pack(key_of(item), 1, 0, True, 0, 1, 0) for item in "ABC"),
        )
        batch.add(Context(1, 0, b"", clicks, b""), occasion, RequestOptions(10, False))
        strengths.append(source.propose(batch.queries(), budget_ms=0.0)["strength"].tolist())
    assert strengths == [[], [pytest.approx(6 / (6 + 3))]]


@pytest.mark.parametrize("seed", range(5))
def test_mined_offers_have_true_figures_and_are_those_of_the_batch_form(seed):
    rng = random.Random(seed)
    sessions = [set(rng.sample(rng.choice(["ABCDE", "EFGH"]), rng.randint(2, 4))) for _ in range(30)]
    _, source = mined(sessions)
    batch_form, offered = Families(sessions, 2, 0.1), 0
    for session in ("AB", "ABC", "CDE", "FG", "EFG", "BCGH"):
        found = evidence(source, session, budget_ms=0.0)  # with no budget, nothing is counted on demand
        assert set(found) <= {offer.item for offer in batch_form.recommend(session)}
        for item, (body, support, confidence) in found.items():
            holding = [basket for basket in sessions if body <= basket]
            assert body <= set(session) and support == sum(item in basket for basket in holding)
            assert confidence == pytest.approx(support / len(holding))
        offered += len(found)
    assert offered


def test_families_are_mined_as_sessions_close_and_a_crawlers_sessions_only_raise_the_support():
    site = Site(sources=("families",))
    site.visits([str(n) for n in range(30)], 3)
    site.visits(["tent", "stove"], 12)
    [[leader, *_]] = site.runtime.engine.model.families.families
    assert {*leader.body, *leader.head} == {key_of("tent"), key_of("stove")} and leader.confidence == 1

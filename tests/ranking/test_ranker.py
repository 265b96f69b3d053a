import json
import random
from collections import Counter

import numpy as np
import pytest

from rulestream.arrays.select import cut
from rulestream.model.records import WEIGHTS, WEIGHTS_FORMAT
from rulestream.ranking.scales import Feature
from rulestream.ranking.weights import LINEAR, OUTPUT, prior, restored, stored
from tests.site import Site, items, model_of


def going_back(visitors, seed=0):
    """Visitors who return to their first article, which the prior thinks less likely than their last."""
    rng = random.Random(seed)
    for user in range(visitors):
        first, *others = rng.sample(range(40), 3)
        yield from (
            {"type": "click", "user": user, "item": item, "respond": False}
            for item in (first, *others, first)
        )


def favourite(site):
    for item in (1, 2, 3):
        site.click("u", item, learn=False)
    return items(site.ask("u", include_seen=True))[0]


@pytest.fixture(scope="module")
def trained():
    site = Site(sources=("sequence",))
    site.runtime.model_changes = {}
    site.feed(*going_back(1500))
    site.wait(10)
    return site


def test_the_ranker_learns_what_visitors_do_next_even_from_a_backfill(trained):
    assert favourite(trained) == "1"


def test_a_new_worker_starts_from_the_latest_weights(trained):
    model = model_of(trained)
    with_weights, without = Site(sources=("sequence",)), Site(sources=("sequence",))
    with_weights.runtime.engine.model.apply(list(model.items()))
    without.runtime.engine.model.apply([record for record in model.items() if record[0] != WEIGHTS])
    assert favourite(with_weights) == "1"
    assert favourite(without) != "1"


def test_weights_follow_their_features_names_and_a_new_feature_starts_at_zero():
    before = [Feature("dropped", start=1), Feature("kept", start=2)]
    after = [Feature("kept"), Feature("new", start=3), Feature("newer")]
    old = prior(before)[0]
    new = restored(stored(old, before), after)
    assert new.average[:, LINEAR].tolist() == [2, 0, 0, 0, 1]
    assert (new.weights[0] == old.weights[1]).all() and not new.weights[1].any()


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("published", [True, False])
def test_a_fault_falls_back_to_the_prior_and_is_counted(fault, published):
    site = Site()
    site.visits("abc", 3)
    site.click("u", "a")
    recommender = site.runtime.engine.recommender
    broken = prior(table := recommender.layout.table)
    for network in broken:
        network.weights[OUTPUT] = fault
    if published:
        recommender.lead(False)
        site.runtime.engine.model.apply([(WEIGHTS, WEIGHTS_FORMAT.pack([stored(n, table) for n in broken]))])
    else:
        recommender.training.networks = broken
    out = site.runtime.feed([b'{"type": "click", "user": "u", "item": "b"}'], site.now)
    assert out.tally["ranker", "faults"] == 1
    assert [(entry["item"], entry["score"]) for entry in json.loads(out.answers[0][1])["items"]] == [
        ("c", 1.0)
    ]


def test_the_live_hit_rate_counts_the_next_click_by_source():
    site, tally = Site(sources=("sequence",)), Counter()
    site.visits("ab", 3)
    site.visits("z")
    for item in ["a", "b", "z", "unlisted"]:
        tally += site.runtime.feed(
            [json.dumps({"type": "click", "user": "u", "item": item}).encode()], site.now
        ).tally
    assert (tally["predictions", ""], tally["hits", "sequence"], tally["hits", "trending"]) == (3, 1, 1)


@pytest.mark.parametrize("count", [0, 5, 50, 900])
def test_the_cut_keeps_the_best(count):
    worth = np.random.default_rng(count).lognormal(-4, 2, count).astype("f4") * (np.arange(count) % 4 > 0)
    kept = np.zeros(41, "i8")
    kept = kept[: cut(worth, count, 40, np.zeros(512, "i4"), kept)]
    assert len(set(kept)) == min(40, np.count_nonzero(worth))
    assert worth[kept].min(initial=np.inf) * 1.07 >= np.delete(worth, kept).max(initial=0)

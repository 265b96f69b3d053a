"""The verdict, on simulated visitors. `python -m benchmarks.experiments` runs many more of them."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from rulestream.experiments import statistics
from rulestream.experiments.totals import Outcomes, TopItems
from rulestream.experiments.verdict import judge
from tests.experiments.simulated import comparison_of, first_winner, log_normal, pareto


def arm(visitors, values=(), clickers=0):
    outcomes = Outcomes(1, 0, 0, visitors - len(values), clickers)
    for value in values:
        outcomes.add_visitor(False, 1, value)
    return outcomes


@pytest.mark.parametrize(("values", "shares"), [(log_normal, (50, 50)), (pareto, (90, 10))])
def test_equal_variants_that_are_read_after_every_batch_seldom_have_a_winner(values, shares):
    rng = np.random.default_rng(1)
    winners = [first_winner(rng, 500, 30, values=values, shares=shares)[0] for _ in range(100)]
    assert len(list(filter(None, winners))) <= 5


def test_a_true_lift_is_found():
    rng = np.random.default_rng(1)
    assert {first_winner(rng, 4000, 30, lift=0.5)[0] for _ in range(10)} == {"v1"}


def test_the_interval_ends_where_the_mixed_likelihood_ratio_is_twenty():
    one, other = statistics.Sample(1000, 130, 130, 130), statistics.Sample(1000, 100, 100, 100)
    distance = 0.03 - statistics.interval(one, other)[0]
    variance = 0.115 * 0.885 * 2000 / 1999 * 2 / 1000
    effects, step = np.linspace(-0.3, 0.3, 6001, retstep=True)
    prior = np.exp(-(effects**2) / (2 * 0.023**2)) / (0.023 * math.sqrt(2 * math.pi))
    ratios = np.exp((distance**2 - (distance - effects) ** 2) / (2 * variance))
    assert (prior * ratios).sum() * step == pytest.approx(20, rel=1e-3)


def test_one_huge_order_neither_makes_a_winner_nor_hides_one():
    comparison = comparison_of((50, 50))
    level = judge(comparison, [arm(5000, [40] * 150), arm(5000, [40] * 149 + [1e7])])
    assert level.winner is None and "not enough evidence" in level.words
    better = judge(comparison, [arm(5000, [40] * 300), arm(5000, [40] * 149 + [1e7])])
    assert better.winner == "v0" and better.words.startswith("v0 wins") and 40 <= better.revenue_cap < 48


def test_a_few_visitors_prove_nothing():
    assert judge(comparison_of((50, 50)), [arm(12, [50] * 12), arm(12)]).winner is None


def test_a_winner_must_beat_every_other_variant():
    arms = [arm(3000, [10] * 300), arm(3000, [10] * 295), arm(3000, [10] * 100)]
    assert judge(comparison_of((1, 1, 1)), arms).winner is None


def test_a_site_without_orders_is_judged_by_clicks():
    verdict = judge(comparison_of((50, 50)), [arm(2000, clickers=200), arm(2000, clickers=400)])
    assert (verdict.goal, verdict.winner, verdict.evidence["v1"].lift) == ("clicks", "v1", 1.0)


def test_a_wrong_split_is_warned_of_and_has_no_winner():
    verdict = judge(comparison_of((50, 50)), [arm(6000, [10] * 900), arm(4000, [10] * 100)])
    assert verdict.winner is None and "v0 has 60.0% for a share of 50.0%" in verdict.warnings[0]


def test_the_tally_of_items_finds_a_late_leader_in_a_long_tail():
    chance, tally, truth = random.Random(1), TopItems(), Counter()
    for round in range(200):
        items = [str(int(chance.paretovariate(0.3))) for _ in range(100)] + ["late"] * 30 * (round >= 100)
        tally.add(items)
        tally.trim(50)
        truth.update(items)
    assert len(tally.counts) <= 50
    assert Counter(tally.counts).most_common(4) == truth.most_common(4)

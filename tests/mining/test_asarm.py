import doctest
import random
from fractions import Fraction
from itertools import combinations

import fim
import pytest

from rulestream.mining import asarm
from rulestream.mining.asarm import Transactions

EXAMPLE = ["abct", "abt", "abt", "act", "bc", "ct", "a"]


def figures(mined):
    return [(rule.body, rule.hits, rule.confidence) for rule in mined.rules]


def brute_force(transactions, confidence, most, length):
    items, rules = sorted(set().union(*transactions) - {"t"}), []
    for body in (body for size in range(1, length) for body in combinations(items, size)):
        covered = [one for one in transactions if one >= set(body)]
        count = sum("t" in one for one in covered)
        if count and Fraction(count, len(covered)) >= confidence:
            rules.append((body, count, count / len(covered)))
    return sorted(rules, key=lambda rule: (-rule[1], -rule[2], len(rule[0]), rule[0]))[:most]


def test_the_example_in_the_docstring_holds():
    assert doctest.testmod(asarm) == (0, 3)


def test_a_range_that_one_step_of_support_jumps_keeps_the_best():
    mined = Transactions(EXAMPLE).mine("t", 0.75, (2, 3))
    assert figures(mined) == [(("a",), 4, 0.8), (("a", "b"), 3, 1), (("b",), 3, 0.75)]


def test_the_score_sums_support_times_confidence_and_must_pass_the_threshold():
    mined = Transactions(EXAMPLE).mine("t", 0.75, (2, 4))
    assert [mined.score(items) for items in ("ab", "c", "z")] == pytest.approx([169 / 140, 9 / 28, 0])
    assert [mined.recommends(items, base=0.1, slope=0.1) for items in ("ab", "c")] == [True, False]


def test_too_few_rules_are_flagged():
    assert Transactions(EXAMPLE).mine("t", 0.75, (6, 9)).enough
    assert not Transactions(EXAMPLE).mine("t", 0.75, (7, 9)).enough
    assert Transactions(EXAMPLE).mine("unknown") == ([], False, True)
    assert Transactions(["t"]).mine("t") == ([], False, True)


@pytest.mark.parametrize("dense", [1, 10**9], ids=["shared bitsets", "bitsets for one head"])
def test_rules_equal_brute_force(dense, monkeypatch):
    monkeypatch.setattr(asarm, "DENSE", dense)
    rng = random.Random(1)
    for _ in range(300):
        density = rng.uniform(0.1, 0.95)
        size = rng.choice([1, 3, 8, 20, 64, 65, 150])
        transactions = [{item for item in "abcdeuvt" if rng.random() < density} for _ in range(size)]
        confidence = Fraction(rng.choice([0, 3, 5, 7, 9, 10]), 10)
        most, length = rng.choice([1, 2, 5, 20, 200]), rng.randint(2, 9)
        mined = Transactions(transactions).mine("t", float(confidence), (0, most), length)
        assert figures(mined) == brute_force(transactions, confidence, most, length)
        assert mined.complete


def test_rules_agree_with_pyfim_when_the_best_use_rare_items():
    rng = random.Random(2)
    names, weights = [f"i{n}" for n in range(900)], [1 / (n + 20) for n in range(900)]
    transactions = [{*rng.choices(names, weights, k=12), *"t" * (n % 3 == 0)} for n in range(3000)]
    mined = Transactions(transactions).mine("t", 0.75, (10, 300), 4)
    options = {"conf": 74.999, "zmin": 2, "zmax": 4, "mode": "o", "appear": {None: "a", "t": "c"}}
    peer = fim.arules([*transactions, []], supp=-mined.min_count, report="ab", **options)
    rules = [(tuple(sorted(body)), count, count / covered) for _, body, count, covered in peer]
    assert figures(mined) == sorted(rules, key=lambda rule: (-rule[1], -rule[2], len(rule[0]), rule[0]))[:300]


def test_many_identical_items_do_not_blow_up_the_search():
    crowd = [f"u{n}" for n in range(200)]
    mined = Transactions([[*crowd, "t"]] * 3 + [crowd]).mine("t", 0.9, budget_ms=5)
    assert (mined.rules, mined.complete) == ([], True)


def test_a_spent_budget_still_gives_true_rules():
    rng = random.Random(3)
    transactions = [{item for item in "abcdefghijklmnopqrst" if rng.random() < 0.6} for _ in range(200)]
    mined = Transactions(transactions).mine("t", 0.7, budget_ms=0.005)
    assert mined.rules and not mined.complete
    for rule in mined.rules:
        covered = [one for one in transactions if one >= set(rule.body)]
        assert rule.hits == sum("t" in one for one in covered) == round(rule.confidence * len(covered))

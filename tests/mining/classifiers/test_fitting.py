"""The four classifiers against slow versions that follow the papers step by step."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from rulestream.mining.classifiers.classifier import Classifier
from rulestream.mining.classifiers.conditions import Condition
from rulestream.mining.classifiers.fitting import fit
from rulestream.mining.classifiers.miner import FoundRule
from rulestream.mining.classifiers.selection import weighted_chi_squared
from rulestream.settings import CLASSIFIERS


def table(seed, size=None):
    rng = random.Random(seed)
    rows = [{name: rng.choice("xyz") for name in "abcd"} for _ in range(size or rng.randint(20, 140))]
    classes = "pqr"[: 2 + seed % 2]
    rule = {(a, b): rng.choice(classes) for a in "xyz" for b in "xyz"}
    return rows, [rule[row["a"], row["b"]] if rng.random() < 0.8 else rng.choice(classes) for row in rows]


def facts(row):
    return {f"{name}={value}" for name, value in row.items()}


def majority(labels):
    return max(sorted(set(labels)), key=labels.count)


def ranked_rules(rows, labels, least, confidence, by_class=False):
    tallies = {}
    for row, label in zip(rows, labels, strict=True):
        for size in range(1, 5):
            for body in combinations(sorted(facts(row)), size):
                tallies.setdefault(body, []).append(label)
    rules = [(body, majority(met), met.count(majority(met)), len(met)) for body, met in tallies.items()]
    return sorted(
        (rule for rule in rules if rule[2] >= least and rule[2] / rule[3] >= confidence),
        key=lambda r: (-Fraction(r[2], r[3]), -r[2], len(r[0]), -by_class * labels.count(r[1]), r[0]),
    )


def cover(rows, labels, rules, times):
    """Yield each rule kept, the labels of the rows it met, and those of the rows left after it."""
    needs = dict.fromkeys(range(len(rows)), times)
    for rule in rules:
        met = [n for n in needs if facts(rows[n]) >= set(rule[0])]
        if any(labels[n] == rule[1] for n in met):
            needs = {n: left for n, need in needs.items() if (left := need - (n in met))}
            yield rule, [labels[n] for n in met], [labels[n] for n in needs]


def chi_squared(count, covered, size, total):
    cells = [(count, covered, size), (covered - count, covered, total - size)]
    cells += [
        (size - count, total - covered, size),
        (total - covered - size + count, total - covered, total - size),
    ]
    return sum((seen - a * b / total) ** 2 / (a * b / total) for seen, a, b in cells)


def matching(rules, row):
    return [rule for rule in rules if facts(row) >= set(rule[0])]


def slow_cba(rows, labels):
    kept, errors, cuts = [], 0, []
    for rule, met, left in cover(rows, labels, ranked_rules(rows, labels, len(rows) * 0.03, 0.5), 1):
        kept, errors, default = (
            [*kept, rule],
            errors + len(met) - met.count(rule[1]),
            majority(left or labels),
        )
        cuts.append((errors + len(left) - left.count(default), len(kept), default))
    _, size, default = min(cuts)
    return kept[:size], lambda row: next((rule[1] for rule in matching(kept[:size], row)), default)


def slow_mcar(rows, labels):
    steps = list(cover(rows, labels, ranked_rules(rows, labels, len(rows) * 0.03, 0.35, by_class=True), 1))
    kept, default = [step[0] for step in steps], majority(steps[-1][2] or labels)

    def predict(row):
        fired = matching(kept, row) or [rule for rule in kept if facts(row) & set(rule[0])]
        return fired[0][1] if fired else default

    return kept, predict


def slow_cmar(rows, labels):
    total, sizes = len(rows), Counter(labels)
    rules = [
        r
        for r in ranked_rules(rows, labels, total * 0.03, 0.5)
        if r[2] * total > r[3] * sizes[r[1]] and chi_squared(r[2], r[3], sizes[r[1]], total) > 3.8415
    ]
    rules = [r for n, r in enumerate(rules) if not any(set(higher[0]) <= set(r[0]) for higher in rules[:n])]
    kept = [step[0] for step in cover(rows, labels, rules, 4)]

    def predict(row):
        votes = Counter()
        for _, label, count, covered in matching(kept, row):
            most = chi_squared(min(covered, sizes[label]), covered, sizes[label], total)
            votes[label] += chi_squared(count, covered, sizes[label], total) ** 2 / most
        return max(votes, key=lambda label: round(votes[label], 9), default=majority(labels))

    return kept, predict


def slow_cpar_class(rows, labels, label):
    weights, rules = [1.0] * len(rows), set()

    def weigh(body):
        met = [n for n, row in enumerate(rows) if row >= set(body)]
        return [n for n in met if labels[n] == label], sum(weights[n] for n in met)

    def gain(body, item):
        (before, whole), (after, part) = weigh(body), weigh((*body, item))
        p, p_after = sum(weights[n] for n in before), sum(weights[n] for n in after)
        return p_after and p_after * (math.log2(p_after / part) - math.log2(p / whole))

    def grow(body):
        gains = {item: gain(body, item) for item in sorted(set().union(*rows))}
        chosen = [item for item in gains if gains[item] >= max(0.7, 0.99 * max(gains.values()))]
        for item in sorted(chosen, key=lambda item: -round(gains[item], 9)):
            grow((*body, item))
        if body and not chosen:
            positive = weigh(body)[0]
            rules.add((tuple(sorted(body)), label, len(positive), sum(row >= set(body) for row in rows)))
            for n in positive:
                weights[n] *= 2 / 3
        return chosen

    while sum(weights[n] for n in weigh(())[0]) > 0.05 * labels.count(label) and grow(()):
        pass
    return rules


def slow_cpar(rows, labels):
    def accuracy(rule):
        return (rule[2] + 1) / (rule[3] + len(set(labels)))

    found = [
        rule for label in sorted(set(labels)) for rule in slow_cpar_class([*map(facts, rows)], labels, label)
    ]
    kept = sorted(found, key=lambda rule: (-accuracy(rule), -rule[2], len(rule[0]), rule[0]))

    def predict(row):
        votes = {}
        for rule in matching(kept, row):
            votes.setdefault(rule[1], []).append(accuracy(rule))
        return max(votes, key=lambda label: round(np.mean(votes[label][:5]), 9), default=majority(labels))

    return kept, predict


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("method", CLASSIFIERS)
def test_rules_and_predictions_equal_the_slow_version(method, seed):
    rows, labels = table(seed)
    rules, predict = {"cba": slow_cba, "cmar": slow_cmar, "cpar": slow_cpar, "mcar": slow_mcar}[method](
        rows, labels
    )
    classifier = fit(rows, labels, method, min_support=0.03)
    assert classifier.rules == [
        (body, label, count, count / covered) for body, label, count, covered in rules
    ]
    unseen = [*table(99, 70)[0], {"a": "x"}, {"d": "y", "e": "new"}, {}]
    assert classifier.predict(unseen) == list(map(predict, unseen))


def test_cmar_lets_one_sharp_rule_beat_two_broad_ones():
    sizes, body = np.array([60, 40]), np.zeros(7, int)
    rules = np.array(
        [(body + 2, 1, 1, 10, 10), (body, 1, 0, 27, 30), (body + 1, 1, 0, 32, 40)], FoundRule.dtype
    )
    assert weighted_chi_squared(rules, sizes) == pytest.approx([16.6667, 9.0402, 2.7778], abs=1e-4)
    classifier = Classifier(
        "cmar", ["like", "dislike"], sizes, [Condition("tag", w) for w in "xyz"], rules, 0
    )
    assert classifier.predict([{"tag": ["x", "y", "z"]}, {"tag": ["x", "y"]}]) == ["dislike", "like"]


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_numbers_are_cut_into_ranges_and_unknown_values_meet_nothing(method):
    rows = [{"age": age, "id": None} for age in range(10, 70)]
    classifier = fit(rows, ["no" if 30 <= row["age"] < 50 else "yes" for row in rows], method)
    assert {rule.body for rule in classifier.rules} <= {("age<=29.5",), ("29.5<age<=49.5",), ("age>49.5",)}
    asked = [
        {"age": 29.5},
        {"age": 30},
        {"age": np.int64(40)},
        {"age": 99},
        {"age": math.nan},
        {"age": "old"},
    ]
    assert classifier.predict(asked) == ["yes", "no", "no", "yes", "yes", "yes"]


def test_plain_ranges_keep_a_number_that_matters_only_in_combination():
    rows = [{"age": age, "new": new} for age in (20, 25, 60, 65) for new in (True, False)] * 5
    labels = ["yes" if (row["age"] < 40) == row["new"] else "no" for row in rows]
    assert fit(rows, labels).rules == []
    assert fit(rows, labels, plain_ranges=4).predict(rows) == labels


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_with_nothing_to_learn_the_majority_is_predicted(method):
    assert fit([{}] * 3, ["a", "b", "b"], method).predict([{"x": 1}]) == ["b"]
    assert fit([{"x": "y"}], ["a"], method).predict([{"x": "y"}, {}]) == ["a", "a"]
    assert fit(*table(0), method).predict([]) == []


def test_the_candidate_limit_keeps_the_shortest_bodies():
    assert {len(rule.body) for rule in fit(*table(2, 300), "cba", max_candidates=12).rules} == {1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "0 rows"),
        (([{}], ["a"], "svm"), "svm"),
        (([{}] * 300, [*map(str, range(300))]), "300 different"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fit(*arguments)

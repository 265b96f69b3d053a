import random
from fractions import Fraction
from itertools import combinations

import fim
import pytest

from rulestream.mining.families import Families
from rulestream.mining.itemsets import frequent_itemsets

EXAMPLE = ["ABC", "ABC", "AB", "AB", "DE", "DE", "CDE"]


def random_case(seed):
    rng = random.Random(seed)
    themes = [rng.sample("ABCDEFG", rng.randint(2, 4)) for _ in range(3)]
    sessions = [
        {item for item in rng.choice(themes) if rng.random() < 0.8}
        | set(rng.sample("ABCDEFG", rng.randrange(2)))
        for _ in range(rng.randint(1, 25))
    ]
    return sessions, rng.randint(1, 3), rng.choice(["0", "0.5", "0.7", "1"])


def count(sessions, items):
    return sum(set(items) <= session for session in sessions)


def items_of(rule):
    return set(rule[0] + rule[1])


def every_rule(sessions, least, confidence):
    rules = [
        (body, tuple(item for item in items if item not in body), n, n / count(sessions, body))
        for size in range(2, 8)
        for items in combinations("ABCDEFG", size)
        if (n := count(sessions, items)) >= least
        for length in range(1, size)
        for body in combinations(items, length)
        if Fraction(n, count(sessions, body)) >= Fraction(confidence)
    ]
    return sorted(rules, key=lambda rule: (-rule[2], -rule[3], -len(items_of(rule)), rule))


def families_by_rewriting(sessions, rules, least):
    """The paper's own procedure, on sessions rewritten as the rules that they verify."""
    lines, families = [{rule for rule in rules if items_of(rule) <= session} for session in sessions], []
    while any(len(line) > 1 for line in lines):
        led, others = ([line for line in lines if (rules[0] in line) == side] for side in (True, False))
        family = [r for r in rules if least <= count(led, [r]) > count(others, [r])]
        families.append(family)
        lines, rules = [line - set(family) for line in lines], [r for r in rules if r not in family]
    return families + [[rule] for rule in rules]


@pytest.mark.parametrize("seed", range(80))
def test_families_equal_those_from_rewritten_sessions(seed):
    sessions, least, confidence = random_case(seed)
    expected = families_by_rewriting(sessions, every_rule(sessions, least, confidence), least)
    assert Families(sessions, least, float(confidence)).families == expected


@pytest.mark.parametrize("seed", range(40))
def test_offers_follow_derived_rules_and_else_relative_confidence(seed):
    sessions, least, confidence = random_case(seed)
    rules = every_rule(sessions, least, confidence)
    family = {
        rule: n for n, group in enumerate(families_by_rewriting(sessions, rules, least)) for rule in group
    }
    mined = Families(sessions, least, float(confidence))
    for seen in map(set, [*combinations("ABCDEFG", 2), "ABC", "CEG"]):
        verified = [rule for rule in rules if items_of(rule) <= seen]
        kin = {
            r: [items_of(v) for v in verified if family[v] == family[r]] for r in rules if r not in verified
        }
        chosen = [r for r in kin if any(items < items_of(r) for items in kin[r])] or sorted(
            (r for r in kin if kin[r]),
            key=lambda r: -max(count(sessions, v | items_of(r)) / count(sessions, v) for v in kin[r]),
        )
        assert mined.verified(seen) == verified
        assert [offer.item for offer in mined.recommend(seen)] == list(
            dict.fromkeys(item for rule in chosen for item in sorted(items_of(rule) - seen))
        )


@pytest.mark.parametrize("seed", range(5))
def test_itemsets_agree_with_pyfim(seed):
    rng = random.Random(seed)
    transactions = [sorted(rng.sample(range(25), rng.randrange(12))) for _ in range(300)]
    expected = {tuple(sorted(items)): n for items, n in fim.eclat([*transactions, []], supp=-4)}
    assert dict(frequent_itemsets(transactions, 4)) == expected


def test_the_worked_example_offers_an_item_that_heads_no_rule():
    mined = Families(EXAMPLE, 2, 1)
    named = [["".join(rule.body) + ">" + "".join(rule.head) for rule in family] for family in mined.families]
    assert named == [["A>B", "B>A", "AC>B", "BC>A"], ["D>E", "E>D"]]
    assert [len(mined.verified(session)) for session in EXAMPLE] == [4, 4, 2, 2, 2, 2, 2]
    assert [(offer.item, offer.rule.support) for offer in mined.recommend("AB")] == [("C", 2)]


def test_one_item_gets_the_heads_of_its_rules_by_confidence():
    offers = Families(EXAMPLE, 2).recommend("A")
    assert [(offer.item, offer.rule.confidence) for offer in offers] == [("B", 1), ("C", 0.5)]


def test_a_share_is_taken_as_written():
    sessions = ["AB"] * 7 + ["C"] * 93
    assert len(Families(sessions, 0.07).families) == 1
    assert Families(sessions, 0.071).families == Families([], 0.5).families == []


def test_too_many_rules_are_refused():
    with pytest.raises(ValueError, match="raise the minimum support"):
        Families([map(str, range(200))], 1)

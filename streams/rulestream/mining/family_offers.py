"""Two-step Apriori for the stream: the families of some sessions, as a table of what each itemset offers."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rulestream.mining.evidence import MAX_BODY
from rulestream.mining.families import Families, Items

LEAST_SUPPORT = 2
MIN_CONFIDENCE = 0.1  # the paper wants it low, so that most sessions verify some rule
# The minimum support is raised until the rules to consider fit a budget, which keeps the cost of mining small
# beside that of the sessions' clicks.
LEAST_BUDGET, MOST_BUDGET, SESSIONS_A_RULE = 300, 4000, 5
OFFERS_EACH = 6
RELATIVES = 16  # the best itemsets of a family, which one that has no derived rule takes its offers from


class FamilyOffer(NamedTuple):
    """A session that holds the body verifies its rules, and so is offered an item of their family."""

    body: Items
    item: str
    support: int  # sessions that hold the body and the item
    confidence: float
    derived: bool  # a rule of the family holds all of the body, and the item


def mine(sessions: list[list[str]], min_support: int) -> tuple[Families, int]:
    """Return the families at the first minimum support from here up that fits, and the one to try next."""
    min_support = max(min_support, LEAST_SUPPORT)
    budget = min(LEAST_BUDGET + len(sessions) // SESSIONS_A_RULE, MOST_BUDGET)
    while True:
        try:
            families = Families(sessions, min_support, MIN_CONFIDENCE, budget)
        except ValueError:
            min_support *= 2
        else:
            has_room = sum(map(len, families.families)) < budget // 8
            return families, min_support // 2 if has_room else min_support


def offers_of(families: Families, sessions: list[list[str]]) -> list[FamilyOffer]:
    """Return the offers of every itemset that has a rule.

    >>> sessions = [list(session) for session in ("ABC", "ABC", "AB", "AB", "DE", "DE", "CDE")]
    >>> offers_of(Families(sessions, 2, min_confidence=1), sessions)
    [FamilyOffer(body=('A', 'B'), item='C', support=2, confidence=0.5, derived=True)]
    """
    holders: dict[str, set[int]] = defaultdict(set)
    for number, session in enumerate(sessions):
        for item in session:
            holders[item].add(number)
    offers: list[FamilyOffer] = []
    for family in families.families:
        itemsets = list(dict.fromkeys(tuple(sorted(rule.body + rule.head)) for rule in family))
        relatives = list(dict.fromkeys(item for items in itemsets[:RELATIVES] for item in items))
        for body in itemsets:
            if len(body) <= MAX_BODY and len(body) < len(relatives):
                offers += islice(_offers(families, body, relatives, holders), OFFERS_EACH)
    return offers


def _offers(
    families: Families, body: Items, relatives: list[str], holders: dict[str, set[int]]
) -> Iterator[FamilyOffer]:
    """Offer the items of the derived rules or, if there are none, of the family's best."""
    derived = {item for items in families.derived_from(body) for item in items}.difference(body)
    holding = set.intersection(*sorted((holders[item] for item in body), key=len))
    supports = {item: len(holding & holders[item]) for item in derived or set(relatives).difference(body)}
    for item in sorted(supports, key=lambda item: (-supports[item], item)):
        if supports[item]:
            yield FamilyOffer(body, item, supports[item], supports[item] / len(holding), bool(derived))

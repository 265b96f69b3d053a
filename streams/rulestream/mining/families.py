"""Two-step Apriori (Lazcorreta, Botella and Fernández-Caballero 2008): rules, grouped into families.

A rule joins a leader's family when most of the sessions that verify it verify the leader too.
That depends only on the rule's items, so families are formed from itemsets and their counts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from typing import NamedTuple, TypeAlias

from rulestream.mining.itemsets import frequent_itemsets
from rulestream.mining.thresholds import min_count

Items: TypeAlias = tuple[str, ...]  # sorted


class Rule(NamedTuple):
    body: Items
    head: Items
    support: int  # sessions that hold both
    confidence: float


class Offer(NamedTuple):
    item: str
    rule: Rule  # the best rule that holds the item, in its body or its head


class Families:
    """The rule families of some sessions.

    `min_support` is a count of sessions if it is an int, and a share of them if it is a float.
    Mining raises ValueError as soon as there are more than `max_rules` rules to consider.

    >>> mined = Families(["ABC", "ABC", "AB", "AB", "DE", "DE", "CDE"], min_support=2, min_confidence=1)
    >>> [len(family) for family in mined.families]
    [4, 2]
    >>> mined.recommend("AB")
    [Offer(item='C', rule=Rule(body=('A', 'C'), head=('B',), support=2, confidence=1.0))]
    """

    def __init__(
        self,
        sessions: Iterable[Iterable[str]],
        min_support: int | float,
        min_confidence: float = 0.0,
        max_rules: int = 2_000_000,
    ) -> None:
        self._sessions = [set(session) for session in sessions]
        least = min_support if isinstance(min_support, int) else min_count(min_support, len(self._sessions))
        if least < 1 or not 0 <= min_confidence <= 1:
            raise ValueError("the minimum support must be above 0, and the minimum confidence from 0 to 1")
        self._counts = _count(self._sessions, least, max_rules)
        self._larger: dict[Items, list[Items]] = defaultdict(list)  # by one item
        self._rules: dict[Items, list[Rule]] = {}  # best first
        for items in self._counts:
            for part in combinations(items, len(items) - 1):
                self._larger[part].append(items)
            if rules := sorted(self._rules_of(items, min_confidence), key=_rank):
                self._rules[items] = rules
        self._family_of = self._partition()
        leading = {id(family): family for family in self._family_of.values()}.values()
        #: Each family's rules, its leader first.
        self.families = [sorted(self._all_rules(family), key=_rank) for family in leading]

    def verified(self, session: Iterable[str]) -> list[Rule]:
        """Return the rules whose body and head are both in the session, best first."""
        return sorted(self._all_rules(self._within(set(session))), key=_rank)

    def recommend(self, session: Iterable[str]) -> list[Offer]:
        """Return the items that the session's rules and their families add to it, best first."""
        seen = set(session)
        offers: dict[str, Offer] = {}
        for rule in self._with_body(*seen) if len(seen) == 1 else self._from_families(seen):
            for item in sorted({*rule.body, *rule.head} - seen):
                offers.setdefault(item, Offer(item, rule))
        return list(offers.values())

    def derived_from(self, items: Items) -> set[Items]:
        """Return the itemsets of this one's family that hold all of its items, itself among them."""
        family = self._family_of[items]
        return {other for other in self._supersets(items) if self._family_of.get(other) is family}

    def _rules_of(self, items: Items, min_confidence: float) -> Iterator[Rule]:
        count = self._counts[items]
        for size in range(1, len(items)):
            heads = reversed(list(combinations(items, len(items) - size)))  # complements come in reverse
            for body, head in zip(combinations(items, size), heads, strict=True):
                if (confidence := count / self._counts[body]) >= min_confidence:
                    yield Rule(body, head, count, confidence)

    def _all_rules(self, itemsets: Iterable[Items]) -> Iterator[Rule]:
        return chain.from_iterable(self._rules.get(items, ()) for items in itemsets)

    def _supersets(self, items: Items) -> Iterator[Items]:
        level = {items}
        while level:
            yield from level
            level = {larger for smaller in level for larger in self._larger.get(smaller, ())}

    def _partition(self) -> dict[Items, list[Items]]:
        family_of: dict[Items, list[Items]] = {}
        for leader in sorted(self._rules, key=lambda items: _rank(self._rules[items][0])):
            if leader in family_of:
                continue
            family: list[Items] = []
            parts = [set(part) for size in range(len(leader) + 1) for part in combinations(leader, size)]
            for union in self._supersets(leader):
                for part in parts:
                    items = tuple(item for item in union if item not in part)
                    free = items in self._rules and items not in family_of
                    if free and 2 * self._counts[union] > self._counts[items]:
                        family_of[items] = family
                        family.append(items)
        return family_of

    def _within(self, seen: set[str]) -> list[Items]:
        found: list[Items] = [()]
        for item in sorted(seen):
            found += [(*items, item) for items in found if (*items, item) in self._counts]
        return [items for items in found if items in self._rules]

    def _with_body(self, item: str) -> list[Rule]:
        return sorted(
            (rule for rule in self._all_rules(self._supersets((item,))) if rule.body == (item,)), key=_rank
        )

    def _from_families(self, seen: set[str]) -> list[Rule]:
        derived, relative = set(), dict[Items, float]()
        verified = self._within(seen)
        for items in verified:
            derived |= self.derived_from(items)
        if derived := derived.difference(verified):
            return sorted(self._all_rules(derived), key=_rank)
        for items in verified:
            if others := [other for other in self._family_of[items] if not seen.issuperset(other)]:
                holding = [session for session in self._sessions if session.issuperset(items)]
                for other in others:
                    share = sum(session.issuperset(other) for session in holding) / len(holding)
                    relative[other] = max(share, relative.get(other, 0))
        return sorted(
            self._all_rules(relative),
            key=lambda rule: (-relative[tuple(sorted(rule.body + rule.head))], _rank(rule)),
        )


def _rank(rule: Rule) -> tuple[int, float, int, Items, Items]:
    return -rule.support, -rule.confidence, -len(rule.body) - len(rule.head), rule.body, rule.head


def _count(sessions: list[set[str]], least: int, max_rules: int) -> dict[Items, int]:
    names = sorted(name for name, count in Counter(chain.from_iterable(sessions)).items() if count >= least)
    numbers = {name: n for n, name in enumerate(names)}
    coded = [sorted([numbers[name] for name in session if name in numbers]) for session in sessions]
    counts, rules = {}, 0
    for itemset, count in frequent_itemsets(coded, least):
        counts[tuple(map(names.__getitem__, itemset))] = count
        if (rules := rules + 2 ** len(itemset) - 2) > max_rules:
            raise ValueError(
                f"there are more than {max_rules:,} rules to consider; raise the minimum support"
            )
    return counts

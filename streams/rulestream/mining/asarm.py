"""ASARM (Lin, Alvarez and Ruiz 2002): rules for one head, the minimum support adapted to their number.

>>> found = Transactions(["abct", "abt", "abt", "act", "bc", "ct", "a"]).mine("t", 0.75, rules=(2, 4))
>>> [rule.body for rule in found.rules], found.min_count
([('a',), ('a', 'b'), ('b',), ('c',)], 3)
>>> round(found.score({"a", "b"}), 3)
1.207
"""

import math
from collections.abc import Collection, Iterable
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np

from rulestream.compiled import Array, tight
from rulestream.mining.rule_search import Limits, Problem, search

MIN_CONFIDENCE, MIN_RULES, MAX_RULES, MAX_LENGTH = 0.9, 10, 100, 8
MOST_RULES = 1_000_000
WORK_PER_MS = 1_000_000
MAX_WORDS = 1 << 27  # a gibibyte of bitsets


class Rule(NamedTuple):
    body: tuple[str, ...]
    head: str
    hits: int  # transactions that hold body and head
    support: float
    confidence: float


class Mined(NamedTuple):
    rules: list[Rule]  # by count, then confidence, then shorter body, then the body's items
    enough: bool  # whether they are at least as many as the range asks for
    complete: bool  # False if the budget ran out, so that better rules may exist

    @property
    def min_count(self) -> int:
        """The adapted minimum support, in transactions."""
        return self.rules[-1].hits if self.rules else 0

    def score(self, items: Collection[str]) -> float:
        """Sum support times confidence over the rules whose bodies are among these items."""
        fired = (rule for rule in self.rules if all(item in items for item in rule.body))
        return sum(rule.support * rule.confidence for rule in fired)

    def recommends(self, items: Collection[str], base: float = 0.0, slope: float = 0.0) -> bool:
        """Whether the score is above a threshold that grows with the number of rules."""
        return self.score(items) > base + slope * len(self.rules)


def work_in(budget_ms: float) -> int:
    """A budget is spent in units of work, not of time, so that the same input gives the same rules."""
    return int(min(budget_ms * WORK_PER_MS, 2**62))


def exact_ratio(share: float) -> tuple[int, int]:
    """Read 0.9 as nine tenths, so that a rule exactly at a threshold passes it."""
    return Fraction(share).limit_denominator(10**7).as_integer_ratio()


@tight
def _set_bits(bits: Array, items: Array, owners: Array, row_of: Array, bit_of: Array) -> None:
    for n in range(len(items)):
        if row_of[items[n]] >= 0:
            bit = bit_of[owners[n]]
            bits[row_of[items[n]], bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)


class Transactions:
    """Sets of items, indexed once to be mined for any number of heads."""

    def __init__(self, transactions: Iterable[Iterable[str]]) -> None:
        sets = [tuple(set(transaction)) for transaction in transactions]
        self.size = len(sets)
        self.names = sorted(set(chain.from_iterable(sets)))
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self._items = np.fromiter(map(self.numbers.__getitem__, chain.from_iterable(sets)), np.int32)
        self._owners = np.repeat(np.arange(self.size), np.fromiter(map(len, sets), np.int64))

    def mine(
        self,
        head: str,
        min_confidence: float = MIN_CONFIDENCE,
        rules: tuple[int, int] = (MIN_RULES, MAX_RULES),
        max_length: int = MAX_LENGTH,
        budget_ms: float = math.inf,
    ) -> Mined:
        """Return the best supported rules that are confident enough. The length counts the head."""
        if not 0 <= min_confidence <= 1:
            raise ValueError(f"the minimum confidence must be from 0 to 1, not {min_confidence}")
        if not 0 <= rules[0] <= rules[1] or not 1 <= rules[1] <= MOST_RULES:
            raise ValueError(f"the range of rules must rise and end from 1 to {MOST_RULES:,}, not {rules}")
        if max_length < 2:
            raise ValueError(f"a rule holds a body and a head, so its length cannot be {max_length}")
        if head not in self.numbers:
            return Mined([], rules[0] == 0, True)
        work = work_in(budget_ms)
        found, complete = self._best(
            head, Limits(exact_ratio(min_confidence), rules[1], max_length - 1, work)
        )
        return Mined(found, len(found) >= rules[0], complete)

    def _best(self, head: str, limits: Limits) -> tuple[list[Rule], bool]:
        """Search the head's commonest companions, and more of them until the rest cannot matter."""
        target = self.numbers[head]
        has_head = np.zeros(self.size, bool)
        has_head[self._owners[self._items == target]] = True
        with_head = has_head[self._owners]
        longest = int(np.bincount(self._owners[with_head]).max())
        limits = limits._replace(max_body=min(limits.max_body, longest))
        joint = np.bincount(self._items[with_head], minlength=len(self.names))
        joint[target] = 0
        ranked, taken = np.argsort(-joint, kind="stable"), min(256, int(np.count_nonzero(joint)))
        while True:
            items = np.sort(ranked[:taken])
            problem = self._problem(items, np.argsort(-joint[items], kind="stable"), target, has_head)
            heap, work = search(problem, limits)
            needed = int(np.count_nonzero(joint >= max(1, -heap[0, 0])))
            limits = limits._replace(work=limits.work - work)
            more = min(needed, 4 * taken, MAX_WORDS // len(problem.head))
            if limits.work < 0 or more <= taken:
                return self._rules(heap, items, head), bool(limits.work >= 0 and needed <= taken)
            taken = more

    def _problem(self, items: Array, order: Array, target: int, has_head: Array) -> Problem:
        row_of = np.full(len(self.names), -1)
        row_of[items], row_of[target] = np.arange(len(items)), len(items)
        bit_of = np.where(has_head, has_head.cumsum(), has_head.sum() + (~has_head).cumsum()) - 1
        bits = np.zeros((len(items) + 1, (self.size + 63) // 64), np.uint64)
        _set_bits(bits, self._items, self._owners, row_of, bit_of)
        return Problem(bits, bits[-1], ~np.zeros_like(bits[-1]), order)

    def _rules(self, heap: Array, items: Array, head: str) -> list[Rule]:
        names = [self.names[item] for item in items.tolist()]
        return [
            Rule(tuple(names[n] for n in body[:length]), head, -minus, -minus / self.size, -minus / covered)
            for minus, covered, length, *body in sorted(heap[heap[:, 0] < 0].tolist())
        ]

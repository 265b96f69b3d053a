"""ASARM (Lin, Alvarez and Ruiz 2002): rules for one head, the minimum support adapted to their number.

>>> found = Transactions(["abct", "abt", "abt", "act", "bc", "ct", "a"]).mine("t", 0.75, rules=(2, 4))
>>> [rule.body for rule in found.rules], found.min_count
([('a',), ('a', 'b'), ('b',), ('c',)], 3)
>>> round(found.score({"a", "b"}), 3)
1.207
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, chain, count, repeat
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import tight, u8
from rulestream.arrays.typed import (
    Bits,
    Ints,
    SmallInts,
)
from rulestream.mining.rule_search import BODY, COVERED, LENGTH, MINUS_COUNT, Limits, Problem, search

MIN_CONFIDENCE, MIN_RULES, MAX_RULES, MAX_LENGTH = 0.9, 10, 100, 8
MOST_RULES, LONGEST = 1_000_000, 100
WORK_PER_MS = 1_000_000
DENSE = 4  # items in the lists for each word of all bitsets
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


class Lists(NamedTuple):
    """Transaction `n` holds `items[starts[n] : starts[n + 1]]`."""

    items: SmallInts
    starts: Ints


@tight
def _survey(lists: Lists, holders: Ints, bit_of: Ints, joint: Ints) -> None:
    """Give each transaction a bit, those with the head first, and count each item in those."""
    given = 0
    for owner in holders:
        if bit_of[owner] < 0:
            bit_of[owner] = given
            given += 1
            for n in range(lists.starts[owner], lists.starts[owner + 1]):
                joint[u8(lists.items[u8(n)])] += 1
    for owner in range(len(bit_of)):
        if bit_of[owner] < 0:
            bit_of[owner] = given
            given += 1


@tight
def _set_bits(bits: Bits, lists: Lists, row_of: Ints, bit_of: Ints) -> None:
    for owner in range(len(bit_of)):
        word, bit = u8(bit_of[owner]) >> u8(6), u8(1) << (u8(bit_of[owner]) & u8(63))
        for n in range(lists.starts[owner], lists.starts[owner + 1]):
            bits[u8(row_of[u8(lists.items[u8(n)])]), word] |= bit


def _ranked(joint: Ints) -> Ints:
    companions = np.flatnonzero(joint)
    return companions[np.argsort(-joint[companions])]


class Index:
    """Transactions as arrays, in which an item is its place in the sorted `names`."""

    def __init__(self, names: list[str], lists: Lists) -> None:
        self.names, self._lists, self.size = names, lists, len(lists.starts) - 1
        self._words = (self.size + 63) // 64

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
        if not 2 <= max_length <= LONGEST:
            raise ValueError(f"a rule's length, head included, must be from 2 to {LONGEST}, not {max_length}")
        target = bisect_left(self.names, head)
        if self.names[target : target + 1] != [head]:
            return Mined([], rules[0] == 0, True)
        limits = Limits(exact_ratio(min_confidence), rules[1], max_length - 1, work_in(budget_ms))
        dense = len(self.names) * self._words <= len(self._lists.items) // DENSE
        found, complete = (self._among_all if dense else self._among_companions)(target, limits)
        return Mined(found, len(found) >= rules[0], complete)

    @cached_property
    def _all_bits(self) -> Bits:
        return self._bits(np.arange(len(self.names)), np.arange(self.size), len(self.names) + 1)

    def _among_all(self, target: int, limits: Limits) -> tuple[list[Rule], bool]:
        """Where bitsets are smaller than the lists, one set of them serves every head."""
        bits, items = self._all_bits, np.arange(len(self.names))
        joint = np.bitwise_count(bits[:-1] & bits[target]).sum(axis=1, dtype=np.int64)
        joint[target] = 0
        heap, work = search(Problem(bits, bits[target], bits[-1], _ranked(joint)), limits)
        return self._rules(heap, items, self.names[target]), work <= limits.work

    def _among_companions(self, target: int, limits: Limits) -> tuple[list[Rule], bool]:
        """Search the head's commonest companions, and more of them until the rest cannot matter."""
        bit_of, joint = np.full(self.size, -1), np.zeros(len(self.names), np.int64)
        holders = (
            np.searchsorted(self._lists.starts, np.flatnonzero(self._lists.items == target), "right") - 1
        )
        _survey(self._lists, holders, bit_of, joint)
        joint[target] = 0
        ranked = _ranked(joint)
        taken = min(128, len(ranked))
        while True:
            items = np.sort(ranked[:taken])
            problem = self._problem(items, np.searchsorted(items, ranked[:taken]), target, bit_of)
            heap, work = search(problem, limits)
            needed = int(np.count_nonzero(joint >= max(1, -heap[0, MINUS_COUNT])))
            limits = limits._replace(work=limits.work - work)
            more = min(needed, 8 * taken, MAX_WORDS // self._words)
            if limits.work < 0 or more <= taken:
                return self._rules(heap, items, self.names[target]), limits.work >= 0 and needed <= taken
            taken = more

    def _problem(self, items: Ints, order: Ints, target: int, bit_of: Ints) -> Problem:
        """After the items' bitsets come the head's, and one that takes all other items."""
        row_of = np.full(len(self.names), len(items) + 1)
        row_of[items], row_of[target] = np.arange(len(items)), len(items)
        bits = self._bits(row_of, bit_of, len(items) + 2)
        return Problem(bits, bits[-2], bits[-1], order)

    def _bits(self, row_of: Ints, bit_of: Ints, rows: int) -> Bits:
        """The last row is left with every bit set."""
        bits = np.zeros((rows, self._words), np.uint64)
        _set_bits(bits, self._lists, row_of, bit_of)
        bits[-1] = ~np.uint64(0)
        return bits

    def _rules(self, heap: Ints, items: Ints, head: str) -> list[Rule]:
        heap = heap[heap[:, MINUS_COUNT] < 0]
        heap = heap[np.lexsort(heap.T[::-1])]
        names, hits = np.array([self.names[item] for item in items.tolist()], object), -heap[:, MINUS_COUNT]
        padded = zip(names[heap[:, BODY:]].tolist(), heap[:, LENGTH].tolist(), strict=True)
        bodies = [tuple(body[:length]) for body, length in padded]
        figures = (hits, hits / self.size, hits / heap[:, COVERED])
        return list(map(Rule, bodies, repeat(head), *(column.tolist() for column in figures)))


class Transactions(Index):
    """Sets of items, indexed once to be mined for any number of heads."""

    def __init__(self, transactions: Iterable[Collection[str]]) -> None:
        given = list(transactions)
        met: defaultdict[str, int] = defaultdict(count().__next__)
        items = np.fromiter(map(met.__getitem__, chain.from_iterable(given)), np.int32)
        names, numbers = sorted(met), np.empty(len(met), np.int32)
        numbers[[met[name] for name in names]] = np.arange(len(names))
        starts = np.fromiter(accumulate(map(len, given), initial=0), np.int64, len(given) + 1)
        super().__init__(names, Lists(numbers.take(items), starts))

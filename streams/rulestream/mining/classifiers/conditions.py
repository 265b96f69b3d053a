"""From rows of attributes to conditions, such as `genre=Comedy`, and the rows that meet each."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import msgspec
import numpy as np

from rulestream.compiled import Array
from rulestream.mining.classifiers.discretise import entropy_cuts, even_cuts

# A value is a number, a word, a list of words, or None for "unknown".
Attributes: TypeAlias = Mapping[str, Any]


class Condition(msgspec.Struct, frozen=True, array_like=True):
    """An attribute holds `word` or, if there is no word, a number above `low` and up to `high`."""

    attribute: str
    word: str | None = None
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if self.word is not None:
            return f"{self.attribute}={self.word}"
        if self.high == math.inf:
            return f"{self.attribute}>{self.low:.15g}"
        return ("" if self.low == -math.inf else f"{self.low:.15g}<") + f"{self.attribute}<={self.high:.15g}"


def word_of(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def bitset(chosen: Array) -> Array:
    """Pack one truth value a row into 64-bit words."""
    packed = np.zeros(-(-len(chosen) // 64) * 8, np.uint8)
    packed[: -(-len(chosen) // 8)] = np.packbits(chosen, bitorder="little")
    return packed.view(np.uint64)


class Columns:
    """Rows turned on their side: which of them hold each word, and each attribute's numbers."""

    def __init__(self, rows: Sequence[Attributes], attributes: Iterable[str] | None = None) -> None:
        self.size = len(rows)
        self._words: dict[str, dict[str, list[int]]] = {}
        self._numbers: dict[str, Array] = {}
        if attributes is None:
            attributes = dict.fromkeys(name for row in rows for name in row)
        for name in attributes:
            self._add(name, [row.get(name) for row in rows])

    def _add(self, name: str, values: list[Any]) -> None:
        words = self._words[name] = defaultdict(list)
        if set(map(type, values)) <= {int, float, type(None)}:
            self._numbers[name] = np.array(values, np.float64)
            return
        numbers = self._numbers[name] = np.full(self.size, np.nan)
        for row, value in enumerate(values):
            if type(value) is str:
                words[value].append(row)
            elif isinstance(value, list | tuple | set | frozenset):
                for word in set(map(word_of, value)):
                    words[word].append(row)
            elif isinstance(value, int | float | np.number) and not isinstance(value, bool):
                numbers[row] = value
            elif value is not None:
                words[word_of(value)].append(row)

    def conditions(self, labels: Array, min_count: int, plain_ranges: int) -> list[Condition]:
        """List the words that enough rows hold, and the ranges of each numeric attribute."""
        found = []
        for name, words in self._words.items():
            found += [Condition(name, word) for word in sorted(words) if len(words[word]) >= min_count]
            known = np.isfinite(self._numbers[name])
            if len(numbers := self._numbers[name][known]) < min_count:
                continue
            cuts = entropy_cuts(numbers, labels[known])
            if not cuts and plain_ranges > 1:
                cuts = even_cuts(numbers, plain_ranges)
            if cuts:
                found += [Condition(name, None, *ends) for ends in pairwise([-math.inf, *cuts, math.inf])]
        return found

    def bitsets(self, conditions: Sequence[Condition]) -> Array:
        """Return, for each condition, the rows that meet it."""
        bits = np.empty((len(conditions), -(-self.size // 64)), np.uint64)
        for n, condition in enumerate(conditions):
            if condition.word is None:
                numbers = self._numbers[condition.attribute]
                met = (condition.low < numbers) & (numbers <= condition.high)
            else:
                met = np.zeros(self.size, np.bool_)
                met[self._words[condition.attribute].get(condition.word, [])] = True
            bits[n] = bitset(met)
        return bits

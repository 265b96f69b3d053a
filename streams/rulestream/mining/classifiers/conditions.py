"""From rows of attributes to conditions, such as `genre=Comedy`, and the rows that meet each."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, TypeAlias

import msgspec
import numpy as np

from rulestream.arrays.compiled import Array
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


def reading(value: Any) -> float | Collection[str]:
    """Return a value as a number, or as its distinct words."""
    if type(value) is str:
        return (value,)
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return float(value)
    several = value if isinstance(value, list | tuple | set | frozenset) else (value,)
    return {str(v).lower() if isinstance(v, bool | np.bool_) else str(v) for v in several if v is not None}


def bitset(chosen: Array) -> Array:
    """Pack one truth value a row into 64-bit words."""
    packed = np.zeros(-(-len(chosen) // 64) * 8, np.uint8)
    packed[: -(-len(chosen) // 8)] = np.packbits(chosen, bitorder="little")
    return packed.view(np.uint64)


class Columns:
    """Training rows turned on their side: which of them hold each word, and each attribute's numbers."""

    def __init__(self, rows: Sequence[Attributes]) -> None:
        self.size = len(rows)
        self._words: dict[str, dict[str, list[int]]] = {}
        self._numbers: dict[str, Array] = {}
        for name in dict.fromkeys(chain.from_iterable(rows)):
            self._add(name, [row.get(name) for row in rows])

    def _add(self, name: str, values: list[Any]) -> None:
        words = self._words[name] = defaultdict(list)
        if set(map(type, values)) <= {int, float, type(None)}:
            self._numbers[name] = np.array(values, np.float64)
            return
        numbers = self._numbers[name] = np.full(self.size, np.nan)
        for row, value in enumerate(values):
            if type(value) is str:  # the usual case, kept quick
                words[value].append(row)
            elif isinstance(read := reading(value), float):
                numbers[row] = read
            else:
                for word in read:
                    words[word].append(row)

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
                met[self._words[condition.attribute][condition.word]] = True
            bits[n] = bitset(met)
        return bits


class Matcher:
    """Finds the conditions that a new row meets."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self._size = len(conditions)
        self._words: dict[str, dict[str, int]] = {c.attribute: {} for c in conditions}
        self._ranges: dict[str, list[tuple[float, float, int]]] = {name: [] for name in self._words}
        for n, condition in enumerate(conditions):
            if condition.word is None:
                self._ranges[condition.attribute].append((condition.low, condition.high, n))
            else:
                self._words[condition.attribute][condition.word] = n

    def met(self, row: Attributes) -> tuple[int, ...]:
        met = []
        for name, words in self._words.items():
            if name not in row:
                continue
            if isinstance(read := reading(row[name]), float):
                met += [n for low, high, n in self._ranges[name] if low < read <= high]
            else:
                met += [words[word] for word in read if word in words]
        return tuple(sorted(met))

    def bitsets(self, met: Collection[tuple[int, ...]]) -> Array:
        """Turn the conditions that each row meets into the rows that meet each condition."""
        bits = np.zeros((self._size, -(-len(met) // 64)), np.uint64)
        rows = np.repeat(np.arange(len(met), dtype=np.uint64), np.fromiter(map(len, met), np.int64))
        conditions = np.fromiter(chain.from_iterable(met), np.int64, len(rows))
        np.bitwise_or.at(bits, (conditions, rows // 64), np.uint64(1) << rows % 64)
        return bits

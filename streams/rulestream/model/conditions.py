"""A `where` as an array of tests, which kernels try on one item's cells at a time.

So a filter needs no index, costs nothing to keep up to date, and costs a list the same in any catalogue.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import direct, inline
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.typed import F8, I4, I8, U1, ArrayOf, Element, Keys
from rulestream.events.where import date_in, is_reference, negates_others
from rulestream.model.attributes import Cell, name_hash, number_in, text_of

# Given "item" or "user" and a name, it returns that attribute's values for the item in hand or the visitor.
LookUp: TypeAlias = Callable[[str, str], list[str | float]]

ONE_OF, BETWEEN, BETWEEN_DATES = range(3)
MILLISECONDS_FROM = 1e11  # an attribute this large, when compared with a date, is not in seconds


class Condition(Element):
    """A test of one attribute. The `words` elements after it hold only a word each, in rising order."""

    name: I8
    word: I8
    least: F8
    most: F8
    words: I4
    test: U1
    negated: U1
    or_next: U1  # it is enough that this one or the next holds


Where: TypeAlias = ArrayOf[Condition]


def where_of(packed: bytes) -> Where:
    return Condition.read(bytearray(packed))


ANYTHING = where_of(b"")


def pack_where(where: Mapping[str, Any], look_up: LookUp) -> bytes:
    """Turn a `where` that has been checked into packed Conditions."""
    return b"".join(_clauses(where, look_up))


def _clauses(where: Mapping[str, Any], look_up: LookUp) -> Iterator[bytes]:
    for name, wanted in where.items():
        if negates_others(name, wanted):  # not all of them hold, so one of them fails
            for number, (inner, condition) in enumerate(wanted.items(), 1):
                yield _pack(inner, condition, look_up, negated=True, or_next=number < len(wanted))
        else:
            yield _pack(name, wanted, look_up, negated=False, or_next=False)


def _pack(name: str, wanted: Any, look_up: LookUp, negated: bool, or_next: bool) -> bytes:
    pack = Condition.packer.pack
    if is_reference(wanted):
        wanted = look_up(*next(iter(wanted.items())))
    if not isinstance(wanted, dict):
        values = wanted if isinstance(wanted, list) else [wanted]
        words = sorted({hash(text_of(value)) for value in values if value is not None})
        head = pack(name_hash(name), 0, 0, 0, len(words), ONE_OF, negated, or_next)
        return head + b"".join([pack(0, word, 0, 0, 0, 0, 0, 0) for word in words])
    if "not" in wanted:
        return _pack(name, wanted["not"], look_up, not negated, or_next)
    least = _bound(wanted.get("min", -math.inf), look_up, end_of_day=False)
    most = _bound(wanted.get("max", math.inf), look_up, end_of_day=True)
    of_dates = any(isinstance(bound, str) and date_in(bound) is not None for bound in wanted.values())
    return pack(name_hash(name), 0, least, most, 0, BETWEEN_DATES if of_dates else BETWEEN, negated, or_next)


def _bound(bound: Any, look_up: LookUp, end_of_day: bool) -> float:
    if is_reference(bound):
        bound = next(iter(look_up(*next(iter(bound.items())))), math.nan)
    seconds = date_in(bound, end_of_day) if isinstance(bound, str) else None
    return number_in(bound) if seconds is None else seconds


@inline
def _fits(where: Where, at: int, cell: Cell) -> bool:
    condition = where[at]
    if condition.test == ONE_OF:
        low, high = at + 1, at + 1 + condition.words
        while high - low > 1:
            middle = (low + high) // 2
            if where[middle].word <= cell.word:
                low = middle
            else:
                high = middle
        return low < high and where[low].word == cell.word
    number = cell.number
    if condition.test == BETWEEN_DATES and number >= MILLISECONDS_FROM:
        number /= 1000
    return condition.least <= number <= condition.most


@inline
def meets(listed: Rows, listing: int, where: Where) -> bool:
    """Say whether the item at this slot of the catalogue passes. At -1 is one with no attributes."""
    start = listed.headers[listing].start if listing >= 0 else 0
    end = start + listed.headers[listing].size if listing >= 0 else 0
    at, holds = 0, False
    while at < len(where):
        condition, found = where[at], False
        for n in range(start, end):
            if listed.cells[n].name == condition.name and _fits(where, at, listed.cells[n]):
                found = True
                break
        holds |= found != (condition.negated > 0)
        if not condition.or_next:
            if not holds:
                return False
            holds = False
        at += 1 + condition.words
    return True


@direct
def _try_all(listed: Rows, keys: Keys, where: Where, passed: npt.NDArray[np.bool_]) -> None:
    for n in range(len(keys)):
        passed[n] = meets(listed, find(listed, keys[n]), where)


def meeting(listed: Rows, keys: Keys, where: Where) -> npt.NDArray[np.bool_]:
    """Say of each item whether it passes."""
    passed = np.empty(len(keys), bool)
    _try_all(listed, np.array(keys, "u8"), where, passed)
    return passed

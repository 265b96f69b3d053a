"""A filter on items as kernels try it: on one item's attributes at a time.

So a filter needs no index, costs nothing to keep up to date, and costs a list the same in any catalogue.
"""

from typing import NamedTuple, TypeAlias

from rulestream.arrays.compiled import inline
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.select import place_among
from rulestream.arrays.typed import F8, I4, I8, U1, ArrayOf, Element, Keys

ONE_OF, BETWEEN, BETWEEN_DATES = range(3)
MILLISECONDS_FROM = 1e11  # an attribute this large, when compared with a date, is not in seconds


class Cell(Element):
    """One value of one attribute. An item's cells are its row in the catalogue."""

    name: I8
    word: I8  # the value as text, since 42, 42.0 and "42" should match
    number: F8  # Unix seconds for a date, and NaN for what is neither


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


class Sieve(NamedTuple):
    """A request's `where` and `candidates`."""

    listed: Rows  # the catalogue
    where: Where
    among: Keys  # sorted
    only_among: bool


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


@inline
def is_among(keys: Keys, key: int) -> bool:
    at = place_among(keys, key)
    return at < len(keys) and keys[at] == key


@inline
def passes(sieve: Sieve, key: int) -> bool:
    if sieve.only_among and not is_among(sieve.among, key):
        return False
    return not len(sieve.where) or meets(sieve.listed, find(sieve.listed, key), sieve.where)

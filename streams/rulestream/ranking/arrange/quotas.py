"""What a list has room for: one variant of a product, and with `max_per` so many entries of a value."""

from typing import NamedTuple

from rulestream.arrays.compiled import i8, inline, u8
from rulestream.arrays.rows import find
from rulestream.arrays.typed import I8, U8, ArrayOf, Element
from rulestream.ranking.filters import Barred
from rulestream.ranking.queries import Queries, Query
from rulestream.ranking.view import View

COUNTERS, MOST_PROBES = 1 << 15, 64
HAS_ROOM, PRODUCT_TAKEN, QUOTA_FULL = range(3)


class Counter(Element):
    key: U8  # a product, or an attribute's name and value
    mark: I8  # it counts for the list with this mark, and is otherwise free
    count: I8


class Taken(NamedTuple):
    """What is in one list so far."""

    barred: Barred
    counters: ArrayOf[Counter]


@inline
def _counter(taken: Taken, key: int) -> Counter:
    """Return a key's counter. One that is still zero stays free for other keys."""
    mark = taken.barred.mark[0]
    at = i8(u8(key) >> u8(32))
    for _ in range(MOST_PROBES):
        at = (at + 1) & (COUNTERS - 1)
        counter = taken.counters[at]
        if counter.mark != mark or counter.count == 0 or counter.key == u8(key):
            break
    if counter.mark != mark or counter.key != u8(key):
        counter.key = key
        counter.mark = mark
        counter.count = 0
    return counter


@inline
def _product(view: View, listing: int, key: int) -> int:
    return (view.listed.headers[listing].product or u8(key)) if listing >= 0 else u8(key)


@inline
def take_product(view: View, taken: Taken, key: int) -> None:
    _counter(taken, _product(view, find(view.listed, key), key)).count = 1


@inline
def _use_quotas(view: View, queries: Queries, query: Query, taken: Taken, listing: int, amount: int) -> bool:
    """Add `amount` to the count of each of an item's values, and say whether one was full before."""
    full = False
    for at in range(query.where_end, query.quotas_end if listing >= 0 else 0):
        quota, row = queries.conditions[at], view.listed.headers[listing]
        for n in range(row.start, row.start + row.size):
            cell = view.listed.cells[n]
            if cell.name == quota.name:
                counter = _counter(taken, u8(cell.name ^ (cell.word >> 1)))
                full |= counter.count >= quota.most
                counter.count += amount
    return full


@inline
def room_for(view: View, queries: Queries, query: Query, taken: Taken, key: int) -> int:
    """Return HAS_ROOM, or what stands in the item's way."""
    listing = find(view.listed, key)
    if view.variants and _counter(taken, _product(view, listing, key)).count:
        return PRODUCT_TAKEN
    return QUOTA_FULL if _use_quotas(view, queries, query, taken, listing, 0) else HAS_ROOM


@inline
def take(view: View, queries: Queries, query: Query, taken: Taken, key: int) -> None:
    if view.variants:
        take_product(view, taken, key)
    if query.where_end < query.quotas_end:
        _use_quotas(view, queries, query, taken, find(view.listed, key), 1)

"""Frequent itemsets, found depth first by handing each item the places where it occurs."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from rulestream.arrays.compiled import inline, kernel
from rulestream.arrays.typed import (
    Ints,
    SmallInts,
)

Itemset: TypeAlias = tuple[int, ...]  # rising

END = -1


def frequent_itemsets(transactions: list[list[int]], min_count: int) -> Iterator[tuple[Itemset, int]]:
    """Yield each itemset that enough transactions hold, and how many do.

    A transaction lists distinct numbers from 0 up, in rising order.

    >>> sorted(frequent_itemsets([[0, 1], [0, 1, 2], [1]], 2))
    [((0,), 2), ((0, 1), 2), ((1,), 3)]
    """
    items = np.array([item for transaction in transactions for item in (END, *transaction)] + [END], np.int32)
    counts = np.zeros(items.max() + 1, np.int64)
    waiting: list[tuple[Itemset, Ints]] = [((), np.flatnonzero(items[:-1] == END))]
    while waiting:
        itemset, places = waiting.pop()
        later, ends, delivered = _extend(items, places, min_count, counts)
        start = 0
        for item, end in zip(later.tolist(), ends.tolist(), strict=True):
            yield (*itemset, item), end - start
            waiting.append(((*itemset, item), delivered[start:end]))
            start = end


@kernel
def _extend(items: SmallInts, places: Ints, min_count: int, counts: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the items that follow these places often enough, where each one's places end, and those."""
    seen, distinct = np.empty(len(counts), np.int64), 0
    for place in places:
        at = place + 1
        while items[at] != END:
            if counts[items[at]] == 0:
                seen[distinct] = items[at]
                distinct += 1
            counts[items[at]] += 1
            at += 1
    later, ends, kept, total = np.empty(distinct, np.int64), np.empty(distinct, np.int64), 0, 0
    for item in seen[:distinct]:
        count, counts[item] = counts[item], END
        if count >= min_count:
            counts[item] = total  # from here on, where the item's next place goes
            total += count
            later[kept], ends[kept] = item, total
            kept += 1
    delivered = np.empty(total, np.int64)
    _deliver(items, places, counts, delivered)
    for item in seen[:distinct]:
        counts[item] = 0
    return later[:kept], ends[:kept], delivered


@inline
def _deliver(items: SmallInts, places: Ints, cursors: Ints, delivered: Ints) -> None:
    for place in places:
        at = place + 1
        while items[at] != END:
            if cursors[items[at]] != END:
                delivered[cursors[items[at]]] = at
                cursors[items[at]] += 1
            at += 1

"""The live hit rate: how often a visitor's next click or like was in the list they last got."""

import numpy as np

from rulestream.arrays.compiled import Array, tight, u8
from rulestream.ranking.lists import Lists

WATCHED, DEPTH = 1 << 16, 10  # visitors at a time, and entries of each one's list

SHOWN = np.dtype([("visitor", "u8"), ("items", "u4", (DEPTH,)), ("sources", "u1", (DEPTH,))], align=True)


def nothing_shown() -> Array:
    return np.zeros(WATCHED, SHOWN)


def forget_shown(shown: Array, visitor: int) -> None:
    if int(shown["visitor"][visitor >> 48]) == visitor:
        shown[visitor >> 48] = 0


@tight
def count_hits(asked: Array, lists: Lists, shown: Array, hits: Array) -> int:
    """Add to each source's hits, remember the new lists, and return how many old ones were tested."""
    tested = 0
    for number in range(len(asked)):
        query = asked[number]
        if query.target or not query.visitor:
            continue
        last = shown[query.visitor >> u8(48)]
        start, judged = (
            lists.ends[number - 1] if number else 0,
            query.chosen and last.visitor == query.visitor,
        )
        tested += 1 if judged else 0
        for n in range(DEPTH):
            if judged and last.items[n] == np.uint32(query.chosen):
                hits[last.sources[n]] += 1
            last.items[n] = 0
            if start + n < lists.ends[number]:
                last.items[n], last.sources[n] = (
                    lists.entries[start + n].item,
                    lists.entries[start + n].source,
                )
        last.visitor = query.visitor
    return tested

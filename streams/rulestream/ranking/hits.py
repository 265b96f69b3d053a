"""The live hit rate: how often a visitor's next click or like was in the list they last got."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import direct, u8
from rulestream.arrays.typed import U8, ArrayOf, Bytes, Element, Ints
from rulestream.ranking.explain import Reason
from rulestream.ranking.lists import Lists
from rulestream.ranking.queries import ABSENT, Query

DEPTH = 10  # entries of each visitor's list
SHIFT = 48  # what is left of a visitor's key says where their list is kept


class Shown(Element):
    visitor: U8
    items: Annotated[npt.NDArray[np.uint32], "u4", DEPTH]  # the low half of each key
    sources: Annotated[Bytes, "u1", DEPTH]


class HitRate:
    def __init__(self, reasons: Sequence[str]) -> None:
        self._reasons = reasons
        self._shown = Shown.zeros(1 << (64 - SHIFT))

    def count(
        self, asked: ArrayOf[Query], lists: Lists, reasons: ArrayOf[Reason], tally: Counter[tuple[str, str]]
    ) -> None:
        hits = np.zeros(len(self._reasons), "i8")
        if tested := _count_hits(asked, lists, reasons, self._shown, hits):
            tally["predictions", ""] += tested
            for reason, count in zip(self._reasons, hits.tolist(), strict=True):
                if count:
                    tally["hits", reason] += count

    def forget(self, visitor: int) -> None:
        if int(self._shown["visitor"][visitor >> SHIFT]) == visitor:
            self._shown[visitor >> SHIFT] = 0


@direct
def _count_hits(
    asked: ArrayOf[Query], lists: Lists, reasons: ArrayOf[Reason], shown: ArrayOf[Shown], hits: Ints
) -> int:
    """Add to each source's hits, remember the new lists, and return how many old ones were tested."""
    tested = 0
    for number in range(len(asked)):
        query, span = asked[number], lists.spans[number]
        if query.example != ABSENT or not query.visitor:
            continue
        last = shown[query.visitor >> u8(SHIFT)]
        judged = query.chosen != 0 and last.visitor == query.visitor
        tested += judged
        for n in range(DEPTH):
            if judged and last.items[n] == np.uint32(query.chosen):
                hits[last.sources[n]] += 1
            last.items[n] = 0
            if n < span.size:
                last.items[n] = lists.picks[span.start + n].item
                last.sources[n] = reasons[span.start + n].source
        last.visitor = query.visitor
    return tested

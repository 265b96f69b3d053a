"""Two-step Apriori over the recently closed sessions.

A session that closes is offered the items of the families that were last mined. Between minings, and during
a session, each pair of its items leads a family of its own: the rules that hold that pair and more. That is
counted from the window when a session touches it, so it is never out of date.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, direct, inline
from rulestream.arrays.rows import find
from rulestream.arrays.select import offer
from rulestream.arrays.typed import ArrayOf
from rulestream.formats import Record
from rulestream.mining.evidence import MAX_BODY, Evidence
from rulestream.mining.rules.support import SMOOTHING
from rulestream.mining.window import Tally, Window, count_together
from rulestream.model.families import OfferTable
from rulestream.model.model import Model
from rulestream.ranking.queries import ON_CLOSE, ON_RATING, Queries
from rulestream.ranking.sources.mined_families import COUNTED, mining_job, offer_mined
from rulestream.ranking.sources.source import Source, strength
from rulestream.settings import Settings

MIN_COUNT = 2
HEADS, MOST_OFFERED = 16, 48  # for one family, and for one query
MOST_MINED = 16  # further offers on a close
LIVE_ITEMS, CLOSED_ITEMS = 4, 32  # the latest of a session, which form the pairs
BASKETS_PER_MS = 20_000
YOUNG = 100  # changes of the window. It is mined each time they grow by a quarter, and later threefold.

# The best supported items of the family that `rarer` and `other` lead. All are slots of the window.
FAMILY = np.dtype(
    [
        ("counts", "f8", (HEADS,)),  # the fraction only breaks ties
        ("heads", "i8", (HEADS,)),
        ("changes", "i8"),  # of the window, when this was counted
        ("rarer", "i4"),
        ("other", "i4"),
        ("support", "i4"),
        ("size", "i4"),
    ]
)


class Scratch(NamedTuple):
    """Working space. Arrays without a comment are by item slot."""

    tally: Tally
    written: Array  # where an item's evidence lies, if it does
    seen: Array  # the session's distinct items, latest first
    families: Array  # FAMILY: those counted lately, so that a popular one is counted once a batch


def _empty_scratch(slots: int) -> Scratch:
    tally = Tally(np.zeros(slots, "i4"), np.zeros(slots + 1, "u4"))
    return Scratch(tally, np.zeros(slots, "i8"), np.zeros(CLOSED_ITEMS, "i8"), np.zeros(1024, FAMILY))


class FamilySource(Source):
    name = "families"
    reasons = ("families", "apriori")
    features = (strength("families"),)

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._recent = model.recent
        self._mined = model.families
        self._scratch = _empty_scratch(0)
        self._mined_at = 0
        self._turnover = 2 * settings.recent_sessions  # in a full window, a session comes and another goes

    def job(self) -> Callable[[], list[Record]] | None:
        then, changes = self._mined_at, self._recent.changes
        if changes - then <= min(then / 4 if then < YOUNG else 2 * then, self._turnover):
            return None
        self._mined_at = changes
        return mining_job(self._recent.window, self._mined.next_support)

    def idle(self, queries: Queries) -> bool:
        return not (len(queries.clicks) and self._recent.changes)

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        window = self._recent.window
        if len(self._scratch.written) < len(window.items.headers):
            self._scratch = _empty_scratch(len(window.items.headers))
        found = Evidence.zeros(len(queries.asked) * (MOST_OFFERED + MOST_MINED))
        budget = int(budget_ms * BASKETS_PER_MS)
        size, misses = _gather(
            window, self._recent.changes, self._mined.table, queries, budget, self._scratch, found
        )
        self.misses += misses
        return found[:size]


@inline
def _family(window: Window, changes: int, rarer: int, other: int, scratch: Scratch) -> Row:
    family, tally = scratch.families[(rarer * 31 + other * 7919) % len(scratch.families)], scratch.tally
    if family.changes != changes or family.rarer != rarer or family.other != other:
        counted = count_together(window, rarer, other, tally)
        family.changes, family.rarer, family.other = changes, rarer, other
        family.support, size = tally.counts[rarer], 0
        for slot in tally.slots[:counted]:
            count, tally.counts[slot] = tally.counts[slot], 0
            if count >= MIN_COUNT and slot != rarer and slot != other:
                value = count + (np.int64(window.items.headers[slot].key) & 0xFFFFF) / 0x100000
                size = offer(family.counts, family.heads, size, HEADS, value, slot)
        family.size = size
    return family


@inline
def _offer_family(
    window: Window, family: Row, weight: float, scratch: Scratch, found: ArrayOf[Evidence], size: int
) -> int:
    """Add a family to one query's evidence. An item keeps its best supported rule as its reason."""
    headers = window.items.headers
    for n in range(family.size):
        slot, count = family.heads[n], int(family.counts[n])
        at = scratch.written[slot]
        if at >= size or found[at].item != headers[slot].key:
            if size == len(found):
                continue
            at = scratch.written[slot] = size
            size += 1
            found[at].item, found[at].strength, found[at].support = headers[slot].key, 0, 0
        entry = found[at]
        entry.strength += (1 - entry.strength) * weight * count / (family.support + SMOOTHING)
        if count > entry.support:
            entry.support, entry.confidence = count, count / family.support
            for position in range(MAX_BODY):
                entry.body[position] = 0
            entry.body[int(family.other != family.rarer)] = headers[family.other].key
            entry.body[0] = headers[family.rarer].key
    return size


@inline
def _latest(window: Window, clicks: Array, most: int, seen: Array) -> int:
    """List the latest distinct items that the window knows."""
    size = 0
    for n in range(len(clicks) - 1, max(len(clicks) - 4 * most, 0) - 1, -1):
        slot = find(window.items, clicks[n].item)
        for earlier in seen[:size]:
            slot = -1 if earlier == slot else slot
        if slot >= 0 and size < most:
            seen[size] = slot
            size += 1
    return size


@inline
def _for_session(
    window: Window,
    changes: int,
    known: int,
    newer: int,
    budget: int,
    scratch: Scratch,
    found: ArrayOf[Evidence],
) -> tuple[int, bool]:
    """Offer the family of each pair with one of the `newer` latest items, within the budget."""
    size, missed, headers = 0, False, window.items.headers
    for second in range(min(1, known - 1), known):  # a lone item is paired with itself
        for first in range(max(min(second, newer), 1)):
            rarer, other = scratch.seen[second], scratch.seen[first]
            if headers[other].size < headers[rarer].size:
                rarer, other = other, rarer
            if headers[rarer].size > budget:
                missed = True
            elif headers[rarer].size >= MIN_COUNT:
                budget -= headers[rarer].size
                family = _family(window, changes, rarer, other, scratch)
                size = _offer_family(window, family, 1 / max(first + second, 1), scratch, found, size)
    return size, missed


@direct
def _gather(
    window: Window,
    changes: int,
    mined: OfferTable,
    queries: Queries,
    budget: int,
    scratch: Scratch,
    found: ArrayOf[Evidence],
) -> tuple[int, int]:
    written = misses = 0
    for number in range(len(queries.asked)):
        query = queries.asked[number]
        start = query.clicks if query.clicks < query.clicks_end else query.history
        closed = query.occasion == ON_CLOSE
        clicks = queries.clicks[start : query.clicks_end]
        known = _latest(window, clicks, CLOSED_ITEMS if closed else LIVE_ITEMS, scratch.seen)
        if known and query.occasion != ON_RATING:
            own = found[written : written + MOST_OFFERED]
            size, missed = _for_session(window, changes, known, known if closed else 1, budget, scratch, own)
            for n in range(size):
                own[n].reason = COUNTED
                own[n].claim = 0
            own = found[written : written + MOST_OFFERED + MOST_MINED]
            if closed:
                size = offer_mined(mined, clicks[-2 * CLOSED_ITEMS :], own, size)
            for n in range(size):
                own[n].query = number
            written, misses = written + size, misses + missed
    return written, misses

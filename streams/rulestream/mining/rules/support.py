"""Incremental support counts: a row for each item, with a cell for each head seen beside it.

The counts depend only on the order of the observations. In particular they do not depend on the
order of a row's cells, which `mine` changes whenever the clock says so.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, inline, tight, u8
from rulestream.arrays.rows import Rows, find, fits, header_type, insert, prefetch_row, resize, room_for
from rulestream.mining.rules.observations import UNIT

MAX_RULES = 128  # the best heads of a row, which the model gets
FADE_EVERY, RECENT_SUPPORT = 32, 128  # `recent` loses a quarter each time the body gains so much support
TICK = 4096  # seconds
TREND_SPANS = (1.0, 16.0, 256.0)  # trend is kept at these multiples of its half-life
BURST_SECONDS = (200.0, 2000.0)  # and at these half-lives, for items that live for hours

ITEM = header_type(
    ("sessions", "u4"),
    ("repeats", "u4"),  # sessions that came back to it
    ("likes", "u4"),
    ("dislikes", "u4"),
    ("trend", "f4", (len(TREND_SPANS),)),  # decayed to the time `latest`
    ("burst", "f4", (len(BURST_SECONDS),)),  # likewise
    ("latest", "u4"),
    ("born", "u4"),
    ("changes", "u4"),  # observations since it was mined
    ("since", "f8"),  # when the first of those came
    ("touched", "i8"),  # the number of its last observation
)

RULE = np.dtype(
    [
        ("head", "u8"),
        ("together", "u4"),  # sessions with both, near each other
        ("follows", "u4"),  # those of them in which the head came later
        ("liked", "u4"),  # users who like both
        ("forward", "u4"),  # the head's weight over its distance, where it came later
        ("backward", "u4"),  # and where it came earlier
        ("recent", "u2"),  # its strength in about the last RECENT_SUPPORT sessions of the body, over 8
        ("latest", "u2"),  # when it was last seen, in TICKs; it wraps round after eight years
    ]
)


class Limits(NamedTuple):
    items: int
    heads: int
    support: int
    half_life: float  # seconds


@inline
def support_of(item: Row) -> int:
    return int(item.sessions) + int(item.likes)


@inline
def strength(rule: Row) -> int:
    return 2 * int(rule.forward) + int(rule.backward) + UNIT * (int(rule.together) + int(rule.liked))


@inline
def ticks_since(rule: Row, time: int) -> int:
    return ((int(time) // TICK - int(rule.latest) + 0x8000) & 0xFFFF) - 0x8000


@inline
def _plus(count: int, amount: int) -> int:
    return min(max(int(count) + amount, 0), 0xFFFFFFFF)


@inline
def _faded_sum(old: float, new: float, ahead: float) -> float:
    """Add two weights, of which the new one is `ahead` half-lives later. The earlier of them fades."""
    fade = 2.0 ** -abs(ahead)
    return float(max(0.0, old * fade + new if ahead > 0 else old + new * fade))


@inline
def _add_own(item: Row, seen: Row, half_life: float) -> None:
    if item.born == 0:
        item.born = seen.time
    item.sessions, item.repeats = (
        _plus(item.sessions, seen.together),
        _plus(item.repeats, seen.follows),
    )
    item.likes, item.dislikes = _plus(item.likes, seen.liked), _plus(item.dislikes, seen.disliked)
    if seen.forward:
        ahead, weight = float(seen.time) - float(item.latest), seen.forward / UNIT
        for n in range(len(TREND_SPANS)):
            item.trend[n] = _faded_sum(item.trend[n], weight, ahead / half_life / TREND_SPANS[n])
        for n in range(len(BURST_SECONDS)):
            item.burst[n] = _faded_sum(item.burst[n], weight, ahead / BURST_SECONDS[n])
        item.latest = max(item.latest, seen.time)


@tight
def _halve(rows: Rows, item: Row) -> None:
    """Let habits fade with evidence rather than with the calendar."""
    item.sessions, item.repeats = item.sessions // 2, item.repeats // 2
    item.likes, item.dislikes = item.likes // 2, item.dislikes // 2
    kept = 0
    for n in range(item.size):
        rule = rows.cells[item.start + n]
        rule.together, rule.follows, rule.liked = rule.together // 2, rule.follows // 2, rule.liked // 2
        rule.forward, rule.backward = rule.forward // 2, rule.backward // 2
        if rule.together or rule.liked:
            rows.cells[item.start + kept] = rule
            kept += 1
    item.size = kept


@inline
def _weakest(cells: Array, item: Row) -> int:
    """Recent strength weighs about as much as the average over the row's whole life."""
    weakest, least = item.start, 1 << 62
    for n in range(item.start, item.start + item.size):
        recent = 8 * int(cells[n].recent) * (support_of(item) + 4 * RECENT_SUPPORT)
        worth = recent + strength(cells[n]) * RECENT_SUPPORT
        if worth < least or (worth == least and cells[n].head < cells[weakest].head):
            weakest, least = n, worth
    return weakest


@inline
def _add_pair(rows: Rows, slot: int, seen: Row, most: int) -> None:
    item, cells = rows.headers[slot], rows.cells
    at, end = item.start, item.start + item.size
    while at < end and cells[u8(at)].head != seen.head:
        at += 1
    if at == end:
        if seen.together <= 0 and seen.liked <= 0:
            return  # it amends a rule that has been pushed out
        start = 0
        if item.size < most:
            resize(rows, slot, item.size + 1)
            at = item.start + item.size - 1
        else:
            at = _weakest(cells, item)
            start = cells[at].recent // 2  # or newcomers could only ever replace each other
        rule = cells[at]
        rule.head, rule.latest, rule.recent = seen.head, seen.time // TICK, start
        rule.together = rule.follows = rule.liked = rule.forward = rule.backward = 0
    rule = cells[at]
    rule.together, rule.follows = _plus(rule.together, seen.together), _plus(rule.follows, seen.follows)
    rule.forward, rule.backward = _plus(rule.forward, seen.forward), _plus(rule.backward, seen.backward)
    rule.liked, rule.recent = (
        _plus(rule.liked, seen.liked),
        min(_plus(rule.recent, strength(seen) // 8), 0xFFFF),
    )
    rule.latest += max(0, ticks_since(rule, seen.time))
    if rule.together == 0 and rule.liked == 0:
        item.size -= 1
        cells[at] = cells[item.start + item.size]


@tight
def add(
    rows: Rows, observed: Array, number: int, now: float, limits: Limits, woken: Array
) -> tuple[int, int]:
    """Add observations, numbered from `number`, until they end or there is no room.

    Returns how many were added, and how many slots in `woken` are rows with their first change.
    """
    waking = 0
    for n in range(len(observed)):
        seen = observed[n]
        for depth in range(3):
            prefetch_row(rows, observed[min(n + 12 - 4 * depth, len(observed) - 1)].item, depth)
        slot = find(rows, seen.item)
        if slot < 0:
            if rows.tally[0].rows >= limits.items or not fits(rows, 1, 1):
                return n, waking
            slot = insert(rows, seen.item)
        item = rows.headers[slot]
        if not fits(rows, 0, room_for(item.size + 1)):
            return n, waking
        if seen.head:
            _add_pair(rows, slot, seen, limits.heads)
        else:
            if support_of(item) >= limits.support:
                _halve(rows, item)
            _add_own(item, seen, limits.half_life)
            if seen.together + seen.liked > 0 and support_of(item) % FADE_EVERY == 0:
                for at in range(item.start, item.start + item.size):
                    rows.cells[at].recent = rows.cells[at].recent * 3 // 4
        if item.changes == 0:
            item.since, woken[waking] = now, slot
            waking += 1
        item.changes += 1
        item.touched = number + n
    return len(observed), waking


@tight
def mine(rows: Rows, slots: Array, spare: Array) -> None:
    """Put each row's rules in order, best first. They seldom move far, so they are sorted by insertion."""
    cells = rows.cells
    for slot in slots:
        item = rows.headers[slot]
        item.changes = 0
        for n in range(item.start + 1, item.start + item.size):
            worth, head, at = strength(cells[n]), cells[n].head, n
            while at > item.start and (strength(cells[at - 1]), cells[at - 1].head) < (worth, head):
                at -= 1
            if at < n:
                spare[0] = cells[n]
                for moved in range(n, at, -1):
                    cells[moved] = cells[moved - 1]
                cells[at] = spare[0]

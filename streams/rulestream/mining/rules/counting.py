"""Adding observations to the support counts, and putting a row's rules in order.

The counts depend only on the order of the observations. In particular they do not depend on the
order of a row's cells, which `mine` changes whenever the clock says so.
"""

from typing import NamedTuple

from rulestream.arrays.compiled import Array, i8, inline, inner, tight, u8
from rulestream.arrays.rows import Rows, find, fits, insert, prefetch_row, resize, room_for
from rulestream.arrays.typed import ArrayOf, Ints
from rulestream.mining.rules import reserve
from rulestream.mining.rules.observations import UNIT, Observation
from rulestream.mining.rules.support import (
    BURST_SECONDS,
    RECENT_SUPPORT,
    TICK,
    TREND_SPANS,
    ItemRow,
    Rule,
    current_strength,
    strength,
    support_of,
    support_since,
    ticks_since,
)

FADE_EVERY = 32  # `recent` loses a quarter each time the body gains so much support
FAINT = UNIT // 5  # a pair that is further apart adds to its rule, but pushes no other out of a full row
FEW_ORDERS = 20  # added to a body's orders, so that its first basket does not push out all else


class RowLimits(NamedTuple):
    items: int
    heads: int
    support: int
    half_life: float  # seconds


@inline
def _plus(count: int, amount: int) -> int:
    return min(max(i8(count) + i8(amount), 0), 0xFFFFFFFF)


@inline
def _meet(item: ItemRow, visitor: int) -> None:
    """Each byte of `visitor` names a bit. Whoever sets no new one has, most likely, been here before."""
    is_new = False
    for shift in range(0, 32, 8):
        bit = (i8(visitor) >> shift) & 0xFF
        is_new |= (item.met_by[bit // 8] >> (bit % 8)) & 1 == 0
        item.met_by[bit // 8] |= 1 << (bit % 8)
    if is_new and item.visitors < 0xFF:
        item.visitors += 1


@inline
def _faded_sum(old: float, new: float, ahead: float) -> float:
    """Add two weights, of which the new one is `ahead` half-lives later. The earlier of them fades."""
    fade = 2.0 ** -abs(ahead)
    return float(max(0.0, old * fade + new if ahead > 0 else old + new * fade))


@inline
def _add_own(item: ItemRow, seen: Observation, half_life: float) -> None:
    if item.born == 0:
        item.born = seen.time
    if seen.visitor:
        _meet(item, seen.visitor)
    item.sessions = _plus(item.sessions, seen.sessions)
    item.repeats = _plus(item.repeats, seen.repeats)
    item.likes = _plus(item.likes, seen.likes)
    item.dislikes = _plus(item.dislikes, seen.dislikes)
    if seen.sales:
        item.orders = _plus(item.orders, seen.orders)
        item.first_in_order = _plus(item.first_in_order, seen.first_in_order)
        item.buyers = _plus(item.buyers, seen.sales * (seen.purchase == 1))
        item.rebuyers = _plus(item.rebuyers, seen.sales * (seen.purchase == 2))
        item.rebuys = _plus(item.rebuys, seen.sales * (seen.purchase >= 2))
    if seen.trend:
        ahead = float(seen.time) - float(item.latest)
        weight = seen.trend / UNIT
        for n in range(len(TREND_SPANS)):
            item.trend[n] = _faded_sum(item.trend[n], weight, ahead / half_life / TREND_SPANS[n])
        for n in range(len(BURST_SECONDS)):
            item.burst[n] = _faded_sum(item.burst[n], weight, ahead / BURST_SECONDS[n])
        item.latest = max(item.latest, seen.time)


@inner
def _halve(rows: Rows, item: ItemRow) -> None:
    """Let habits fade with evidence rather than with the calendar."""
    halved_support = i8(item.sessions // 2 + item.likes // 2)
    kept = 0
    for n in range(item.size):
        rule = rows.cells[item.start + n]
        rule.seen_at = halved_support - support_since(item, rule) // 2
        rule.together //= 2
        rule.follows //= 2
        rule.liked //= 2
        rule.orders //= 2
        rule.forward //= 2
        rule.backward //= 2
        if rule.together or rule.liked:
            rows.cells[item.start + kept] = rule
            kept += 1
    item.size = kept
    item.sessions //= 2
    item.repeats //= 2
    item.likes //= 2
    item.dislikes //= 2
    item.orders //= 2
    item.first_in_order //= 2


@inline
def _weakest(cells: Array, item: ItemRow) -> int:
    """Recent strength weighs about as much as the average over the row's whole life.

    Purchases are weighed against the body's purchases, or the many rules from views would push them out.
    """
    support = i8(support_of(item))
    per_recent = 8 * (support + 4 * RECENT_SUPPORT)
    per_order = 2 * UNIT * RECENT_SUPPORT * support // (i8(item.orders) + FEW_ORDERS)
    weakest = item.start
    least = 1 << 62
    for n in range(item.start, item.start + item.size):
        rule = cells[u8(n)]
        worth = i8(rule.recent) * per_recent + i8(strength(rule)) * RECENT_SUPPORT
        worth += i8(rule.orders) * per_order
        if worth < least or (worth == least and rule.head < cells[weakest].head):
            weakest = n
            least = worth
    return weakest


@inline
def _admit(rows: Rows, reserves: Rows, slot: int, seen: Observation, most: int) -> int:
    """Give a new head a cell, and return where it is."""
    item = rows.headers[slot]
    kept = find(reserves, item.key)
    recent = 0
    if item.size < most:
        resize(rows, slot, item.size + 1)
        at = item.start + item.size - 1
    else:
        at = _weakest(rows.cells, item)
        recent = rows.cells[at].recent // 2  # or newcomers could only ever replace each other
        if kept >= 0:
            reserve.set_aside(reserves, kept, rows.cells[at])
    rule = rows.cells[at]
    rule.head = seen.head
    rule.latest = seen.time // TICK
    rule.recent = recent
    rule.together = rule.follows = rule.liked = rule.orders = rule.forward = rule.backward = 0
    if kept >= 0:
        reserve.bring_back(reserves, kept, rule)
    return at


@inline
def _lacks_reserve(reserves: Rows, item: ItemRow, seen: Observation, most: int) -> bool:
    """Only baskets call for one. They alone give a rule the same weight in both directions."""
    in_basket = seen.forward == seen.backward and seen.forward > 0
    is_due = in_basket and item.size >= most and item.sessions >= reserve.FROM_SESSIONS
    return bool(is_due and find(reserves, item.key) < 0)


@inline
def _add_rule(rows: Rows, reserves: Rows, slot: int, seen: Observation, most: int) -> bool:
    """Say whether the row has changed."""
    item = rows.headers[slot]
    at = item.start
    end = item.start + item.size
    while at < end and rows.cells[u8(at)].head != seen.head:
        at += 1
    if at == end:
        if seen.sessions <= 0 and seen.likes <= 0 and seen.orders <= 0:
            return False  # it amends a rule that has been pushed out
        if item.size >= most and seen.forward + seen.backward < FAINT and seen.orders <= 0:
            return False
        at = _admit(rows, reserves, slot, seen, most)
    rule = rows.cells[at]
    rule.orders = min(_plus(rule.orders, seen.orders), 0xFFFF)
    rule.together = max(_plus(rule.together, seen.sessions), i8(rule.orders))
    rule.follows = _plus(rule.follows, seen.follows)
    rule.liked = _plus(rule.liked, seen.likes)
    rule.forward = _plus(rule.forward, seen.forward)
    rule.backward = _plus(rule.backward, seen.backward)
    gained = 2 * int(seen.forward) + int(seen.backward) + UNIT * (int(seen.sessions) + int(seen.likes))
    rule.recent = min(_plus(rule.recent, gained // 8), 0xFFFF)
    rule.latest += max(0, ticks_since(rule, seen.time))
    rule.seen_at = support_of(item)
    if rule.together == 0 and rule.liked == 0:
        item.size -= 1
        rows.cells[at] = rows.cells[item.start + item.size]
    return True


@tight
def add(
    rows: Rows,
    reserves: Rows,
    observed: ArrayOf[Observation],
    number: int,
    now: float,
    limits: RowLimits,
    woken: Ints,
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
        if _lacks_reserve(reserves, item, seen, limits.heads):
            if not fits(reserves, 1, room_for(reserve.CELLS)):
                return n, waking
            kept = insert(reserves, item.key)
            resize(reserves, kept, reserve.CELLS)
            reserve.clear(reserves, kept)
        if seen.head:
            # An empty row may be new, and must be stored like any other.
            if not _add_rule(rows, reserves, slot, seen, limits.heads) and item.size:
                continue
        else:
            if support_of(item) >= limits.support:
                _halve(rows, item)
                kept = find(reserves, item.key)
                if kept >= 0:
                    reserve.clear(reserves, kept)
            _add_own(item, seen, limits.half_life)
            if seen.sessions + seen.likes > 0 and support_of(item) % FADE_EVERY == 0:
                for at in range(item.start, item.start + item.size):
                    rows.cells[at].recent = rows.cells[at].recent * 3 // 4
        if item.changes == 0:
            item.since = now
            woken[waking] = slot
            waking += 1
        item.changes += 1
        item.touched = number + n
    return len(observed), waking


@inline
def _rank(item: ItemRow, rule: Rule) -> tuple[float, int]:
    return current_strength(item, rule), rule.head


@inline
def _place_for(cells: Array, item: ItemRow, rank: tuple[float, int], last: int) -> int:
    """Return the first of the sorted cells that ranks lower. The one at `last` does."""
    first = item.start
    while first < last:
        middle = (first + last) // 2
        if _rank(item, cells[middle]) < rank:
            last = middle
        else:
            first = middle + 1
    return first


@tight
def mine(rows: Rows, slots: Ints, spare: Array) -> None:
    """Put each row's rules in order, best first. They seldom move far, so they are sorted by insertion."""
    cells = rows.cells
    for slot in slots:
        item = rows.headers[slot]
        item.changes = 0
        if not item.size:
            continue
        lowest = _rank(item, cells[item.start])
        for n in range(item.start + 1, item.start + item.size):
            rank = _rank(item, cells[n])
            if rank <= lowest:
                lowest = rank
                continue
            at = _place_for(cells, item, rank, n - 1)
            spare[0] = cells[n]
            for moved in range(n, at, -1):
                cells[moved] = cells[moved - 1]
            cells[at] = spare[0]

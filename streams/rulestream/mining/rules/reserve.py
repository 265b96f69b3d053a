"""A busy item's memory of the counts of rules that were pushed out of its row.

One large basket brings more new heads than a row has room for, so each would push out the one before, and
a strong rule that starts late would never get a foothold. With this it comes back with its count.
"""

from rulestream.arrays.compiled import i8, inline, u8
from rulestream.arrays.rows import Rows
from rulestream.mining.rules.observations import BASKET_DISTANCE, UNIT
from rulestream.mining.rules.support import Rule

SETS, WAYS = 256, 8  # a head belongs to one set, in which the latest to be pushed out comes first
CELLS = SETS * WAYS
FROM_SESSIONS = 12  # a row with fewer has little to lose

# A cell is 32 bits: a part of the head's key, whether every session was an order, and the sessions.
KEY_BITS, ALL_ORDERS, SESSIONS = 0xFFFFFE00, 0x100, 0xFF


@inline
def _set_of(reserves: Rows, slot: int, head: int) -> int:
    return reserves.headers[slot].start + i8(u8(head) >> u8(56)) % SETS * WAYS


@inline
def _part_of(head: int) -> int:
    return i8(u8(head) >> u8(24)) & KEY_BITS


@inline
def set_aside(reserves: Rows, slot: int, rule: Rule) -> None:
    """It takes the place of the smallest count in the older half of its set."""
    if not rule.together:
        return
    cells, first = reserves.cells, _set_of(reserves, slot, rule.head)
    loser = first + WAYS - 1
    for at in range(first + WAYS - 2, first + WAYS // 2 - 1, -1):
        if cells[at] & SESSIONS < cells[loser] & SESSIONS:
            loser = at
    for at in range(loser, first, -1):
        cells[at] = cells[at - 1]
    all_orders = ALL_ORDERS if rule.orders == rule.together else 0
    cells[first] = _part_of(rule.head) | all_orders | min(i8(rule.together), SESSIONS)


@inline
def bring_back(reserves: Rows, slot: int, rule: Rule) -> None:
    """Give a rule that has no counts yet what was set aside for its head. Its weights are a basket's."""
    cells, first = reserves.cells, _set_of(reserves, slot, rule.head)
    for at in range(first, first + WAYS):
        cell = i8(cells[at])
        if cell & KEY_BITS == _part_of(rule.head):
            rule.together = cell & SESSIONS
            rule.orders = rule.together if cell & ALL_ORDERS else 0
            rule.forward = rule.backward = (rule.together + 2 * rule.orders) * (UNIT // BASKET_DISTANCE)
            for later in range(at, first + WAYS - 1):
                cells[later] = cells[later + 1]
            cells[first + WAYS - 1] = 0
            return


@inline
def clear(reserves: Rows, slot: int) -> None:
    start = reserves.headers[slot].start
    for at in range(start, start + CELLS):
        reserves.cells[at] = 0

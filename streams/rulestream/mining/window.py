"""A changing set of baskets, indexed by item, so that any pair's family can be counted on demand."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulestream.arrays import rows
from rulestream.arrays.compiled import inline, inner, tight
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import (
    I4,
    U8,
    Element,
    Ints,
    Keys,
    SmallInts,
)


class Membership(Element):
    """A basket's row links to its items' rows, and each of those links back."""

    other: I4  # the slot of the row at the far end
    place: I4  # the cell in it
    hint: U8  # one bit is set for each item of the basket


class Window(NamedTuple):
    baskets: Rows
    items: Rows


class Tally(NamedTuple):
    counts: SmallInts  # by item slot; the reader sets them back to zero
    slots: npt.NDArray[np.uint32]  # the items with a count


def empty_window() -> Window:
    return Window(
        rows.empty_rows(rows.header_type(), Membership.dtype),
        rows.empty_rows(rows.header_type(), Membership.dtype),
    )


def withdraw(window: Window, keys: Keys) -> None:
    """Take out the baskets with these keys, and the items that only they held."""
    slots = rows.slots_of(window.baskets, keys)
    if len(slots := slots[slots >= 0]):
        emptied = np.empty(window.baskets.headers["size"][slots].sum(), np.uint64)
        rows.remove(window.items, emptied[: _unlink(window, slots, emptied)])
        rows.remove(window.baskets, keys)


def admit(window: Window, keys: Keys, bounds: Ints, items: Keys) -> Window:
    """Add new baskets. The distinct items of the nth lie between bounds n and n + 1."""
    window, done = window._replace(baskets=rows.reserve(window.baskets, len(keys), len(items))), 0
    while True:
        done, cells = _link(window, keys, bounds, items, done)
        if done == len(keys):
            return window
        window = window._replace(
            items=rows.reserve(window.items, int(bounds[done + 1] - bounds[done]), cells)
        )


@inline
def _bit(slot: int) -> np.uint64:
    return np.uint64(1) << np.uint64(slot & 63)


@tight
def _unlink(window: Window, slots: Ints, emptied: Keys) -> int:
    baskets, items, gone = window.baskets, window.items, 0
    for slot in slots:
        for at in range(
            baskets.headers[slot].start, baskets.headers[slot].start + baskets.headers[slot].size
        ):
            item, place = items.headers[baskets.cells[at].other], baskets.cells[at].place
            item.size -= 1
            moved = items.cells[item.start + place] = items.cells[item.start + item.size]
            baskets.cells[baskets.headers[moved.other].start + moved.place].place = place
            if item.size == 0:
                emptied[gone] = item.key
                gone += 1
    return gone


@inline
def _cells_needed(index: Rows, items: Keys) -> int:
    cells = 0
    for key in items:
        slot = rows.find(index, key)
        if slot < 0 or index.headers[slot].size == index.headers[slot].room:
            cells += rows.room_for(index.headers[slot].size + 1 if slot >= 0 else 1)
    return cells


@tight
def _link(window: Window, keys: Keys, bounds: Ints, items: Keys, first: int) -> tuple[int, int]:
    """Return the number of the first basket that does not fit, and the cells that it needs."""
    baskets, index = window.baskets, window.items
    for n in range(first, len(keys)):
        held = items[bounds[n] : bounds[n + 1]]
        cells = _cells_needed(index, held)
        if not rows.fits(index, len(held), cells):
            return n, cells
        basket, hint = rows.insert(baskets, keys[n]), np.uint64(0)
        rows.resize(baskets, basket, len(held))
        links = baskets.cells[baskets.headers[basket].start :]
        for place in range(len(held)):
            slot = links[place].other = rows.insert(index, held[place])
            links[place].place = index.headers[slot].size
            rows.resize(index, slot, index.headers[slot].size + 1)
            hint |= _bit(slot)
        for place in range(len(held)):
            back = index.cells[index.headers[links[place].other].start + links[place].place]
            back.other, back.place, back.hint = basket, place, hint
    return len(keys), 0


@inner
def count_together(window: Window, rarer: int, other: int, tally: Tally) -> int:
    """Count every item in the baskets that hold both of these, which may be the same item.

    Items are given by slot. Returns how many have a count.
    """
    item, cells, size = window.items.headers[rarer], window.baskets.cells, 0
    for link in window.items.cells[item.start : item.start + item.size]:
        if not link.hint & _bit(other):
            continue
        basket, holds = window.baskets.headers[np.uint32(link.other)], False
        for at in range(basket.start, basket.start + basket.size):
            holds |= cells[np.uint64(at)].other == other
        for at in range(basket.start, basket.start + basket.size * holds):
            slot = tally.slots[np.uint64(size)] = np.uint32(cells[np.uint64(at)].other)
            size += tally.counts[slot] == 0
            tally.counts[slot] += 1
    return size

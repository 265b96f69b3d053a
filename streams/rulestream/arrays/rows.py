"""Rows of varying length under 64-bit keys, in a few flat arrays that kernels can share.

A row has a header, at a slot that stays the same while the row lives, and a run of cells.
Kernels never allocate: a caller makes room with `reserve` first, or the kernel stops when
`fits` says no and is called again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, i8, inline, prefetch, tight, u8
from rulestream.arrays.typed import (
    I4,
    I8,
    U8,
    ArrayOf,
    Element,
    Ints,
    Keys,
)

STEP_BYTES = 1 << 20
GAPS = 0.12  # the share of abandoned cells at which the gaps are closed


class Header(Element):
    """What every row's header starts with."""

    key: U8
    start: I8  # of its cells
    size: I4
    room: I4


class Bucket(Element):
    key: U8
    slot: I8


class Tally(Element):
    rows: I8  # that are live
    slots: I8  # handed out
    cells: I8  # handed out
    free: I8  # the first free slot


class Rows(NamedTuple):
    buckets: ArrayOf[Bucket]  # open addressing, from key to slot
    # Each table has its own kind of header and of cell.
    headers: ArrayOf[Any]  # a free slot has key 0, and the next free slot as its start
    cells: ArrayOf[Any]
    tally: ArrayOf[Tally]  # one element


def header_type(*fields: Any) -> np.dtype[Any]:
    return np.dtype([*Header.dtype.descr, *fields], align=True)


def empty_rows(header: np.dtype[Any], cell: Any) -> Rows:
    tally = Tally.zeros(1)
    tally["free"] = -1
    headers: Any = np.zeros(16, header)
    cells: Any = np.zeros(64, cell)
    return Rows(Bucket.zeros(32), headers, cells, tally)


def row_count(rows: Rows) -> int:
    return int(rows.tally.item()[0])


def live_slots(rows: Rows) -> Ints:
    return np.flatnonzero(rows.headers["key"][: rows.tally["slots"][0]])


@inline
def _home(buckets: ArrayOf[Bucket], key: Any) -> Any:
    # The low bits chose the partition, so they are not evenly spread here.
    return i8(u8(key) >> u8(24)) & (len(buckets) - 1)


@inline
def _bucket(buckets: ArrayOf[Bucket], key: Any) -> Any:
    at = _home(buckets, key)
    while buckets[at].key != u8(key) and buckets[at].key != 0:
        at = (at + 1) & (len(buckets) - 1)
    return at


@inline
def find(rows: Rows, key: Any) -> Any:
    """Return the key's slot, or -1."""
    bucket = rows.buckets[_bucket(rows.buckets, key)]
    return bucket.slot if bucket.key != 0 else -1


@inline
def prefetch_row(rows: Rows, key: Any, depth: int) -> None:
    """Fetch ahead a row's bucket, header or first cells (depth 0, 1 or 2).

    Doing each depth for many keys before the next makes their waits for memory overlap.
    """
    if depth == 0:
        prefetch(rows.buckets, _home(rows.buckets, key))
        return
    slot = rows.buckets[_home(rows.buckets, key)].slot  # nearly always the key's own, and never out of range
    if depth == 1:
        prefetch(rows.headers, slot)
        prefetch(rows.headers, slot + 1)
    else:
        for n in range(0, min(rows.headers[slot].size, 16), 2):
            prefetch(rows.cells, rows.headers[slot].start + n)


@inline
def fits(rows: Rows, new_rows: int, new_cells: int) -> Any:
    tally = rows.tally[0]
    return tally.rows + new_rows <= len(rows.headers) and tally.cells + new_cells <= len(rows.cells)


@inline
def insert(rows: Rows, key: Any) -> Any:
    """Return the key's slot, adding an empty row with a zeroed header if there is none."""
    bucket = rows.buckets[_bucket(rows.buckets, key)]
    if bucket.key == 0:
        tally = rows.tally[0]
        if tally.free >= 0:
            bucket.slot = tally.free
            tally.free = rows.headers[bucket.slot].start
        else:
            bucket.slot = tally.slots
            tally.slots += 1
        tally.rows += 1
        bucket.key = rows.headers[bucket.slot].key = key
        rows.headers[bucket.slot].start = 0
    return bucket.slot


@inline
def room_for(size: int) -> int:
    """The most cells that `resize` takes for a row of this size."""
    return size + size // 8 + 1


@inline
def resize(rows: Rows, slot: int, size: int) -> None:
    """Keep the row's first cells. New cells hold rubbish until they are written."""
    header = rows.headers[slot]
    if size > header.room:
        start = rows.tally[0].cells
        for n in range(header.size):
            rows.cells[start + n] = rows.cells[header.start + n]
        header.room = room_for(size) if header.room else size
        header.start = start
        rows.tally[0].cells += header.room
    header.size = size


@tight
def _unlink(rows: Rows, keys: Keys, slots: Ints) -> None:
    buckets, last = rows.buckets, len(rows.buckets) - 1
    for n in range(len(keys)):
        slots[n] = find(rows, keys[n])
        if slots[n] < 0:
            continue
        hole = at = _bucket(buckets, keys[n])
        while buckets[(at + 1) & last].key != 0:
            at = (at + 1) & last
            if (at - _home(buckets, buckets[at].key)) & last >= (at - hole) & last:
                buckets[hole] = buckets[at]
                hole = at
        buckets[hole].key = 0


def remove(rows: Rows, keys: Any) -> None:
    """Drop the rows that have these keys."""
    slots = np.empty(len(keys), np.int64)
    _unlink(rows, np.array(keys, np.uint64), slots)
    if len(slots := slots[slots >= 0]):
        rows.headers[slots] = 0
        rows.headers["start"][slots] = np.append(slots[1:], rows.tally["free"])
        rows.tally["free"] = slots[0]
        rows.tally["rows"] -= len(slots)


@tight
def _find_all(rows: Rows, keys: Keys, slots: Ints) -> None:
    for n in range(len(keys)):
        slots[n] = find(rows, keys[n])


def slots_of(rows: Rows, keys: Any) -> Ints:
    slots = np.empty(len(keys), np.int64)
    _find_all(rows, np.array(keys, np.uint64), slots)
    return slots


def cells_of(rows: Rows, slot: int) -> ArrayOf[Any]:
    header = rows.headers[slot]
    return rows.cells[header["start"] : header["start"] + header["size"]]


def spans(starts: Ints, sizes: Ints) -> Ints:
    """Return the places in each span, one span after another."""
    ends = sizes.cumsum()
    places: Ints = np.repeat(starts - (ends - sizes), sizes) + np.arange(ends[-1] if len(ends) else 0)
    return places


def cell_places(rows: Rows, slots: Ints) -> Ints:
    return spans(rows.headers["start"][slots], rows.headers["size"][slots])


@tight
def _rehash(old: ArrayOf[Bucket], new: ArrayOf[Bucket]) -> None:
    for n in range(len(old)):
        if old[n].key != 0:
            new[_bucket(new, old[n].key)] = old[n]


@tight
def _close_gaps(rows: Rows, by_start: Ints) -> None:
    used = 0
    for slot in by_start:
        header = rows.headers[slot]
        for n in range(header.size):
            rows.cells[used + n] = rows.cells[header.start + n]
        header.start = used
        header.room = min(header.room, room_for(header.size))
        used += header.room
    rows.tally[0].cells = used


def _enlarged(array: Array, used: int, length: int) -> Any:
    """A large array is the start of a far longer one, as copying it would pause the answers.

    The untouched end of a zeroed array takes no memory.
    """
    step, whole = STEP_BYTES // array.itemsize, array if array.base is None else array.base
    if length > len(whole):
        whole = np.zeros(length if length < step else max(256 * step, 4 * length), array.dtype)
        whole[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return whole[:length]


def _lengthened(cells: Array, used: int, needed: int) -> Any:
    """Cells grow by little, so that gaps are closed before they take much memory."""
    spare = min(needed // 2, max(STEP_BYTES // cells.itemsize, needed // 100))
    return _enlarged(cells, used, max(len(cells), needed + spare))


def _header_room(rows: Rows, needed: int) -> int:
    """Return a power of two, less a share that depends on the kind of table.

    Several tables have a row for every item. If all grew at the same item, their pauses would add up.
    """
    share = 1 - (rows.headers.itemsize + 3 * rows.cells.itemsize) % 17 / 68
    return int(share * (1 << (math.ceil(needed / share) - 1).bit_length()))


def reserve(rows: Rows, new_rows: int, new_cells: int) -> Rows:
    """Return the same rows with room for more. Cells may have moved: hold no view of them across this."""
    count, slots, used, _ = rows.tally.item()
    if count + new_rows > len(rows.headers):
        length = _header_room(rows, count + new_rows)
        buckets = Bucket.zeros(2 << (length - 1).bit_length())
        _rehash(rows.buckets, buckets)
        rows = rows._replace(buckets=buckets, headers=_enlarged(rows.headers, slots, length))
    if used + new_cells > len(rows.cells):
        if rows.headers["room"][:slots].sum() < used * (1 - GAPS):
            live = live_slots(rows)
            _close_gaps(rows, live[np.argsort(rows.headers["start"][live])])
            used = int(rows.tally["cells"][0])
        rows = rows._replace(cells=_lengthened(rows.cells, used, used + new_cells))
    return rows


@tight
def _put(rows: Rows, headers: Array, cells: Array) -> None:
    taken = 0
    for given in headers:
        slot = insert(rows, given.key)
        resize(rows, slot, given.size)
        start, room = rows.headers[slot].start, rows.headers[slot].room
        rows.headers[slot] = given
        rows.headers[slot].start, rows.headers[slot].room = start, room
        for n in range(given.size):
            rows.cells[start + n] = cells[taken + n]
        taken += given.size


def put(rows: Rows, headers: Array, cells: Array) -> Rows:
    """Add or replace whole rows. Each header's `size` says how many of the cells are its own."""
    rows = reserve(rows, len(headers), room_for(len(cells)) + len(headers))
    _put(rows, headers, cells)
    return rows

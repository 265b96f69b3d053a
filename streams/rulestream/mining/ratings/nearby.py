"""What the methods over ratings share: scratch space, a budget, and the walk to a user's neighbours.

A method reads a bounded part of the matrix, newest and nearest first, and stops when its work is spent.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.compiled import f4, inline, inner, prefetch, u8
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import (
    F4,
    I4,
    U8,
    ArrayOf,
    Element,
    Ints,
    SmallInts,
)
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Link, Matrix, place_in_row

CELL = 8  # the work of reading one rating
ROW = 100  # and of reaching a row
RATERS = 64  # of an item's newest, that a walk goes on to
THEIRS, ALL_THEIRS = 384, 4096  # ratings read of one neighbour, newest first, and of all neighbours
FRESH = 10 * 86400  # seconds; the weight of an older rating falls with the fourth root of its age
MAX_SUGGESTIONS = 64


class Note(Element):
    """On a user or an item. All fields are zero between two calls."""

    weight: F4
    place: I4  # of a user, the rating that the walk came by; of an item, 1 + its place in `mine`
    liked: U8  # of an item: a count of neighbours, or one bit for each
    rated: U8


class Notes(NamedTuple):
    of: ArrayOf[Note]  # one for each slot
    slots: SmallInts  # those that have one, first
    histogram: SmallInts  # of weights, by their leading bits


class Scratch(NamedTuple):
    users: Notes
    items: Notes
    work: Ints  # one element: what is left of the budget, negative once it has run out


class Rater(NamedTuple):
    """The user that a method works for."""

    slot: int  # in the matrix, or -1; that row is never read, as `mine` is newer
    mine: ArrayOf[Link]  # oldest first
    now: float


def scratch_for(matrix: Matrix) -> Scratch:
    sizes = len(matrix.users.headers), len(matrix.items.headers)
    users, items = (
        Notes(Note.zeros(size), np.zeros(size + 1, np.int32), np.zeros(2048, np.int32)) for size in sizes
    )
    return Scratch(users, items, np.zeros(1, np.int64))


@inline
def afford(scratch: Scratch, cells: int) -> Any:
    """Charge for reading a row, unless the budget has already run out."""
    if scratch.work[0] < 0:
        return False
    scratch.work[0] -= ROW + CELL * cells
    return True


@inline
def newest(side: Rows, slot: int, most: int) -> slice:
    header = side.headers[slot]
    return slice(header.start + max(0, header.size - most), header.start + header.size)


@inline
def prefetch_around(matrix: Matrix, slot: int, serial: int, reach: int) -> None:
    """Fetch ahead a user's ratings on each side of one. A walk spends most of its time waiting for them."""
    user = matrix.users.headers[slot]
    middle = place_in_row(user, serial)
    for at in range(max(0, middle - reach), min(user.size, middle + reach + 1), 4):
        prefetch(matrix.users.cells, user.start + at)


@inner
def mark(scratch: Scratch, rater: Rater, on: bool) -> None:
    """Note which items the user has rated, or undo that."""
    for n in range(len(rater.mine)):
        scratch.items.of[rater.mine[n].other].place = (n + 1) * on


@inline
def wipe(note: Note) -> None:
    note.weight = note.liked = note.rated = 0


@inline
def _bar(notes: Notes, count: int, most: int) -> Any:
    """Return a weight that only a few more than the heaviest are above."""
    top = 0
    for n in range(count):
        bucket = max(0, f4(notes.of[u8(notes.slots[n])].weight).view(np.int32) >> 20)
        notes.histogram[bucket] += 1
        top = max(top, bucket)
    while top > 0 and most > notes.histogram[top]:
        most -= notes.histogram[top]
        top -= 1
    notes.histogram[:] = 0
    return np.int32(max(0, (top << 20) - 1)).view(np.float32)


@inner
def keep_best(notes: Notes, count: int, most: int) -> int:
    """Keep the heaviest of the noted slots, heaviest first, and wipe the other notes. Return how many."""
    slots, kept, bar = notes.slots, 0, _bar(notes, count, most)
    for n in range(count):
        loser = slot = slots[n]
        weight = notes.of[slot].weight
        if weight > bar:
            loser = slots[most - 1] if kept == most else -1
            kept = min(kept + 1, most)
            at = kept - 1
            while at > 0 and notes.of[slots[at - 1]].weight < weight:
                slots[at] = slots[at - 1]
                at -= 1
            slots[at] = slot
            bar = notes.of[slots[most - 1]].weight if kept == most else bar
        if loser >= 0:
            wipe(notes.of[loser])
    return kept


@inner
def wipe_all(notes: Notes, count: int) -> None:
    for n in range(count):
        wipe(notes.of[u8(notes.slots[n])])


class Walk(NamedTuple):
    """How far to look for neighbours, and how to weigh them."""

    ratings: int  # of the user's newest
    fade: float  # a rating this many back counts half
    dislike: float  # what a dislike counts, beside a like
    neighbours: int


@inner
def nearest(matrix: Matrix, scratch: Scratch, rater: Rater, walk: Walk) -> int:
    """Note the users who rated what this one lately did, nearest first. Return how many were kept.

    A shared item counts for more if it is rare, if both felt the same, and if the other rated it lately.
    """
    notes, count, mine = scratch.users, 0, rater.mine
    for own in mine[max(0, len(mine) - walk.ratings) :]:
        span = newest(matrix.items, own.other, RATERS)
        for at in range(span.start, span.stop, 4):
            prefetch(matrix.items.cells, at)
    for back in range(min(len(mine), walk.ratings)):
        own = mine[len(mine) - 1 - back]
        raters = matrix.items.cells[newest(matrix.items, own.other, RATERS)]
        if not afford(scratch, 2 * len(raters)) and back:
            break
        rarity = matrix.items.headers[own.other].size ** -0.3
        same = f4(rarity / (1 + back / walk.fade) * (1 if own.liked else walk.dislike))
        different, now = f4(same * walk.dislike), f4(rater.now)
        for link in raters:
            note = notes.of[u8(link.other)]
            if link.other != rater.slot:
                new = note.weight == 0
                notes.slots[u8(count)], note.place = link.other, link.serial if new else note.place
                count += new
                age = f4(1) + abs(now - link.time) * f4(1 / FRESH)
                note.weight += (same if link.liked == own.liked else different) / np.sqrt(np.sqrt(age))
    for n in range(count):
        slot = notes.slots[n]
        notes.of[slot].weight /= np.sqrt(f4(matrix.users.headers[slot].size + 10))
    return keep_best(notes, count, walk.neighbours)


@inline
def vote(scratch: Scratch, count: int, link: Link, weight: float) -> Any:
    """Add a neighbour's rating to its item's note. Return the new number of noted items."""
    note = scratch.items.of[u8(link.other)]
    scratch.items.slots[u8(count)] = link.other
    count += note.rated == 0
    note.weight += weight
    note.liked += link.liked
    note.rated += u8(1)
    return count


@inner
def report_votes(matrix: Matrix, scratch: Scratch, count: int, whole: float, out: ArrayOf[Evidence]) -> int:
    """Suggest the heaviest items that a neighbour likes. The figures count neighbours."""
    notes = scratch.items
    for n in range(count):
        note = notes.of[u8(notes.slots[n])]
        note.weight *= (note.liked > 0) & (note.place == 0)
    kept = keep_best(notes, count, len(out))
    for n in range(kept):
        note = notes.of[u8(notes.slots[n])]
        out[n].item, out[n].strength = matrix.items.headers[notes.slots[n]].key, note.weight / whole
        out[n].support, out[n].confidence = note.liked, note.liked / note.rated
        wipe(note)
    return kept

"""A list from item-based neighbours: the items that others rated close to this user's newest.

Similarity is a cosine over nearby ratings, estimated from each item's newest raters.
"""

import numpy as np

from rulestream.arrays.compiled import f4, i8, inline, tight, u8
from rulestream.arrays.typed import (
    ArrayOf,
)
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Matrix, place_in_row
from rulestream.mining.ratings.nearby import (
    Rater,
    Scratch,
    afford,
    keep_best,
    mark,
    newest,
    prefetch_around,
    wipe,
)

RATINGS, FADE = 20, 2.5  # of the user's newest; one this many back counts half
RATERS, FEWEST_RATERS = 48, 8  # read for the newest rating, and for the oldest
AROUND, NEAR = 24, 8  # ratings read on each side of the shared one; one this far away counts half
EARLIER = 0.7  # what one made before the shared one counts
DISLIKE, DISAGREEMENT = 0.4, 0.5  # what a dislike counts, and a rater who felt otherwise about the shared one
SMOOTHING = 3
FIRST_BODY = 2
CLOSENESS = np.array(
    [(1 if n > 0 else EARLIER) / (1 + abs(n) / NEAR) for n in range(-AROUND, AROUND + 1)], "f4"
)


@inline
def _read_around(
    matrix: Matrix, scratch: Scratch, count: int, slot: int, serial: int, weight: float, back: int
) -> int:
    user = matrix.users.headers[slot]
    middle = place_in_row(user, serial)
    for at in range(max(0, middle - AROUND), min(user.size, middle + AROUND + 1)):
        link = matrix.users.cells[u8(user.start + at)]
        near = CLOSENESS[u8(at - middle + AROUND)] * (f4(DISLIKE) + f4(1 - DISLIKE) * f4(link.liked))
        note = scratch.items.of[u8(link.other)]
        scratch.items.slots[u8(count)] = link.other
        count += note.rated == 0
        note.weight += f4(weight) * near
        # `rated` is 1, or once somebody likes the item FIRST_BODY + the rating that led there.
        note.rated = max(note.rated, u8(1))
        if link.liked and note.liked == 0:
            note.rated = FIRST_BODY + back
        note.liked += link.liked and note.rated == FIRST_BODY + back
    return count


@inline
def _raters(matrix: Matrix, rater: Rater, back: int) -> slice:
    """Return where the raters are that are read for the user's rating this many back."""
    own = rater.mine[len(rater.mine) - 1 - back]
    most = max(FEWEST_RATERS, int(RATERS / (1 + back / FADE)))
    return newest(matrix.items, own.other, most)


@tight
def similar_items(matrix: Matrix, scratch: Scratch, rater: Rater, out: ArrayOf[Evidence]) -> int:
    """Write evidence and return how much. The figures count the raters of the body that were read."""
    items, notes, count, whole = matrix.items, scratch.items, 0, 0.0
    for back in range(min(len(rater.mine), RATINGS)):
        own, share = rater.mine[len(rater.mine) - 1 - back], 1 / (1 + back / FADE)
        raters = items.cells[_raters(matrix, rater, back)]
        if not afford(scratch, 3 * AROUND * len(raters)) and back:
            break
        whole += share
        size = items.headers[own.other].size
        weight = share * size / len(raters) / np.sqrt(size + SMOOTHING)
        for link in raters:
            prefetch_around(matrix, link.other, link.serial, AROUND)
        for link in raters:
            if link.other != rater.slot:
                trust = 1 if link.liked == own.liked else DISAGREEMENT
                count = _read_around(matrix, scratch, count, link.other, link.serial, weight * trust, back)
    mark(scratch, rater, True)
    for slot in notes.slots[:count]:
        note = notes.of[u8(slot)]
        note.weight *= f4((note.liked > 0) & (note.place == 0)) / np.sqrt(
            f4(items.headers[u8(slot)].size + SMOOTHING)
        )
    mark(scratch, rater, False)
    kept = keep_best(notes, count, len(out))
    for n in range(kept):
        note, item = notes.of[notes.slots[n]], items.headers[notes.slots[n]]
        out[n].item, out[n].strength = item.key, min(1, note.weight / whole)
        back = i8(note.rated) - FIRST_BODY
        others = 0
        for link in items.cells[_raters(matrix, rater, back)]:
            others += link.other != rater.slot
        out[n].body[0] = items.headers[rater.mine[len(rater.mine) - 1 - back].other].key
        out[n].support, out[n].confidence = note.liked, note.liked / others
        wipe(note)
    return kept

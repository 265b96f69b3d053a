"""A list from user-based neighbours: what the users nearest in taste like, less what they dislike."""

import numpy as np

from rulestream.arrays.compiled import inner, kernel, u8
from rulestream.arrays.typed import (
    ArrayOf,
)
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Matrix
from rulestream.mining.ratings.nearby import (
    ALL_THEIRS,
    THEIRS,
    Rater,
    Scratch,
    Walk,
    afford,
    mark,
    nearest,
    newest,
    report_votes,
    vote,
    wipe_all,
)
from rulestream.mining.ratings.pearson import PAIRS, Pairs, add_pair, clear, similarity

WALK = Walk(ratings=24, fade=10.0, dislike=0.4, neighbours=80)
SHRINK = 20.0
DISLIKE = -0.1  # what a neighbour's dislike counts, beside a like


@inner
def _gather(matrix: Matrix, scratch: Scratch, rater: Rater, pairs: Pairs, out: ArrayOf[Evidence]) -> int:
    users = nearest(matrix, scratch, rater, WALK)
    mark(scratch, rater, True)
    count, whole, read = 0, 0.0, 0
    for n in range(users):
        theirs = matrix.users.cells[newest(matrix.users, scratch.users.slots[n], THEIRS)]
        read += len(theirs)
        if read > ALL_THEIRS or (not afford(scratch, 2 * len(theirs)) and n):
            break
        clear(pairs)
        for link in theirs:
            place = scratch.items.of[u8(link.other)].place
            if place and link.explicit and rater.mine[place - 1].explicit:
                add_pair(pairs, rater.mine[place - 1].value, link.value)
        weight = scratch.users.of[scratch.users.slots[n]].weight * (1 + similarity(pairs, SHRINK))
        whole += weight
        for link in theirs:
            count = vote(scratch, count, link, weight * (1 if link.liked else DISLIKE))
    wipe_all(scratch.users, users)
    found = report_votes(matrix, scratch, count, whole, out)
    mark(scratch, rater, False)
    return found


@kernel
def liked_by_neighbours(matrix: Matrix, scratch: Scratch, rater: Rater, out: ArrayOf[Evidence]) -> int:
    """Write evidence and return how much."""
    return _gather(matrix, scratch, rater, np.zeros(1, PAIRS)[0], out)

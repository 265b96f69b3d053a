"""Link analysis: weight spreads from a user's newest ratings to their other raters, and on to those
raters' items. Popular items and busy users pass on less, and most goes to what was rated next.
"""

from rulestream.arrays.compiled import tight
from rulestream.arrays.typed import (
    ArrayOf,
)
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Matrix, place_in_row
from rulestream.mining.ratings.nearby import (
    Rater,
    Scratch,
    Walk,
    afford,
    mark,
    nearest,
    prefetch_around,
    report_votes,
    vote,
    wipe_all,
)

WALK = Walk(ratings=20, fade=3.0, dislike=0.7, neighbours=128)
AROUND = 16  # ratings read on each side of the one that a neighbour shares
NEAR = 6  # a rating this far from that one counts half
EARLIER = 0.7  # what one made before it counts
DISLIKE = 0.2  # a neighbour's dislike still shows that the item is of the same kind


@tight
def linked(matrix: Matrix, scratch: Scratch, rater: Rater, out: ArrayOf[Evidence]) -> int:
    """Write evidence and return how much."""
    users = nearest(matrix, scratch, rater, WALK)
    mark(scratch, rater, True)
    count, whole = 0, 0.0
    for n in range(users):
        later = scratch.users.slots[min(n + 3, users - 1)]
        prefetch_around(matrix, later, scratch.users.of[later].place, AROUND)
        note, user = scratch.users.of[scratch.users.slots[n]], matrix.users.headers[scratch.users.slots[n]]
        middle = place_in_row(user, note.place)
        first, end = max(0, middle - AROUND), min(user.size, middle + AROUND + 1)
        if not afford(scratch, end - first) and n:
            break
        whole += note.weight
        for at in range(first, end):
            link = matrix.users.cells[user.start + at]
            near = 1 / (1 + abs(at - middle) / NEAR) * (1 if at > middle else EARLIER)
            count = vote(scratch, count, link, note.weight * near * (1 if link.liked else DISLIKE))
    wipe_all(scratch.users, users)
    found = report_votes(matrix, scratch, count, whole, out)
    mark(scratch, rater, False)
    return found

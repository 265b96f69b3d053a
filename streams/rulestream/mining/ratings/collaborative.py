"""The methods over ratings behind one object, which the stream and library users share."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from rulestream.arrays import rows
from rulestream.arrays.typed import (
    ArrayOf,
    Doubles,
    Keys,
)
from rulestream.mining.asarm import work_in
from rulestream.mining.evidence import Evidence
from rulestream.mining.ratings.matrix import Link, Matrix, RatingChange, empty_matrix, locate, update
from rulestream.mining.ratings.nearby import MAX_SUGGESTIONS, Rater, Scratch, scratch_for
from rulestream.mining.ratings.pearson import Options, Pairs, blend, estimates
from rulestream.mining.rules.observations import Rated

Method: TypeAlias = Callable[
    [Matrix, Scratch, Rater, ArrayOf[Evidence]], int
]  # such as `associated` or `linked`


class Collaborative:
    """Ratings under hashed keys. `own` is always one user's ratings, which outrank the matrix's copy."""

    def __init__(self) -> None:
        self.matrix = empty_matrix()
        self._new_scratch()

    def _new_scratch(self) -> None:
        self.scratch = scratch_for(self.matrix)
        self.pairs = Pairs.zeros(max(len(self.scratch.users.of), len(self.scratch.items.of)))

    def update(self, changes: ArrayOf[RatingChange]) -> None:
        self.matrix = update(self.matrix, changes)
        users, items = self.matrix.users.headers, self.matrix.items.headers
        if len(users) > len(self.scratch.users.of) or len(items) > len(self.scratch.items.of):
            self._new_scratch()

    @property
    def missed(self) -> bool:
        """Whether the last call ran out of budget."""
        return bool(self.scratch.work[0] < 0)

    def rater(self, user: int, own: ArrayOf[Rated], now: float) -> Rater:
        links = Link.empty(len(own))
        slot, count = locate(self.matrix, np.uint64(user), own, links)
        return Rater(slot, links[:count], now)

    def suggest(self, method: Method, rater: Rater, budget_ms: float = math.inf) -> ArrayOf[Evidence]:
        """Return evidence for items that the user has not rated, in no fixed order."""
        self.scratch.work[0], out = work_in(budget_ms), Evidence.zeros(MAX_SUGGESTIONS)
        return out[: method(self.matrix, self.scratch, rater, out)]

    def estimate(self, rater: Rater, items: Keys, chances: Doubles, budget_ms: float = math.inf) -> Doubles:
        """Predict ratings, given the chance of a like from content, or NaN. Needs one typed rating."""
        slots, self.scratch.work[0] = rows.slots_of(self.matrix.items, items), work_in(budget_ms)
        found = estimates(self.matrix, self.scratch, rater, slots, self.pairs, Options())
        return blend(self.matrix, rater.mine, slots, found, chances)

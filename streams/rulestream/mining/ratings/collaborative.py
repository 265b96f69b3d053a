"""The methods over ratings behind one object, which the stream and library users share."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from rulestream.arrays import rows
from rulestream.arrays.compiled import Array
from rulestream.mining.asarm import work_in
from rulestream.mining.evidence import EVIDENCE
from rulestream.mining.ratings.matrix import LINK, Matrix, empty_matrix, locate, update
from rulestream.mining.ratings.nearby import MAX_SUGGESTIONS, Pad, Rater, pad_for
from rulestream.mining.ratings.pearson import PAIRS, Options, blend, estimates

Method: TypeAlias = Callable[[Matrix, Pad, Rater, Array], int]  # such as `associated` or `linked`


class Collaborative:
    """Ratings under hashed keys. `own` is always one user's ratings, which outrank the matrix's copy."""

    def __init__(self) -> None:
        self.matrix = empty_matrix()
        self._new_scratch()

    def _new_scratch(self) -> None:
        self.pad = pad_for(self.matrix)
        self.pairs = np.zeros(max(len(self.pad.users.of), len(self.pad.items.of)), PAIRS)

    def update(self, changes: Array) -> None:
        self.matrix = update(self.matrix, changes)
        users, items = self.matrix.users.headers, self.matrix.items.headers
        if len(users) > len(self.pad.users.of) or len(items) > len(self.pad.items.of):
            self._new_scratch()

    @property
    def missed(self) -> bool:
        """Whether the last call ran out of budget."""
        return bool(self.pad.work[0] < 0)

    def rater(self, user: int, own: Array, now: float) -> Rater:
        links = np.empty(len(own), LINK)
        slot, count = locate(self.matrix, np.uint64(user), own, links)
        return Rater(slot, links[:count], now)

    def suggest(self, method: Method, rater: Rater, budget_ms: float = math.inf) -> Array:
        """Return EVIDENCE for items that the user has not rated, in no fixed order."""
        self.pad.work[0], out = work_in(budget_ms), np.zeros(MAX_SUGGESTIONS, EVIDENCE)
        return out[: method(self.matrix, self.pad, rater, out)]

    def estimate(self, rater: Rater, items: Array, chances: Array, budget_ms: float = math.inf) -> Array:
        """Predict ratings, given the chance of a like from content, or NaN. Needs one typed rating."""
        slots, self.pad.work[0] = rows.slots_of(self.matrix.items, items), work_in(budget_ms)
        found = estimates(self.matrix, self.pad, rater, slots, self.pairs, Options())
        return blend(self.matrix, rater.mine, slots, found, chances)

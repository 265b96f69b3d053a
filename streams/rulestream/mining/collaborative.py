"""The methods over ratings behind one object, which the stream and library users share.

>>> ratings = RatingTable([("ann", "tea", 5), ("ann", "jam", 5), ("bob", "tea", 4)])
>>> ratings.recommend("bob")
['jam']
>>> ratings.predict("bob", ["jam"])[0] > 4
True
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from rulestream.compiled import Array
from rulestream.formats import key_of
from rulestream.mining import rows
from rulestream.mining.asarm import work_in
from rulestream.mining.associations import associated
from rulestream.mining.nearby import MAX_SUGGESTIONS, SUGGESTION, Pad, Rater, pad_for
from rulestream.mining.pearson import PAIRS, Options, blend, estimates
from rulestream.mining.ratings import CHANGE, LINK, Matrix, empty_matrix, locate, update

Method: TypeAlias = Callable[[Matrix, Pad, Rater, Array], int]  # associated, liked_by_neighbours or linked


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
        """Return SUGGESTIONs of items that the user has not rated, in no fixed order."""
        self.pad.work[0], out = work_in(budget_ms), np.zeros(MAX_SUGGESTIONS, SUGGESTION)
        return out[: method(self.matrix, self.pad, rater, out)]

    def estimate(self, rater: Rater, items: Array, chances: Array, budget_ms: float = math.inf) -> Array:
        """Predict ratings, given the chance of a like from content, or NaN. Needs one typed rating."""
        slots, self.pad.work[0] = rows.slots_of(self.matrix.items, items), work_in(budget_ms)
        found = estimates(self.matrix, self.pad, rater, slots, self.pairs, Options())
        return blend(self.matrix, rater.mine, slots, found, chances)


class RatingTable(Collaborative):
    """(user, item, rating), oldest first; a later rating of the same item replaces the earlier."""

    def __init__(self, ratings: Iterable[tuple[str, str, float]], like: float = 4.0) -> None:
        super().__init__()
        given = list(ratings)
        if not given or not all(math.isfinite(value) for _, _, value in given):
            raise ValueError("there must be at least one rating, and each must be a finite number")
        self.names = {key_of(item): item for _, item, _ in given}
        changes = [(key_of(user), key_of(item), 0, value, value >= like, 1, 1) for user, item, value in given]
        self.update(np.array(changes, CHANGE))

    def known(self, user: str) -> Rater:
        slot = int(rows.slots_of(self.matrix.users, [key_of(user)])[0])
        return Rater(slot, rows.cells_of(self.matrix.users, slot) if slot >= 0 else np.empty(0, LINK), 0.0)

    def recommend(self, user: str, method: Method = associated, top: int = 10) -> list[str]:
        """Return up to 64 items that the user has not rated, best first."""
        found = self.suggest(method, self.known(user))
        best = found["article"][np.argsort(-found["strength"], kind="stable")[:top]]
        return [self.names[key] for key in best.tolist()]

    def predict(self, user: str, items: Sequence[str]) -> list[float]:
        """Return a rating for each item, known or not."""
        keys = np.array([key_of(item) for item in items], np.uint64)
        return list(self.estimate(self.known(user), keys, np.full(len(keys), np.nan)).tolist())

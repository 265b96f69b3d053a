"""ASARM, neighbours and link analysis over a table of ratings, with no stream.

>>> table = RatingTable([("ann", "tea", 5), ("ann", "jam", 5), ("bob", "tea", 4)])
>>> table.recommend("bob")
['jam']
>>> table.by_user("bob").mine("bob").rules
[Rule(body=('ann',), head='bob', hits=1, support=1.0, confidence=1.0)]
>>> table.predict("bob", ["jam"])[0] > 4
True
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import tight
from rulestream.arrays.rows import Rows, cells_of, slots_of
from rulestream.arrays.typed import ArrayOf, Ints
from rulestream.formats import key_of
from rulestream.mining.asarm import Index, Lists
from rulestream.mining.ratings.associations import associated
from rulestream.mining.ratings.collaborative import Collaborative, Method
from rulestream.mining.ratings.matrix import Link, RatingChange
from rulestream.mining.ratings.nearby import Rater


class _Named(NamedTuple):
    rows: Rows
    names: list[str]  # sorted
    numbers: Ints  # for each slot, its place in `names`

    def row(self, name: str) -> tuple[int, ArrayOf[Link]]:
        slot = int(slots_of(self.rows, [key_of(name)])[0])
        return slot, cells_of(self.rows, slot) if slot >= 0 else Link.empty(0)


def _named(rows: Rows, names: set[str]) -> _Named:
    ordered, numbers = sorted(names), np.zeros(len(rows.headers), np.int64)
    numbers[slots_of(rows, [key_of(name) for name in ordered])] = np.arange(len(ordered))
    return _Named(rows, ordered, numbers)


@tight
def _list_likes(across: Rows, row: ArrayOf[Link], numbers: Ints, lists: Lists) -> None:
    count = 0
    for n in range(len(row)):
        header = across.headers[row[n].other]
        for link in across.cells[header.start : header.start + header.size]:
            lists.items[count] = numbers[link.other]
            count += link.liked
        lists.starts[n + 1] = count


def _transactions(side: _Named, across: Rows, name: str) -> Index:
    row = side.row(name)[1]
    items, starts = np.empty(across.headers["size"][row["other"]].sum(), "i4"), np.zeros(len(row) + 1, "i8")
    _list_likes(across, row, side.numbers, Lists(items, starts))
    return Index(side.names, Lists(items[: starts[-1]], starts))


class RatingTable:
    """(user, item, rating), oldest first. A later rating of the same item replaces the earlier."""

    def __init__(self, ratings: Iterable[tuple[str, str, float]], like: float = 4.0) -> None:
        given, self._all = list(ratings), Collaborative()
        if not given or not all(math.isfinite(value) for _, _, value in given):
            raise ValueError("there must be at least one rating, and each must be a finite number")
        changes = [(key_of(user), key_of(item), 0, value, value >= like, 1, 1) for user, item, value in given]
        self._all.update(RatingChange.read(np.array(changes, RatingChange.dtype)))
        self._users = _named(self._all.matrix.users, {user for user, _, _ in given})
        self._items = _named(self._all.matrix.items, {item for _, item, _ in given})

    def by_user(self, user: str) -> Index:
        """ASARM's user associations: each item that this user rated, as the users who like it."""
        return _transactions(self._users, self._items.rows, user)

    def by_item(self, item: str) -> Index:
        """ASARM's item associations: each user who rated this item, as the items they like."""
        return _transactions(self._items, self._users.rows, item)

    def recommend(self, user: str, method: Method = associated, top: int = 10) -> list[str]:
        """Return up to 64 items that the user has not rated, best first, as the stream finds them."""
        found = self._all.suggest(method, Rater(*self._users.row(user), 0.0))
        best = found["item"][np.argsort(-found["strength"], kind="stable")[:top]]
        return [self._items.names[n] for n in self._items.numbers[slots_of(self._items.rows, best)]]

    def predict(self, user: str, items: Sequence[str], budget_ms: float = math.inf) -> list[float]:
        """Return a rating for each item, known or not."""
        keys, rater = (
            np.array([key_of(item) for item in items], np.uint64),
            Rater(*self._users.row(user), 0.0),
        )
        return list(self._all.estimate(rater, keys, np.full(len(keys), np.nan), budget_ms).tolist())

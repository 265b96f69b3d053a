"""Rules about attributes, which need no rating of the item and none by the visitor."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import slots_of
from rulestream.formats import Record
from rulestream.model.classifier import Kind
from rulestream.model.model import Model
from rulestream.ranking.queries import EVIDENCE, Queries
from rulestream.ranking.sources.refit import refit, sample_of
from rulestream.ranking.sources.shelf import SHELF, Shelf
from rulestream.settings import Settings

OFFERED = 20  # of the surest items, and as many more that nobody has rated
LOOKED_AT = 400
FEWEST_RATINGS = 8
GROWTH, MOST_NEWS = 1 / 4, 100_000  # a refit is due when a count has grown by this share, or this much


class ClassifierSource:
    name = "classifier"

    def __init__(self, settings: Settings, model: Model) -> None:
        self.misses = 0  # its work for a query is bounded by the shelf, not by the budget
        self._model, self._method = model, settings.classifier
        self._shelf: Shelf | None = None
        self._fitted_at = (0, 0, 0)

    def job(self) -> Callable[[], list[Record]] | None:
        model = self._model
        counts = model.ratings.changes, model.catalogue.changes, len(model.profiles)
        if counts[0] < FEWEST_RATINGS or not counts[1]:
            return None
        pairs = zip(counts, self._fitted_at, strict=True)
        if all(abs(now - then) <= min(then * GROWTH, MOST_NEWS) for now, then in pairs):
            return None
        self._fitted_at = counts
        return partial(refit, sample_of(model.ratings.matrix), model, self._method)

    def evidence(self, queries: Queries, budget_ms: float) -> Array:
        classifier = self._model.classifier
        if not len(classifier.fitted.ranked):
            return np.empty(0, EVIDENCE)
        if self._shelf is None or self._shelf.fitted is not classifier.fitted:
            self._model.items.unname(self._shelf.names if self._shelf else [])
            self._shelf = Shelf(self._model)
        self._shelf.catch_up()
        known: dict[tuple[Kind, int, int], bytes] = {}
        parts = []
        columns = queries.asked[["visitor", "ratings", "ratings_end", "allowed", "allowed_end"]]
        for visitor, ratings, ratings_end, start, end in columns.tolist():
            if ratings == ratings_end and visitor not in self._model.profiles:
                parts.append(b"")  # it knows nothing of them, and a stranger is owed what is trending
                continue
            if (wish := (classifier.kind_of_visitor(visitor), start, end)) not in known:
                known[wish] = self._offers(
                    self._shelf, wish[0], None if start < 0 else queries.keys[start:end]
                )
            parts.append(known[wish])
        found = np.frombuffer(bytearray().join(parts), EVIDENCE)
        found["query"] = np.repeat(np.arange(len(parts)), [len(part) // EVIDENCE.itemsize for part in parts])
        return found

    def _offers(self, shelf: Shelf, visitor: Kind, allowed: Array | None) -> bytes:
        items, rules = shelf.liked(visitor, LOOKED_AT if allowed is None else SHELF)
        if allowed is not None:
            among = np.searchsorted(allowed, items) < np.searchsorted(allowed, items, "right")
            items, rules = items[among], rules[among]
        wanted = slots_of(self._model.ratings.matrix.items, items) < 0
        wanted[:OFFERED] = True
        chosen = np.flatnonzero(wanted)[: 2 * OFFERED]
        offers = shelf.evidence.take(rules[chosen])
        offers["item"] = items[chosen]
        return offers.tobytes()

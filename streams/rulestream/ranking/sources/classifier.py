"""Rules about attributes, which need no rating of the item and none by the visitor.

They are for newcomers. Of anyone else, their own choices say more.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import slots_of
from rulestream.arrays.typed import ArrayOf, Ints, Keys
from rulestream.formats import Record
from rulestream.mining.evidence import EVIDENCE, Evidence
from rulestream.model.classifier import Kind
from rulestream.model.model import Model
from rulestream.ranking.filters import passing
from rulestream.ranking.queries import ABSENT, Queries
from rulestream.ranking.sources.grouped import LATEST, GroupedItems
from rulestream.ranking.sources.refit import refit, sample_of
from rulestream.ranking.sources.source import Source, strength
from rulestream.settings import Settings

OFFERED = 20  # of the surest items, and as many more that nobody has rated
LOOKED_AT = 400
FEWEST_RATINGS = 8
KNOWN_FROM = 20  # clicks and ratings, at which a visitor is no newcomer
# A refit is due when a young count has grown by a quarter, or an older one has doubled or gained MOST_NEWS.
YOUNG, MOST_NEWS = 1000, 100_000


class ClassifierSource(Source):
    name = "classifier"
    features = (strength("classifier"),)
    learns_from = "likes"

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._model, self._method = model, settings.classifier
        self._grouped: GroupedItems | None = None
        self._fitted_at = (0, 0, 0)

    def job(self) -> Callable[[], list[Record]] | None:
        model = self._model
        choices = model.ratings.changes + (model.recent.changes if model.profiles else 0)
        counts = choices, model.catalogue.changes, len(model.profiles)
        if choices < FEWEST_RATINGS or not counts[1]:
            return None
        if not (model.profiles or model.ratings.matrix.overall["typed"][0]):
            return None  # it would have nobody to speak of
        pairs = zip(counts, self._fitted_at, strict=True)
        if all(abs(now - then) <= min(then / 4 if then < YOUNG else then, MOST_NEWS) for now, then in pairs):
            return None
        self._fitted_at = counts
        return partial(refit, sample_of(model), model, self._method)

    def idle(self, queries: Queries) -> bool:
        return not (len(self._model.classifier.fitted.ranked) and self._newcomers(queries))

    def _newcomers(self, queries: Queries) -> list[int]:
        """Return the queries of those with a profile or a typed rating. A stranger gets the trending."""
        newcomers = np.empty((len(queries.asked), 3), "u8")
        found = newcomers[: _find_newcomers(queries, newcomers)].tolist()
        return [
            number for number, visitor, has_rated in found if has_rated or visitor in self._model.profiles
        ]

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        """Its work for a query is bounded by the number of items that it looks at, not by the budget."""
        classifier = self._model.classifier
        if self._grouped is None or self._grouped.fitted is not classifier.fitted:
            self._grouped = GroupedItems(self._model)
        self._grouped.catch_up()
        known: dict[tuple[Kind, int, bytes], bytes] = {}
        parts = []
        numbers = self._newcomers(queries)
        columns = queries.asked[["visitor", "allowed", "where", "where_end"]][numbers]
        for number, (visitor, allowed, where, where_end) in zip(numbers, columns.tolist(), strict=True):
            conditions = queries.conditions[where:where_end].tobytes() if where < where_end else b""
            asked = classifier.kind_of_visitor(visitor), allowed, conditions
            if asked not in known:
                filtered = allowed != ABSENT or where < where_end
                items, rules = self._grouped.liked(asked[0], LATEST if filtered else LOOKED_AT)
                if filtered:
                    among = passing(self._model.catalogue.rows, queries, number, items)
                    items, rules = items[among], rules[among]
                known[asked] = self._offers(self._grouped, items, rules)
            parts.append(known[asked])
        found = Evidence.read(bytearray().join(parts))
        found["query"] = np.repeat(numbers, [len(part) // EVIDENCE.itemsize for part in parts])
        return found

    def _offers(self, grouped: GroupedItems, items: Keys, rules: Ints) -> bytes:
        wanted = slots_of(self._model.ratings.matrix.items, items) < 0
        wanted[:OFFERED] = True
        chosen = np.flatnonzero(wanted)[: 2 * OFFERED]
        offers = grouped.evidence.take(rules[chosen])
        offers["item"] = items[chosen]
        return offers.tobytes()


@direct
def _find_newcomers(queries: Queries, newcomers: Keys) -> int:
    """For each, write the query's number, the visitor, and whether they have typed a rating."""
    count = 0
    for number in range(len(queries.asked)):
        query = queries.asked[number]
        ratings = queries.ratings[query.ratings : query.ratings_end]
        if query.clicks_end - query.history + len(ratings) < KNOWN_FROM:
            has_rated = False
            for rating in ratings:
                has_rated |= rating.explicit > 0
            newcomers[count, 0] = number
            newcomers[count, 1] = query.visitor
            newcomers[count, 2] = has_rated
            count += 1
    return count

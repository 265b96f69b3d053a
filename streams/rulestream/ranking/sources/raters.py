"""ASARM, neighbours and links as sources of evidence. They speak only of visitors who have ratings.

Of a customer who has only bought, the rules between likes say nearly as much for a fraction of the
work, so these methods leave such a customer to `likes` unless that source is off.
Likewise, where ratings are dense enough for the sequence model, they add nothing to it.
"""

from typing import ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt
from xxhash import xxh3_64_intdigest

from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import EVIDENCE, Evidence
from rulestream.mining.links import linked
from rulestream.mining.ratings.associations import associated
from rulestream.mining.ratings.collaborative import Method
from rulestream.mining.ratings.neighbours import liked_by_neighbours
from rulestream.mining.ratings.similar_items import similar_items
from rulestream.mining.rules.observations import RATED
from rulestream.model.model import Model
from rulestream.ranking.queries import ABSENT, ON_REQUEST, Queries
from rulestream.ranking.sources.source import Source, strength
from rulestream.settings import Settings

REMEMBERED = 2048  # visitors
KEEP_SECONDS, KEEP_GROWTH = 300, 1.05  # what was mined is stale after this long, or this many more ratings
COLUMNS = ("visitor", "example", "occasion", "now", "ratings", "ratings_end")


def _have_ratings(queries: Queries, typed_only: bool) -> npt.NDArray[np.bool_]:
    """Say for each query whether its visitor has any."""
    starts, ends = queries.asked["ratings"], queries.asked["ratings_end"]
    if typed_only:
        typed_before = np.append(0, queries.ratings["explicit"].cumsum())
        starts, ends = typed_before[starts], typed_before[ends]
    return starts < ends


class Mined(NamedTuple):
    ratings: int  # a hash of the visitor's own
    time: float
    changes: int  # the model's count of them
    suggestions: bytes


class RatingsSource(Source):
    """A rating re-mines its user, and later clicks reuse that. A request mines afresh and keeps nothing."""

    method: ClassVar[Method]
    least_support: ClassVar[int] = 0
    is_minor: ClassVar[bool] = True  # under a backlog, it mines only for requests
    learns_from = "likes"

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ratings = model.ratings
        self._vectors = model.vectors if settings.uses("embeddings") else None
        self._typed_only = settings.uses("likes")
        self._backlog_budget = settings.budget_ms / 2
        self._mined: dict[int, Mined] = {}

    def idle(self, queries: Queries) -> bool:
        if not len(queries.ratings) or (self._vectors and len(self._vectors.fitted.keys)):
            return True
        return self._typed_only and not queries.ratings["explicit"].any()

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        served = _have_ratings(queries, self._typed_only)
        if self.is_minor and budget_ms < self._backlog_budget:
            shed = served & (queries.asked["occasion"] != ON_REQUEST)
            self.misses += int(shed.sum())
            served &= ~shed
        numbers = np.flatnonzero(served)
        columns = (queries.asked[column][numbers].tolist() for column in COLUMNS)
        packed, found = queries.ratings.view("u1").data, []
        for visitor, example, occasion, now, start, end in zip(*columns, strict=True):
            own = xxh3_64_intdigest(packed[start * RATED.itemsize : end * RATED.itemsize])
            mined = self._mined.get(visitor) if example != ABSENT or occasion != ON_REQUEST else None
            if mined is None or mined.ratings != own or self._stale(mined, now):
                rater = self._ratings.rater(visitor, queries.ratings[start:end], now)
                suggestions = self._ratings.suggest(type(self).method, rater, budget_ms)
                self.misses += self._ratings.missed
                if self.least_support:
                    suggestions = suggestions[suggestions["support"] >= self.least_support]
                mined = Mined(own, now, self._ratings.changes, suggestions.tobytes())
                if example == ABSENT and occasion != ON_REQUEST:
                    self._remember(visitor, mined)
            found.append(mined.suggestions)
        evidence = Evidence.read(bytearray().join(found))
        evidence["query"] = numbers.repeat([len(one) // EVIDENCE.itemsize for one in found])
        return evidence

    def _stale(self, mined: Mined, now: float) -> bool:
        return abs(now - mined.time) > KEEP_SECONDS or self._ratings.changes > mined.changes * KEEP_GROWTH

    def _remember(self, visitor: int, mined: Mined) -> None:
        self.forget(visitor)
        self._mined[visitor] = mined
        if len(self._mined) > REMEMBERED:
            self.forget(next(iter(self._mined)))

    def forget(self, visitor: int) -> None:
        self._mined.pop(visitor, None)


class Asarm(RatingsSource):
    name = "asarm"
    features = (strength("asarm"),)
    method = associated
    is_minor = False
    least_support = 2  # one collaborator alone gives any article rule a confidence of 1


class Neighbours(RatingsSource):
    name = "neighbours"
    features = (strength("neighbours"),)
    method = liked_by_neighbours


class Links(RatingsSource):
    name = "links"
    features = (strength("links"),)
    method = linked


class SimilarItems(RatingsSource):
    name = "similar_items"
    switched_with = "neighbours"
    features = (strength("similar_items"),)
    method = similar_items

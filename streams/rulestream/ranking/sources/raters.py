"""ASARM, neighbours and links as sources of evidence. They speak only of visitors who have ratings.

The rules between likes say as much for a fraction of the work, once they rest on enough users. So unless
`likes` is off, these methods are kept for a visitor who has typed a rating, and whose latest like is rare.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.arrays.compiled import direct, u8
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.typed import ArrayOf, Ints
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

COMMON_FROM = 10  # likes of an item
REMEMBERED = 2048  # visitors
KEEP_SECONDS, KEEP_GROWTH = 300, 1.05  # what was mined is stale after this long, or this many more ratings
COLUMNS = ("visitor", "example", "occasion", "now", "ratings", "ratings_end")


@direct
def _find_served(queries: Queries, items: Rows, beside_likes: bool, numbers: Ints) -> int:
    """List the queries to mine for, and return how many."""
    count = 0
    for number in range(len(queries.asked)):
        query = queries.asked[number]
        typed, latest_like = False, u8(0)
        for rating in queries.ratings[query.ratings : query.ratings_end]:
            typed |= rating.explicit > 0
            latest_like = rating.item if rating.liked else latest_like
        slot = find(items, latest_like)
        is_rare = slot < 0 or items.headers[slot].likes < COMMON_FROM
        numbers[count] = number
        count += (typed and is_rare) if beside_likes else query.ratings < query.ratings_end
    return count


class Mined(NamedTuple):
    ratings: int  # a hash of the visitor's own
    time: float
    changes: int  # the model's count of them
    suggestions: bytes


class RatingsSource(Source):
    """A rating re-mines its user, and later clicks reuse that. A request mines afresh and keeps nothing."""

    method: ClassVar[Method]
    least_support: ClassVar[int] = 0
    learns_from = "likes"

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ratings = model.ratings
        self._beside_likes = settings.uses("likes")
        self._mined: dict[int, Mined] = {}

    def _served(self, queries: Queries) -> Ints:
        numbers = np.empty(len(queries.asked), "i8")
        return numbers[: _find_served(queries, self._ratings.matrix.items, self._beside_likes, numbers)]

    def idle(self, queries: Queries) -> bool:
        return not (len(queries.ratings) and len(self._served(queries)))

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        numbers = self._served(queries)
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

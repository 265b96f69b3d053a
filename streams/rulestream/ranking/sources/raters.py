"""ASARM, neighbours and links as sources of evidence. They speak only of visitors who have ratings."""

from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.arrays.compiled import Array
from rulestream.mining.ratings.collaborative import Method
from rulestream.mining.rules.observations import RATED
from rulestream.model.model import Model
from rulestream.ranking.queries import EVIDENCE, ON_REQUEST, Queries
from rulestream.settings import Settings

REMEMBERED = 2048  # visitors
KEEP_SECONDS, KEEP_GROWTH = 300, 1.05  # what was mined is stale after this long, or this many more ratings
NOTHING = np.zeros(0, EVIDENCE)
COLUMNS = ("visitor", "target", "occasion", "now", "ratings", "ratings_end")


class Mined(NamedTuple):
    ratings: int  # a hash of the visitor's own
    time: float
    changes: int  # the model's count of them
    suggestions: bytes


class RatingsSource:
    """A rating re-mines its user, and later clicks reuse that. A request mines afresh and keeps nothing."""

    def __init__(self, name: str, method: Method, _settings: Settings, model: Model) -> None:
        self.name, self.misses = name, 0
        self._method, self._ratings = method, model.ratings
        self._mined: dict[int, Mined] = {}

    def evidence(self, queries: Queries, budget_ms: float) -> Array:
        if not len(queries.ratings):
            return NOTHING
        numbers = np.flatnonzero(queries.asked["ratings"] < queries.asked["ratings_end"])
        columns = (queries.asked[column][numbers].tolist() for column in COLUMNS)
        packed, found = queries.ratings.view("u1").data, []
        for visitor, target, occasion, now, start, end in zip(*columns, strict=True):
            own = xxh3_64_intdigest(packed[start * RATED.itemsize : end * RATED.itemsize])
            mined = self._mined.get(visitor) if target or occasion != ON_REQUEST else None
            if mined is None or mined.ratings != own or self._stale(mined, now):
                rater = self._ratings.rater(visitor, queries.ratings[start:end], now)
                suggestions = self._ratings.suggest(self._method, rater, budget_ms)
                self.misses += self._ratings.missed
                mined = Mined(own, now, self._ratings.changes, suggestions.tobytes())
                if not target and occasion != ON_REQUEST:
                    self._remember(visitor, mined)
            found.append(mined.suggestions)
        evidence = np.frombuffer(bytearray().join(found), EVIDENCE)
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

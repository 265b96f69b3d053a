"""ASARM, neighbours and links as sources of evidence. They speak only of visitors who have ratings."""

from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.compiled import Array
from rulestream.mining.collaborative import Method
from rulestream.mining.nearby import SUGGESTION
from rulestream.model.model import Model
from rulestream.ranking.queries import EVIDENCE, ON_REQUEST, Queries
from rulestream.settings import Settings

REMEMBERED = 4096  # visitors
KEEP_SECONDS, KEEP_GROWTH = 300, 1.05  # what was mined is stale after this long, or this many more ratings
NOTHING = np.zeros(0, EVIDENCE)
FIELDS = list(SUGGESTION.names or ())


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
        columns = ("visitor", "target", "occasion", "now", "ratings", "ratings_end")
        found = []
        for visitor, target, occasion, now, start, end in zip(
            *(queries.asked[column][numbers].tolist() for column in columns), strict=True
        ):
            own = queries.ratings[start:end]
            mined = self._recall(visitor, own, now) if target or occasion != ON_REQUEST else None
            if mined is None:
                mined = self._mine(visitor, own, now, budget_ms)
                if not target and occasion != ON_REQUEST:
                    self._remember(visitor, mined)
            found.append(mined.suggestions)
        suggestions = np.frombuffer(b"".join(found), SUGGESTION)
        evidence = np.empty(len(suggestions), EVIDENCE)
        for field in FIELDS:
            evidence[field] = suggestions[field]
        evidence["query"] = numbers.repeat([len(one) // SUGGESTION.itemsize for one in found])
        return evidence

    def _recall(self, visitor: int, own: Array, now: float) -> Mined | None:
        mined = self._mined.get(visitor)
        if mined is None or abs(now - mined.time) > KEEP_SECONDS or mined.ratings != _hash(own):
            return None
        return mined if self._ratings.changes <= mined.changes * KEEP_GROWTH else None

    def _mine(self, visitor: int, own: Array, now: float, budget_ms: float) -> Mined:
        found = self._ratings.suggest(self._method, self._ratings.rater(visitor, own, now), budget_ms)
        self.misses += self._ratings.missed
        return Mined(_hash(own), now, self._ratings.changes, found.tobytes())

    def _remember(self, visitor: int, mined: Mined) -> None:
        self.forget(visitor)
        self._mined[visitor] = mined
        if len(self._mined) > REMEMBERED:
            self.forget(next(iter(self._mined)))

    def forget(self, visitor: int) -> None:
        self._mined.pop(visitor, None)


def _hash(own: Array) -> int:
    return xxh3_64_intdigest(own.view("u1").data)

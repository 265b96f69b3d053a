"""What a visitor is known by when a list is made, and what a source of evidence says in return."""

import struct
from typing import NamedTuple, Protocol

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.mining.evidence import EVIDENCE as EVIDENCE
from rulestream.mining.evidence import MAX_BODY as MAX_BODY

# The occasions for a list.
ON_CLICK, ON_RATING, ON_CLOSE, ON_REQUEST = range(4)

# Each pair of `x` and `x_end` is a span of one of the arrays in Queries.
QUERY = np.dtype(
    [
        ("visitor", "u8"),  # 0 for nobody
        ("target", "u8"),  # if set, this is a lesson: no list is wanted, and this item came next
        ("chosen", "u8"),  # the item just clicked or liked, if that is the occasion
        ("now", "f8"),  # for trends; never in the future
        ("time", "f8"),  # the event's own, for expiries
        ("history", "i4"),  # clicks of earlier sessions, oldest first, which end where `clicks` start
        ("clicks", "i4"),  # this session, oldest first; on a close, the session that closed
        ("clicks_end", "i4"),
        ("ratings", "i4"),  # in the order first rated; newer than the model's copy of them
        ("ratings_end", "i4"),
        ("excluded", "i4"),
        ("excluded_end", "i4"),
        ("allowed", "i4"),  # sorted keys; -1 allows all
        ("allowed_end", "i4"),
        ("top", "i2"),
        ("occasion", "u1"),
        ("include_seen", "u1"),
    ]
)
PACK_QUERY = struct.Struct("=QQQdd9ihB?")


class Queries(NamedTuple):
    asked: Array  # QUERY
    clicks: Array  # mining.observations.CLICK
    ratings: Array  # mining.observations.RATED
    keys: Array  # u8: the excluded and the allowed


class Source(Protocol):
    """A mining method, as the ranker sees it. It is built from the settings and the model."""

    name: str  # its `because.source`
    misses: int  # searches that ran out of budget; the caller reads and clears it

    def evidence(self, queries: Queries, budget_ms: float) -> Array:
        """Return EVIDENCE in order of query, with each item at most once for a query.

        The budget is for one query, and is turned into units of work so that a replay is repeatable.
        """
        ...

"""Collecting queries in Python, to be handed to the kernels all at once."""

from typing import NamedTuple

import numpy as np

from rulestream.compiled import Array
from rulestream.mining.observations import CLICK, RATED
from rulestream.ranking.queries import PACK_QUERY, QUERY, Queries

CLICK_BYTES, RATED_BYTES = CLICK.itemsize, RATED.itemsize


class Context(NamedTuple):
    """What is known of a visitor, as packed CLICKs and RATEDs."""

    visitor: int
    now: float
    history: bytes
    clicks: bytes
    ratings: bytes


class Wishes(NamedTuple):
    top: int
    include_seen: bool
    excluded: Array | None = None
    allowed: Array | None = None  # sorted


class Batch:
    def __init__(self) -> None:
        self._asked, self._clicks, self._ratings, self._keys = (
            bytearray(),
            bytearray(),
            bytearray(),
            bytearray(),
        )
        self.size = self.entries = 0

    @property
    def heavy(self) -> bool:
        return len(self._keys) + len(self._ratings) > 1 << 22

    def add(
        self,
        context: Context,
        occasion: int,
        wishes: Wishes,
        chosen: int = 0,
        target: int = 0,
        time: float = 0.0,
    ) -> int:
        """Add a query and return its number."""
        visitor, now, history, clicks, ratings = context
        top, include_seen, excluded, allowed = wishes
        first_click, first_rating = len(self._clicks), len(self._ratings)
        self._clicks += history + clicks
        self._ratings += ratings
        self._asked += PACK_QUERY.pack(
            visitor,
            target,
            chosen,
            now,
            max(now, time),
            first_click // CLICK_BYTES,
            (first_click + len(history)) // CLICK_BYTES,
            len(self._clicks) // CLICK_BYTES,
            first_rating // RATED_BYTES,
            len(self._ratings) // RATED_BYTES,
            *((-1, -1) if excluded is None else self._span(excluded)),
            *((-1, -1) if allowed is None else self._span(allowed)),
            top,
            occasion,
            include_seen,
        )
        self.entries += top
        self.size += 1
        return self.size - 1

    def _span(self, keys: Array) -> tuple[int, int]:
        self._keys += keys.data
        return len(self._keys) // 8 - len(keys), len(self._keys) // 8

    def queries(self) -> Queries:
        return Queries(
            np.frombuffer(self._asked, QUERY),
            np.frombuffer(self._clicks, CLICK),
            np.frombuffer(self._ratings, RATED),
            np.frombuffer(self._keys, "u8"),
        )

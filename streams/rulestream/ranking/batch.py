"""Collecting queries in Python, to be handed to the kernels all at once."""

from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.mining.rules.observations import CLICK, RATED
from rulestream.ranking.queries import PACK_QUERY, QUERY, Queries

CLICK_BYTES, RATED_BYTES = CLICK.itemsize, RATED.itemsize
HEAVY_BYTES = 1 << 22
NO_SPANS = (-1, -1, -1, -1)


class Context(msgspec.Struct, gc=False):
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
        self.size = self.entries = self._click_count = self._rating_count = 0
        self.heavy = False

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
        top, include_seen, excluded, allowed = wishes
        history, ratings = self._click_count, self._rating_count
        self._clicks += context.history + context.clicks
        self._click_count = len(self._clicks) // CLICK_BYTES
        spans = NO_SPANS
        if context.ratings or excluded is not None or allowed is not None:
            self._ratings += context.ratings
            self._rating_count = len(self._ratings) // RATED_BYTES
            spans = self._span(excluded) + self._span(allowed)
            self.heavy = len(self._keys) + len(self._ratings) > HEAVY_BYTES
        self._asked += PACK_QUERY.pack(
            context.visitor,
            target,
            chosen,
            context.now,
            time if time > context.now else context.now,
            history,
            history + len(context.history) // CLICK_BYTES,
            self._click_count,
            ratings,
            self._rating_count,
            *spans,
            top,
            occasion,
            include_seen,
        )
        self.entries += top
        self.size += 1
        return self.size - 1

    def _span(self, keys: Array | None) -> tuple[int, int]:
        if keys is None:
            return -1, -1
        self._keys += keys.data
        return len(self._keys) // 8 - len(keys), len(self._keys) // 8

    def queries(self) -> Queries:
        return Queries(
            np.frombuffer(self._asked, QUERY),
            np.frombuffer(self._clicks, CLICK),
            np.frombuffer(self._ratings, RATED),
            np.frombuffer(self._keys, "u8"),
        )

"""Collecting queries and training examples in Python, to be handed to the kernels all at once."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.events import Event
from rulestream.mining.rules.observations import CLICK, RATED
from rulestream.ranking.queries import ABSENT, Example, Queries, Query

CLICK_BYTES, RATED_BYTES, KEY_BYTES = CLICK.itemsize, RATED.itemsize, 8
HEAVY_BYTES = 1 << 22
NO_SPANS = (ABSENT,) * 4
NO_EXAMPLES = Example.zeros(0)


class Context(msgspec.Struct, gc=False):
    """What is known of a visitor, as packed CLICKs and RATEDs."""

    visitor: int
    now: float
    history: bytes
    clicks: bytes
    ratings: bytes


class RequestOptions(NamedTuple):
    top: int
    include_seen: bool
    excluded: Keys | None = None
    allowed: Keys | None = None  # sorted
    event: Event | None = None  # given if it has fields for the steps after scoring


class Request(NamedTuple):
    """A query that some step after scoring has work to do for."""

    number: int
    context: Context
    options: RequestOptions
    event: Event


class Batch:
    """An example's candidates are gathered just as a list's are, so each example has a query too."""

    def __init__(self) -> None:
        self._asked = bytearray()
        self._clicks = bytearray()
        self._ratings = bytearray()
        self._keys = bytearray()
        self._examples = bytearray()
        self._click_count = self._rating_count = 0
        self.size = 0
        self.now = 0.0  # that of its first query
        self.room = 0  # for the picks of all lists
        self.requests: list[Request] = []
        self.heavy = False

    def add(
        self,
        context: Context,
        occasion: int,
        options: RequestOptions,
        chosen: int = 0,
        time: float = 0.0,
        example: int = ABSENT,
    ) -> int:
        """Add a query and return its number."""
        top, include_seen, excluded, allowed, event = options
        history, ratings = self._click_count, self._rating_count
        self._clicks += context.history + context.clicks
        self._click_count = len(self._clicks) // CLICK_BYTES
        spans = NO_SPANS
        if context.ratings or excluded is not None or allowed is not None:
            self._ratings += context.ratings
            self._rating_count = len(self._ratings) // RATED_BYTES
            spans = self._span(excluded) + self._span(allowed)
            self.heavy = len(self._keys) + len(self._ratings) > HEAVY_BYTES
        self._asked += Query.packer.pack(
            context.visitor,
            chosen,
            context.now,
            time if time > context.now else context.now,
            history,
            history + len(context.history) // CLICK_BYTES,
            self._click_count,
            ratings,
            self._rating_count,
            *spans,
            example,
            self.room,
            top,
            occasion,
            include_seen,
        )
        if not self.size:
            self.now = context.now
        if event:
            self.requests.append(Request(self.size, context, options, event))
        self.room += top
        self.size += 1
        return self.size - 1

    def add_example(self, before: Context, occasion: int, targets: Sequence[int], include_seen: bool) -> None:
        """Teach the ranker that a visitor who was known by `before` went on to these items."""
        number = len(self._examples) // Example.packer.size
        self._examples += Example.packer.pack(*self._span(np.array(targets, "u8")))
        self.add(before, occasion, RequestOptions(0, include_seen), example=number)

    def _span(self, keys: Keys | None) -> tuple[int, int]:
        if keys is None:
            return ABSENT, ABSENT
        start = len(self._keys) // KEY_BYTES
        self._keys += keys.data
        return start, start + len(keys)

    def queries(self) -> Queries:
        return Queries(
            Query.read(self._asked),
            np.frombuffer(self._clicks, CLICK),
            np.frombuffer(self._ratings, RATED),
            np.frombuffer(self._keys, "u8"),
        )

    def examples(self) -> ArrayOf[Example]:
        return Example.read(self._examples) if self._examples else NO_EXAMPLES

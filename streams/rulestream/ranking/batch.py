"""Collecting queries and training examples in Python, to be handed to the kernels all at once."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.answers import Explained
from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.events import Event
from rulestream.mining.rules.observations import CLICK, RATED, Click, Purchase, Rated
from rulestream.mining.sieve import ANYTHING, Condition, Where
from rulestream.ranking.queries import ABSENT, Example, Queries, Query

CLICK_BYTES, RATED_BYTES, KEY_BYTES = CLICK.itemsize, RATED.itemsize, 8
PURCHASE_BYTES = Purchase.dtype.itemsize
CONDITION_BYTES = Condition.dtype.itemsize
HEAVY_BYTES = 1 << 22
NO_SPANS = (ABSENT,) * 6 + (0,) * 3
NOTHING_OFFERED = (0,) * 3  # the steps for `pin` and `fresh` set these fields
NO_PURCHASES = Purchase.zeros(0)
NO_EXAMPLES = Example.zeros(0)


class Context(msgspec.Struct, gc=False):
    """What is known of a visitor, as packed Clicks, Rateds and Purchases."""

    visitor: int
    now: float
    history: bytes
    clicks: bytes
    ratings: bytes
    purchases: bytes = b""
    passed: bytes = b""  # the keys of what a very long session met before `clicks`


class RequestOptions(NamedTuple):
    top: int  # with the entries that `offset` skips
    include_seen: bool
    depth: int = 0  # the ranked candidates that the list is chosen from
    room: int = 0  # for those, and for what steps add to them
    event: Event | None = None  # a plain request has none, nor anything below
    excluded: Keys | None = None
    allowed: Keys | None = None  # sorted
    in_hand: Keys | None = None
    where: bytes = b""  # packed Conditions
    quotas: bytes = b""
    boosts: Sequence[tuple[Where, float]] = ()
    shown: Sequence[int] = ()  # those of the excluded that other shelves of the page have
    blocked: Sequence[int] = ()  # and those that a blocked rule leads to


OF_EXAMPLES = RequestOptions(0, False), RequestOptions(0, True)  # by `include_seen`


class Request(NamedTuple):
    """A query that is not plain, so that a kind or a step may have work to do for it."""

    number: int
    context: Context
    options: RequestOptions
    event: Event
    time: float  # its own; `context.now` of a request moves only in steps, or as things are learned


class Batch:
    """Queries of one kind. An example has a query too, as its candidates are gathered like a list's."""

    def __init__(self, kind: str = "next") -> None:
        self.kind = kind
        self._asked = bytearray()
        self._clicks = bytearray()
        self._ratings = bytearray()
        self._purchases = bytearray()
        self._keys = bytearray()
        self._conditions = bytearray()
        self._examples = bytearray()
        self._click_count = self._rating_count = self._purchase_count = 0
        self.size = 0
        self.now = 0.0  # that of its first query
        self.ranked_room = self.room = 0  # for the picks of all queries: those ranked, and those chosen
        self.requests: list[Request] = []
        self.heavy = False
        # By query, once the batch has run.
        self.lists: list[bytes] = []
        self.explained: dict[int, dict[str, Explained]] = {}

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
        history, ratings, purchases = self._click_count, self._rating_count, self._purchase_count
        self._clicks += context.history + context.clicks
        self._click_count = len(self._clicks) // CLICK_BYTES
        if context.ratings:
            self._ratings += context.ratings
            self._rating_count = len(self._ratings) // RATED_BYTES
        if context.purchases:
            self._purchases += context.purchases
            self._purchase_count = len(self._purchases) // PURCHASE_BYTES
        spans: tuple[int, ...] = NO_SPANS
        if options.event:
            spans = self._spans(options)
            self.requests.append(Request(self.size, context, options, options.event, max(time, context.now)))
        if options.event or context.ratings or context.purchases:
            packed = self._keys, self._ratings, self._purchases, self._conditions
            self.heavy = sum(map(len, packed)) > HEAVY_BYTES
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
            purchases,
            self._purchase_count,
            *spans,
            example,
            self.ranked_room,
            options.depth,
            self.room,
            options.top,
            occasion,
            options.include_seen,
            *NOTHING_OFFERED,
        )
        if not self.size:
            self.now = context.now
        self.ranked_room += options.room
        self.room += options.top
        self.size += 1
        return self.size - 1

    def add_example(self, before: Context, occasion: int, targets: Sequence[int], include_seen: bool) -> None:
        """Teach the ranker that a visitor who was known by `before` went on to these items."""
        number = len(self._examples) // Example.packer.size
        start = len(self._keys) // KEY_BYTES
        self._keys.extend(array("Q", targets).tobytes())
        self._examples += Example.packer.pack(start, start + len(targets))
        self.add(before, occasion, OF_EXAMPLES[include_seen], example=number)

    def _spans(self, options: RequestOptions) -> tuple[int, ...]:
        bounds = [len(self._conditions) // CONDITION_BYTES]
        for packed in (options.where, options.quotas):
            self._conditions += packed
            bounds.append(len(self._conditions) // CONDITION_BYTES)
        return (
            *self._span(options.excluded),
            *self._span(options.allowed),
            *self._span(options.in_hand),
            *bounds,
        )

    def _span(self, keys: Keys | None) -> tuple[int, int]:
        if keys is None:
            return ABSENT, ABSENT
        start = len(self._keys) // KEY_BYTES
        self._keys += keys.data
        return start, start + len(keys)

    def queries(self) -> Queries:
        return Queries(
            Query.read(self._asked),
            Click.read(self._clicks),
            Rated.read(self._ratings),
            Purchase.read(self._purchases) if self._purchases else NO_PURCHASES,
            np.frombuffer(self._keys, "u8"),
            Condition.read(self._conditions) if self._conditions else ANYTHING,
        )

    def examples(self) -> ArrayOf[Example]:
        return Example.read(self._examples) if self._examples else NO_EXAMPLES

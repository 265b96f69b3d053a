"""Answers as users read them."""

from datetime import datetime
from typing import Generic, TypeAlias, TypeVar

import msgspec

Items = TypeVar("Items")


class Because(msgspec.Struct, rename={"body": "if"}):
    """The strongest evidence for an entry: `support` sessions or transactions back the rule."""

    source: str
    body: list[str]
    support: int
    confidence: float


class Entry(msgspec.Struct, omit_defaults=True):
    item: str
    score: float
    predicted_rating: float | None = None
    because: Because | None = None


class Envelope(msgspec.Struct, Generic[Items], omit_defaults=True, gc=False):
    """A ranked list, best first, and the event that caused it."""

    user: str | None
    event: str | None
    trigger: str
    seq: int
    time: datetime
    items: Items  # the ranker writes these as ready JSON; readers get entries
    session: str | None = None
    placement: str | None = None
    degraded: bool = False


Answer: TypeAlias = Envelope[list[Entry]]


class Related(msgspec.Struct):
    """The items that go with one item, best first."""

    item: str
    items: list[Entry]

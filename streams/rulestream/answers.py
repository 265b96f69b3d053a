"""Answers as users read them."""

from datetime import datetime
from typing import Any, Generic, TypeAlias, TypeVar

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
    attributes: dict[str, Any] | None = None  # those that the request named under `with`


class Explained(msgspec.Struct, omit_defaults=True):
    """Where an item that the request named under `explain` stands, or what kept it out."""

    rank: int | None  # from 1, counting the entries that `offset` skips; None if it is not in the list
    detail: str
    kept_out: str | None = None  # one of a few fixed words
    score: float | None = None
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
    list_id: str | None = msgspec.field(default=None, name="list")  # for a defined placement, as is the next
    variant: str | None = None
    ignored: list[str] | None = None  # the request's fields that meant nothing
    explained: dict[str, Explained] | None = None


Answer: TypeAlias = Envelope[list[Entry]]


class Related(msgspec.Struct):
    """The items that go with one item, best first."""

    item: str
    items: list[Entry]


def amended(document: bytes, **members: Any) -> bytes:
    """Return the JSON of an answer or an event with some members changed."""
    return msgspec.json.encode(msgspec.json.decode(document, type=dict[str, msgspec.Raw]) | members)

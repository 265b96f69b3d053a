"""The fields that say who did what, and when."""

from typing import Annotated

import msgspec
from msgspec import Meta

from rulestream.events.limits import MAX_BASKET, MAX_ID_LENGTH
from rulestream.events.types import EventType
from rulestream.events.values import Id, Number


class Basics(msgspec.Struct, omit_defaults=True, gc=False):
    type: EventType | None = None
    user: Id | None = None
    session: Id | None = None
    item: Id | None = None
    id: Id | None = None
    time: Number | None = None
    respond: bool | None = None
    learn: bool | None = None
    action: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | None = None
    items: Annotated[list[Id], Meta(max_length=MAX_BASKET)] | None = None
    rating: Number | None = None

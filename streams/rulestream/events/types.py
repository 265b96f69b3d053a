"""The table of event types. A new type is a row here, and a handler in the stage that owns it."""

from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from rulestream.events.basics import Basics

VISITOR = ("user", "session")


class TypeRow(NamedTuple):
    needs: tuple[tuple[str, ...], ...]  # at least one field of every group
    answered: bool = True
    # The field whose id picks the partition of Count that handles it. Without one, Visit does, by visitor.
    key: str | None = None


TYPES = {
    "click": TypeRow(needs=(VISITOR, ("item", "items"))),
    "rating": TypeRow(needs=(("user",), ("item",), ("rating",))),
    "session_close": TypeRow(needs=(VISITOR,)),
    "request": TypeRow(needs=()),
    "item": TypeRow(needs=(("item",),), answered=False, key="item"),
    "rule": TypeRow(needs=(("item",), ("items",)), answered=False, key="item"),
    "profile": TypeRow(needs=(("user",), ("attributes",)), answered=False),
    "forget": TypeRow(needs=(VISITOR,)),
    "placement": TypeRow(needs=(("placement",),), answered=False),
    "impression": TypeRow(needs=(("list",),), answered=False),
    "login": TypeRow(needs=(("user",), ("session",)), answered=False),
}
NEEDS = {name: row.needs for name, row in TYPES.items()}

if TYPE_CHECKING:
    EventType: TypeAlias = str
else:
    EventType = Literal[tuple(TYPES)]


def record_key(event: "Basics") -> bytes | None:
    """Return the Kafka key that keeps a visitor's events, or an item's, in order."""
    field = TYPES[event.type].key if event.type else None
    if event.type == "placement":
        field = "placement"
    key = getattr(event, field) if field else event.user or event.session
    return key.encode() if key else None

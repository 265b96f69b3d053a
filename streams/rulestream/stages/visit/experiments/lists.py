"""Giving a request its variant, and reading from an answer which list was served."""

import struct

import msgspec
from xxhash import xxh3_64_intdigest

from rulestream.events import Event
from rulestream.experiments.list_ids import ListId
from rulestream.experiments.orders import Moment
from rulestream.experiments.placements import Placement
from rulestream.experiments.registry import Registry
from rulestream.formats import visitor_key
from rulestream.stages.messages import Placed, Routed
from rulestream.stages.visit.experiments.notes import Listed

_OCCASION = struct.Struct("<QQd")


class _Entry(msgspec.Struct):
    item: str


class ServedList(msgspec.Struct):
    """The little of an answer that is counted."""

    items: list[_Entry]
    id: str | None = msgspec.field(default=None, name="list")

    def names(self) -> list[str]:
        return [entry.item for entry in self.items]


read_answer = msgspec.json.Decoder(ServedList).decode


def session_of(event: Event) -> int:
    """Return the anonymous visitor whom the event's user was, or 0."""
    return visitor_key(None, event.session) if event.user else 0


def moment_of(routed: Routed) -> Moment:
    """A replay has no log, so there `waited` is infinite, and the arrival is all that is known."""
    logged = routed.arrival - routed.waited
    return Moment(routed.now, logged if logged > 0 else routed.arrival)


def listed(routed: Routed, list_id: ListId, registry: Registry) -> Listed:
    """Take the event as it was sent, without its variant's fields."""
    event = routed.event
    who = routed.visitor, session_of(event), moment_of(routed)
    return Listed(*who, list_id, event.user is not None, registry.is_overridden(event, list_id.arm))


def place(routed: Routed, placement: Placement, registry: Registry, seed: int) -> tuple[Placed, ListId]:
    """Return the event with its variant's fields under its own.

    A user with no `seed` yet gets their session's variant, and so keeps it through a login. An event that is
    answered again gets the same list id.
    """
    event = routed.event
    occasion = routed.fingerprint() or _OCCASION.pack(routed.visitor, routed.position, routed.arrival)
    serial = xxh3_64_intdigest(occasion + placement.name.encode())
    arm = placement.arm_of(seed or session_of(event) or routed.visitor or serial)
    list_id = ListId.new(arm, serial, routed.visitor, counted=event.learn is not False)

    fields = registry.fields(placement.name, arm.variant)
    lacking = {name: value for name, value in fields.items() if getattr(event, name) is None}
    if event.item or event.type != "request":
        lacking.pop("items", None)  # it has its own in hand
    event = msgspec.structs.replace(event, **lacking)
    variant = placement.comparisons[-1].variants[arm.variant].name
    fixed = routed.position, routed.visitor, routed.time, routed.arrival
    return Placed(*fixed, event, routed.waited, list_id=list_id.text(), variant=variant), list_id

"""The fields that shape a list, and their check. Any event that is answered may have them."""

from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta, field

from rulestream.events.basics import Basics
from rulestream.events.controls import SHAPES, clean_control
from rulestream.events.limits import MAX_ATTRIBUTES, MAX_LISTED, BadEventError
from rulestream.events.values import Id, Ids, storable
from rulestream.events.where import check_where
from rulestream.settings import MAX_TOP


class RequestFields(Basics):
    top: Annotated[int, Meta(ge=0, le=MAX_TOP)] | None = None
    include_seen: bool | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_LISTED)] | None = None
    candidates: Annotated[list[Id], Meta(max_length=MAX_LISTED)] | None = None
    where: Annotated[dict[str, Any], Meta(max_length=MAX_ATTRIBUTES)] | None = None
    predict: bool | None = None
    placement: Id | None = None
    exclude_bought: bool | None = None
    # The controls. controls.py has the shape of each.
    kind: Any = None
    days: Any = None
    pin: Any = None
    boost: Any = None
    max_per: Any = None
    offset: Any = None
    rotate: Any = None
    fresh: Any = None
    with_: Any = field(default=None, name="with")
    explain: Any = None


CONTROLS = {name: "with_" if name == "with" else name for name in SHAPES}  # with each one's attribute
controls_of = attrgetter(*CONTROLS.values())
NO_CONTROLS = controls_of(RequestFields())


def clean_request(event: RequestFields, ids: Ids) -> list[str]:
    """A malformed control refuses a request. Any other event only loses it, and its name is returned.

    Sites use such common names as `kind` for things of their own, and no click should be lost to that.
    """
    if event.placement is not None:
        event.placement = ids.optional(event.placement, "placement")
    if event.exclude:
        event.exclude = ids.several(event.exclude, "exclude")
    if event.candidates:
        event.candidates = ids.several(event.candidates, "candidates")
    if event.where:
        check_where(event.where, "where")
        event.where = storable(event.where)
    return _clean_controls(event) if controls_of(event) != NO_CONTROLS else []


def _clean_controls(event: RequestFields) -> list[str]:
    dropped = []
    for name, attribute in CONTROLS.items():
        if (given := getattr(event, attribute)) is None:
            continue
        try:
            setattr(event, attribute, clean_control(name, given))
        except BadEventError:
            if event.type == "request":
                raise
            setattr(event, attribute, None)
            dropped.append(name)
    return dropped

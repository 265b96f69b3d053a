"""The fields that shape a list, and their check. Any event that is answered may have them."""

from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta, field, msgpack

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
_SHELF = ("where", *CONTROLS.values())
_shelf_of = attrgetter(*_SHELF)
_NO_SHELF = _shelf_of(RequestFields())

# A page sends the same shelf over and over, and checking it would cost as much as ranking it.
REMEMBERED, LONGEST_REMEMBERED = 1024, 4096  # shelves, and the bytes of one
_cleaned: dict[bytes, list[tuple[str, Any]]] = {}  # events share these values, and so never change them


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
    if _shelf_of(event) == _NO_SHELF:
        return []
    try:
        given = msgpack.encode(_shelf_of(event))
    except OverflowError:  # an integer of more than 64 bits
        return _clean_shelf(event)
    if given in _cleaned:
        for attribute, value in _cleaned[given]:
            setattr(event, attribute, value)
        return []
    dropped = _clean_shelf(event)
    if not dropped and len(given) <= LONGEST_REMEMBERED:
        if len(_cleaned) >= REMEMBERED:
            _cleaned.clear()
        _cleaned[given] = [pair for pair in zip(_SHELF, _shelf_of(event), strict=True) if pair[1] is not None]
    return dropped


def _clean_shelf(event: RequestFields) -> list[str]:
    if event.where:
        check_where(event.where, "where")
        event.where = storable(event.where)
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

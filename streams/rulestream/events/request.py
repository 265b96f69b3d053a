"""The fields that shape a list, and their check. Any event that is answered may have them."""

from typing import Annotated, Any

from msgspec import Meta

from rulestream.events.basics import Basics
from rulestream.events.limits import MAX_ATTRIBUTES, MAX_LISTED, BadEventError
from rulestream.events.values import Id, Ids, storable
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


def clean_request(event: RequestFields, ids: Ids) -> None:
    if event.placement is not None:
        event.placement = ids.optional(event.placement, "placement")
    if event.exclude:
        event.exclude = ids.several(event.exclude, "exclude")
    if event.candidates:
        event.candidates = ids.several(event.candidates, "candidates")
    if event.where:
        _check_where(event.where)
        event.where = storable(event.where)


def _check_where(where: dict[str, Any]) -> None:
    for name, wanted in where.items():
        if isinstance(wanted, dict):
            fine = wanted.keys() <= {"min", "max"} and all(type(v) in (int, float) for v in wanted.values())
        else:
            fine = not any(
                isinstance(v, dict | list) for v in (wanted if isinstance(wanted, list) else [wanted])
            )
        if not fine:
            detail = f"`where.{name:.60}` must be a value, a list of values, or numbers under `min` and `max`"
            raise BadEventError("bad_value", detail)

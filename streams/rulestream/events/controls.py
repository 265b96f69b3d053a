"""The controls of a shelf: the shape of each, its limits, and its check."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rulestream.events.limits import MAX_ID_LENGTH, BadEventError
from rulestream.events.values import Ids, storable
from rulestream.events.where import check_where
from rulestream.settings import MAX_TOP

KINDS = ("next", "together", "similar", "buy_again", "best_sellers", "trending", "new", "recent")
MAX_OFFSET = 1000
MAX_PINS = 50
MAX_BOOSTS = 20
MAX_BOOST = 1e6
MAX_QUOTAS = 8  # attributes under `max_per`
MAX_WITH = 32
MAX_EXPLAINED = 20
MAX_DAYS = 366

Name = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Place = Annotated[int, Meta(ge=1, le=MAX_OFFSET + MAX_TOP)]


class Boost(msgspec.Struct, forbid_unknown_fields=True):
    where: dict[str, Any]
    by: Annotated[float, Meta(ge=0, le=MAX_BOOST)]


class Fresh(msgspec.Struct, forbid_unknown_fields=True):
    slots: Annotated[int, Meta(ge=0, le=MAX_TOP)] = 1
    hours: Annotated[float, Meta(gt=0, le=24 * MAX_DAYS)] = 24.0


# By the name that users write. An event holds each as plain JSON data of this shape.
SHAPES: dict[str, Any] = {
    "kind": Literal[KINDS],
    "days": Annotated[float, Meta(gt=0, le=MAX_DAYS)],
    "pin": Annotated[dict[Name, Place], Meta(max_length=MAX_PINS)],
    "boost": Annotated[list[Boost], Meta(max_length=MAX_BOOSTS)],
    "max_per": Annotated[dict[Name, Place], Meta(max_length=MAX_QUOTAS)],
    "offset": Annotated[int, Meta(ge=0, le=MAX_OFFSET)],
    "rotate": Annotated[float, Meta(ge=0, le=1)],
    "fresh": Fresh,
    "with": Annotated[list[Name], Meta(max_length=MAX_WITH)],
    "explain": Annotated[list[str | int | float], Meta(max_length=MAX_EXPLAINED)],
}
_AS_GIVEN = Ids(())


def clean_control(name: str, given: Any) -> Any:
    """Return a control's value with its defaults filled in, or raise an error that names it."""
    if name == "kind" and given not in KINDS:
        raise BadEventError("bad_value", f"`kind` takes {', '.join(KINDS)}, not {given!r:.60}")
    try:
        value = msgspec.convert(given, SHAPES[name])
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `")
        inner = path.rpartition("$")[2].rstrip("`")
        raise BadEventError("bad_value", f"`{name}{inner:.60}` is malformed: {problem:.200}") from None
    if name == "boost":
        for number, boost in enumerate(value):
            check_where(boost.where, f"boost[{number}].where")
        return [{"where": storable(boost.where), "by": boost.by} for boost in value]
    if name == "pin" and len(set(value.values())) < len(value):
        raise BadEventError("bad_value", "`pin` gives one place to two articles")
    if name == "explain":
        return _AS_GIVEN.several(value, name)
    return msgspec.structs.asdict(value) if name == "fresh" else value

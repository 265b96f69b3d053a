"""The check of a `placement` event."""

from typing import Any

import msgspec

from rulestream.events.basics import Basics
from rulestream.events.event import Event
from rulestream.events.limits import BadEventError
from rulestream.events.request import RequestFields, clean_request
from rulestream.events.values import Ids, parse_number, storable

MAX_PLACEMENTS = 200
MAX_VARIANTS = 20
MAX_NAME_LENGTH = 100  # of a placement or a variant
MAX_VARIANTS_BYTES = 64 * 1024
MAX_SHARE = 1e9
GOALS = ("revenue", "orders", "clicks")

# What a variant may hold, as users spell it: all that shapes a list, and nothing that says who asks.
VARIANT_FIELDS = {"items", *RequestFields.__struct_encode_fields__[len(Basics.__struct_fields__) :]} - {
    "placement"
}
_ATTRIBUTES = dict(zip(Event.__struct_encode_fields__, Event.__struct_fields__, strict=True))
_PLAIN_IDS = Ids(())


def clean_placement(event: Event) -> None:
    if event.placement is None:
        raise BadEventError("missing_field", "a placement event needs a `placement` that is no placeholder")
    if len(event.placement) > MAX_NAME_LENGTH:
        raise BadEventError("too_large", f"`placement` is longer than {MAX_NAME_LENGTH} characters")
    if event.goal is not None and event.goal not in GOALS:
        raise BadEventError("bad_value", f"`goal` takes {', '.join(GOALS)}, not {event.goal!r:.60}")
    event.user = event.session = None
    variants = event.variants
    if variants is None:
        return
    if variants is msgspec.UNSET:
        raise BadEventError("missing_field", "a placement event needs `variants`; null removes the placement")
    if not (isinstance(variants, dict) and variants):
        raise BadEventError("bad_type", "`variants` must give one or more variants by name, or be null")
    if len(variants) > MAX_VARIANTS:
        raise BadEventError("too_large", f"`variants` has {len(variants)} names; the limit is {MAX_VARIANTS}")
    if len(msgspec.json.encode(variants)) > MAX_VARIANTS_BYTES:
        raise BadEventError("too_large", f"`variants` is larger than {MAX_VARIANTS_BYTES} bytes")
    event.variants = {name: _clean_variant(name, fields) for name, fields in variants.items()}
    _check_shares({name: fields.get("share") for name, fields in event.variants.items()})


def _clean_variant(name: str, given: Any) -> dict[str, Any]:
    path = f"variants.{name:.{MAX_NAME_LENGTH}}"
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BadEventError("bad_value", f"`{path}` needs a name of 1 to {MAX_NAME_LENGTH} characters")
    if not isinstance(given, dict):
        raise BadEventError("bad_type", f"`{path}` must be an object of request fields")
    if unknown := given.keys() - VARIANT_FIELDS - {"share"}:
        known = ", ".join(sorted(VARIANT_FIELDS))
        raise BadEventError("bad_value", f"`{path}.{min(unknown):.60}` is unknown; use share, {known}")
    fields: dict[str, Any] = storable(given)
    if (share := fields.get("share")) is not None:
        number = parse_number(None if isinstance(share, bool) else share, f"{path}.share", 0, MAX_SHARE)
        fields["share"] = int(number) if number.is_integer() else number
    try:
        request_fields(fields)
    except msgspec.ValidationError as error:
        raise BadEventError("bad_type", str(error)[:300].replace("`$.", f"`$.{path}.")) from None
    except BadEventError as error:
        raise BadEventError(error.cause, f"in `{path}`, {error}") from None
    return fields


def _check_shares(shares: dict[str, float | None]) -> None:
    """With no shares at all, the variants get equal ones."""
    lacking = [name for name, share in shares.items() if share is None]
    if lacking and len(lacking) < len(shares):
        raise BadEventError("missing_field", f"`variants.{lacking[0]}.share` is needed, as others have one")
    if not lacking and not any(shares.values()):
        raise BadEventError("bad_value", "`variants` needs a `share` above 0")


def request_fields(variant: dict[str, Any]) -> dict[str, Any]:
    """Return a variant's fields as a clean request holds them, by the names of Event's attributes."""
    given = {name: value for name, value in variant.items() if name in VARIANT_FIELDS}
    request = msgspec.convert(given | {"type": "request"}, Event)
    if request.items is not None:
        request.items = _PLAIN_IDS.several(request.items, "items") or None
    clean_request(request, _PLAIN_IDS)
    return {_ATTRIBUTES[name]: getattr(request, _ATTRIBUTES[name]) for name in given}

"""Events as users send them: their fields, their limits, and the check that cleans them."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Meta, UnsetType

from rulestream.settings import MAX_TOP, SettingError, Settings

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_ID_LENGTH = 1024
MAX_BASKET = 2000
MAX_LISTED = 20_000
MAX_ATTRIBUTES = 256
LATEST_TIME = 2_840_140_800  # a time from the year 2060 on comes from a broken clock

EventType: TypeAlias = Literal["click", "rating", "session_close", "request", "item", "profile", "forget"]

# What each type needs: at least one field of every group.
NEEDS: dict[str, tuple[tuple[str, ...], ...]] = {
    "click": (("user", "session"), ("item", "items")),
    "rating": (("user",), ("item",), ("rating",)),
    "session_close": (("user", "session"),),
    "request": (),
    "item": (("item",),),
    "profile": (("user",), ("attributes",)),
    "forget": (("user", "session"),),
}

# Decoding accepts the loose forms; the rest of the program sees only the clean ones.
if TYPE_CHECKING:
    Id: TypeAlias = str
    Number: TypeAlias = float
else:
    Id = str | int | float
    Number = str | int | float


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    """Something that happened on a site, or a request for a list."""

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
    top: Annotated[int, Meta(ge=0, le=MAX_TOP)] | None = None
    include_seen: bool | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_LISTED)] | None = None
    candidates: Annotated[list[Id], Meta(max_length=MAX_LISTED)] | None = None
    where: Annotated[dict[str, Any], Meta(max_length=MAX_ATTRIBUTES)] | None = None
    predict: bool | None = None
    placement: Id | None = None
    attributes: Annotated[dict[str, Any], Meta(max_length=MAX_ATTRIBUTES)] | None = None
    available: bool | None = None
    expires: Number | UnsetType | None = UNSET  # null lifts an expiry
    timeout_ms: Annotated[float, Meta(ge=0, le=60_000)] | None = None


class BadEventError(ValueError):
    """An event is refused. `cause` is one of a few fixed words; the message gives the detail."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def record_key(event: Event) -> bytes | None:
    """Return the Kafka key that keeps a visitor's events, or an item's, in order."""
    key = event.item if event.type == "item" else event.user or event.session
    return key.encode() if key else None


def parse_time(value: str | float, name: str = "time") -> float:
    """Return Unix seconds for ISO 8601 text or for Unix seconds, milli-, micro- or nanoseconds."""
    try:
        try:
            seconds = float(value)
        except ValueError:
            moment = datetime.fromisoformat(str(value).strip())
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if not abs(seconds) < 1e21:
            raise ValueError
    except (ValueError, OverflowError):
        detail = f"`{name}` is {value!r:.60}, which is neither ISO 8601 nor a Unix time"
        raise BadEventError("bad_value", detail) from None
    while abs(seconds) >= 1e11:
        seconds /= 1000
    return seconds


def _text(value: Any, name: str) -> str:
    if type(value) is float:
        if not (value.is_integer() and abs(value) < 2**53):
            raise BadEventError("bad_type", f"`{name}` is {value}, but an id is text or a whole number")
        value = int(value)
    text = str(value)
    if not text:
        raise BadEventError("bad_value", f"`{name}` is empty")
    if len(text) > MAX_ID_LENGTH:
        raise BadEventError("too_large", f"`{name}` is longer than {MAX_ID_LENGTH} characters")
    return text


def _texts(values: list[str] | None, name: str) -> list[str] | None:
    return values and list(dict.fromkeys(_text(value, name) for value in values))


def _optional(value: Any, name: str) -> str | None:
    """Forms and templates send an empty string for an id they do not have."""
    if type(value) is str and len(value) <= MAX_ID_LENGTH:
        return value or None
    return None if value is None else _text(value, name)


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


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


def _storable(value: Any) -> Any:
    """Turn integers wider than 64 bits into text."""
    if isinstance(value, dict):
        return {name: _storable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def at_path(document: dict[str, Any], path: str) -> Any:
    if path in document:
        return document[path]
    first, _, rest = path.partition(".")
    inner = document.get(first)
    return at_path(inner, rest) if isinstance(inner, dict) else None


class EventDecoder:
    """Turns JSON into a clean event, or raises BadEventError.

    >>> event = EventDecoder(Settings()).decode(b'{"user": 42, "item": "a", "rating": "5"}', "rating")
    >>> event.user, event.rating
    ('42', 5.0)
    """

    def __init__(self, settings: Settings) -> None:
        if unknown := settings.field.keys() - Event.__struct_fields__:
            raise SettingError(f"--field takes {', '.join(Event.__struct_fields__)}, not {min(unknown)!r}")
        self._paths = settings.field
        self._max_rating = settings.max_rating
        self._parse: Callable[[bytes], Event] = (
            self._map if self._paths else msgspec.json.Decoder(Event).decode
        )

    def decode(self, raw: bytes | None, default_type: EventType | None = None) -> Event:
        if raw is None:
            raise BadEventError("tombstone", "the record has no value")
        if len(raw) > MAX_BYTES:
            raise BadEventError("too_large", f"the event has {len(raw)} bytes; the limit is {MAX_BYTES}")
        try:
            event = self._parse(raw)
            if raw.count(b"[") + raw.count(b"{") > MAX_DEPTH and _too_deep(msgspec.json.decode(raw)):
                raise RecursionError
        except RecursionError:
            raise BadEventError("too_deep", f"the event is nested more than {MAX_DEPTH} deep") from None
        except msgspec.ValidationError as error:
            raise BadEventError("bad_type", str(error)[:300]) from None
        except ValueError as error:
            raise BadEventError("not_json", str(error)[:300]) from None
        event.type = event.type or default_type
        return self._clean(event)

    def _map(self, raw: bytes) -> Event:
        document = msgspec.json.decode(raw, type=dict[str, Any])
        mapped = {name: at_path(document, path) for name, path in self._paths.items()}
        return msgspec.convert(document | {k: v for k, v in mapped.items() if v is not None}, Event)

    def _clean(self, event: Event) -> Event:
        if event.type is None:
            raise BadEventError("missing_field", "the event needs `type`")
        event.user = _optional(event.user, "user")
        event.session = _optional(event.session, "session")
        event.item = _optional(event.item, "item")
        event.id = _optional(event.id, "id")
        if event.time is not None:
            time = parse_time(event.time)
            event.time = time if time < LATEST_TIME else None
        if event.items is not None:
            event.items = _texts(event.items, "items") or None
        for group in NEEDS[event.type]:
            if getattr(event, group[0]) is None and getattr(event, group[-1]) is None:
                raise BadEventError("missing_field", f"a {event.type} event needs `{'` or `'.join(group)}`")
        event.rating = self._rating(event.rating) if event.type == "rating" else None
        if event.expires is not UNSET and event.expires is not None:
            event.expires = parse_time(event.expires, "expires")
        if event.placement is not None:
            event.placement = _optional(event.placement, "placement")
        if event.exclude or event.candidates:
            event.exclude = _texts(event.exclude, "exclude")
            event.candidates = _texts(event.candidates, "candidates")
        if event.where:
            _check_where(event.where)
        if event.where or event.attributes:
            event.where, event.attributes = _storable(event.where), _storable(event.attributes)
        return event

    def _rating(self, value: Any) -> float:
        try:
            rating = float(value)
        except (ValueError, OverflowError):
            rating = math.nan
        if not math.isfinite(rating) or rating < -1e6:
            raise BadEventError("bad_value", f"`rating` is {value!r:.60}, which is not a usable number")
        if rating > self._max_rating:
            raise BadEventError(
                "bad_value", f"`rating` is {rating:g}, above --max-rating {self._max_rating:g}"
            )
        return rating

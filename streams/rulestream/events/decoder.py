"""The one check that every event passes, whether it came by Kafka, by HTTP or in a file."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import UNSET

from rulestream.events.actions import PURCHASE, action_of
from rulestream.events.event import FIELDS, Event
from rulestream.events.limits import EARLIEST_TIME, LATEST_TIME, MAX_BYTES, MAX_DEPTH, BadEventError
from rulestream.events.placement import clean_placement
from rulestream.events.request import RequestFields, clean_request
from rulestream.events.types import TYPES, EventType
from rulestream.events.values import Ids, parse_number, parse_time, storable
from rulestream.settings import SettingError, Settings

MAX_VALUE = 1e15  # so that sums of revenue stay finite
MOST_IGNORED, LONGEST_IGNORED = 32, 100  # names in one answer, and characters of each
REQUEST_FIELDS = {*RequestFields.__struct_encode_fields__, "timeout_ms"} - {"action", "rating"}

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def at_path(document: dict[str, Any], path: str) -> Any:
    if path in document:
        return document[path]
    first, _, rest = path.partition(".")
    inner = document.get(first)
    return at_path(inner, rest) if isinstance(inner, dict) else None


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


class EventDecoder:
    """Turns JSON into a clean event, or raises BadEventError.

    >>> event = EventDecoder(Settings()).decode(b'{"user": 42, "item": "a", "rating": "5"}', "rating")
    >>> event.user, event.rating
    ('42', 5.0)
    """

    def __init__(self, settings: Settings) -> None:
        if unknown := settings.field.keys() - FIELDS:
            raise SettingError(f"--field takes {', '.join(FIELDS)}, not {min(unknown)!r}")
        self._paths = settings.field
        self._of_requests = REQUEST_FIELDS.union(
            *((path, path.split(".")[0]) for path in self._paths.values())
        )
        self._max_rating = settings.max_rating
        self._ids = Ids(settings.placeholder_ids)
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
        self._clean(event)
        if event.type == "request":
            event.ignored = self._meaningless(raw, event)
        return event

    def _meaningless(self, raw: bytes, request: Event) -> list[str] | None:
        names = [name[:LONGEST_IGNORED] for name in _members(raw) if name not in self._of_requests]
        if request.days is not None and request.kind != "best_sellers" and request.placement is None:
            names.append("days")
        return names[:MOST_IGNORED] or None

    def _map(self, raw: bytes) -> Event:
        document = msgspec.json.decode(raw, type=dict[str, Any])
        mapped = {name: at_path(document, path) for name, path in self._paths.items()}
        return msgspec.convert(document | {k: v for k, v in mapped.items() if v is not None}, Event)

    def _clean(self, event: Event) -> None:
        if event.type is None:
            raise BadEventError("missing_field", "the event needs `type`")
        given = event.user, event.session, event.item, event.items
        self._clean_ids(event)
        if event.time is not None:
            time = parse_time(event.time)
            event.time = time if EARLIEST_TIME < time < LATEST_TIME else None
        if event.order is not None or event.value is not None:
            self._clean_order(event)
        for group in TYPES[event.type].needs:
            if getattr(event, group[0]) is None and getattr(event, group[-1]) is None:
                raise _lacks(event, group, given)
        event.rating = self._rating(event.rating) if event.type == "rating" else None
        if event.expires is not UNSET and event.expires is not None:
            expires = parse_time(event.expires, "expires")
            event.expires = expires if expires > EARLIEST_TIME else UNSET
        if event.attributes:
            event.attributes = storable(event.attributes)
        event.ignored = clean_request(event, self._ids) or None
        if event.type == "placement":
            clean_placement(event)
        else:
            event.variants, event.goal = UNSET, None

    def _clean_ids(self, event: Event) -> None:
        ids = self._ids
        if event.user is not None:
            event.user = ids.user(event.user)
        if event.session is not None:
            event.session = ids.optional(event.session, "session")
        if event.item is not None:
            event.item = ids.optional(event.item, "item")
        if event.id is not None:
            event.id = ids.optional(event.id, "id")
        if event.items is not None:
            event.items = ids.several(event.items, "items") or None
        if event.list is not None:
            event.list = self._loose_id(event.list, "list")

    def _loose_id(self, value: Any, name: str) -> str | None:
        return self._ids.optional(value, name) if type(value) in (str, int, float) else None

    def _clean_order(self, event: Event) -> None:
        """`order` and `value` mean something only in a purchase or a refund."""
        order, value = event.order, event.value
        event.order = event.value = None
        if event.type != "click":
            return
        order = self._loose_id(order, "order")
        if order and not event.action:
            event.action = PURCHASE.name
        if not (event.user or event.session):
            event.session = order  # a guest's order is a visit of its own
        action = action_of(event.action)
        if not (action.bought or action.takes_back):
            return
        event.order = order
        if type(value) in (str, int, float) and value != "":  # type: ignore[comparison-overlap]
            event.value = parse_number(value, "value", -MAX_VALUE, MAX_VALUE)
        if order and action.takes_back and not (event.item or event.items):
            event.items = []  # the whole order

    def _rating(self, value: Any) -> float:
        rating = parse_number(value, "rating", least=-1e6)
        if rating > self._max_rating:
            detail = f"`rating` is {rating:g}, above --max-rating {self._max_rating:g}"
            raise BadEventError("bad_value", detail)
        return rating


def _lacks(event: Event, group: tuple[str, ...], given: tuple[Any, ...]) -> BadEventError:
    """`given` is the user, session, item and items as they were sent."""
    article = "an" if str(event.type)[0] in "aeiou" else "a"
    detail = f"{article} {event.type} event needs `{'` or `'.join(group)}`"
    for name, value in zip(("user", "session", "item", "items"), given, strict=True):
        if name in group and value not in (None, "", []):
            detail += f"; {value!r:.60} counts as absent, by --placeholder-ids"
    return BadEventError("missing_field", detail)

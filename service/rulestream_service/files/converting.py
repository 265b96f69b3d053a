"""Turns the cells of a row into an event. The engine checks it afterwards, like any other."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import msgspec

from rulestream.events import MAX_BASKET
from rulestream.events.actions import IMPRESSION, PURCHASE, REMOVE, SPELLINGS, action_of, plain
from rulestream.settings import SettingError
from rulestream_service.files.cells import MISSING, Numbers, in_stock, readings, truth, whole
from rulestream_service.files.columns import FACTS, TYPES, Layout, inner
from rulestream_service.files.opening import BadRowError
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.times import AmbiguousError, Times

Draft = dict[str, Any]
Ready = tuple[str, float | None, bytes]  # the type, time and JSON of an event that needed no converting
Convert = Callable[[Any], Any]

NO_INTEREST = {REMOVE: "that take something back", IMPRESSION: "impressions"}  # they would change nothing
NO_ITEM = "about no item"
ENVELOPES = frozenset(("track", "page", "screen", "identify", "group", "alias"))  # Segment's types


class UnwantedError(Exception):
    """A row is sound, but no sign of interest. The message names its kind."""


def _same(value: Any) -> Any:
    return value


class Converter:
    """`separator` is that of a text table, whose cells are all text. JSON and Parquet values have types."""

    def __init__(
        self,
        names: Sequence[str],
        layout: Layout,
        settings: FileSettings,
        times: Callable[[int], Times],
        separator: str | None = None,
        sample: Sequence[Sequence[Any]] = (),
    ) -> None:
        self._layout, self._settings = layout, settings
        self._text = separator is not None
        numeric = [*layout.attributes, *(n for name, n in layout.fields.items() if name == "rating")]
        shown = (row[n] for row in sample for n in numeric if self._text)
        self._numbers = lru_cache(4096)(Numbers(separator or ",", settings.decimal_mark, shown))
        split = {n for n, name in enumerate(names) if plain(name) in map(plain, settings.split)}
        fields = {"items" if name == "item" and n in split else name: n for name, n in layout.fields.items()}
        self._fields = [(name, n, self._converter(name, partial(times, n))) for name, n in fields.items()]
        self._attributes = [
            (names[n], n, self._list if n in split else self._attribute([row[n] for row in sample]))
            for n in layout.attributes
        ]
        self._constants = {name: self._constant(name) for name in sorted(settings.set.keys() - {"type"})}
        wanted = settings.set.get("type", "click") in ("click", "rating")
        self._needs_item = wanted and "item" not in settings.set
        self._simple = layout.type in ("click", "rating") and not fields.keys() & {"type", "action"}

    def __call__(self, cells: list[Any]) -> Draft:
        layout, missing = self._layout, MISSING if self._text else ("",)
        if layout.clock is not None:
            cells[layout.fields["time"]] = (
                f"{cells[layout.fields['time']]} {cells[layout.clock] or ''}".strip()
            )
        event = {
            name: convert(value)
            for name, n, convert in self._fields
            if (value := cells[n]) is not None and value not in missing and value == value
        }
        kind = event["type"] = layout.type if self._simple else self._type(event)
        none = not event.pop("quantity", True)
        if none and kind == "click" and not action_of(str(event.get("action", ""))).takes_back:
            raise UnwantedError("with a quantity of zero or less")
        if self._constants:
            event |= self._constants
            if kind != "click":
                event.pop("action", None)
        if kind == "item" and "expires" in layout.fields and cells[layout.fields["expires"]] is None:
            event["expires"] = None  # lifts an expiry
        if kind in FACTS and self._attributes:
            given = {name: read(cells[n]) for name, n, read in self._attributes if cells[n] not in missing}
            given = {name: value for name, value in given.items() if value is not None and value == value}
            event.setdefault("attributes", given)
        return event

    def _type(self, event: Draft) -> str | None:
        """A `type` or an `action` cell may hold either of the two."""
        said, action = event.get("type"), event.get("action")
        kind = TYPES.get(plain(said)) if type(said) is str else None
        itemless = self._needs_item and "item" not in event and not event.get("items")
        if said is not None and not kind:
            word = plain(str(said))
            if word in SPELLINGS:
                action = action or said
            elif word in ENVELOPES and itemless:
                raise UnwantedError(NO_ITEM)
            elif word not in ENVELOPES and "type" not in self._settings.set:
                raise BadRowError(f"`type` is {said!r:.60}, which is none of {', '.join(TYPES.values())}")
        if type(action) is str:
            word = plain(action)
            known = SPELLINGS.get(word)
            if known in NO_INTEREST:
                raise UnwantedError(NO_INTEREST[known])
            if word in TYPES and not kind:
                del event["action"]
                return TYPES[word]
            if itemless and not kind and (not known or word == "pageview"):
                raise UnwantedError(NO_ITEM)
            event["action"] = known.name if known else action
            if self._layout.type == "rating" and "rating" not in event:
                return kind or "click"
        return kind or self._layout.type

    def _constant(self, name: str) -> Any:
        value = self._settings.set[name]
        try:
            return self._converter(name, lambda: Times(self._settings, lambda: [value]))(value)
        except (BadRowError, AmbiguousError) as error:
            raise SettingError(f"--set {name}: {error}") from None

    def _converter(self, name: str, times: Callable[[], Times]) -> Convert:
        match name:
            case "time" | "expires":
                return times()
            case "quantity":
                return _is_positive
            case "rating" | "top" | "timeout_ms" | "value":
                return self._number
            case "respond" | "learn" | "include_seen" | "predict":
                return truth
            case "available":
                return in_stock
            case "items" | "exclude" | "candidates":
                return partial(self._list, each=self._id("item"))
            case "attributes" | "where":
                return self._object
        return self._id(name)

    def _id(self, name: str) -> Convert:
        return whole if self._text else partial(inner, name)

    def _number(self, value: Any) -> Any:
        number = self._numbers(value) if type(value) is str else None
        return value if number is None else number

    def _attribute(self, sample: list[Any]) -> Convert:
        """A column has one type, so that the title 1984 and the postcode 10115 stay text."""
        if not self._text:
            return _same
        cells = [cell for cell in sample if cell not in MISSING]
        if cells and all(cell.lower() in ("true", "false") for cell in cells):
            return truth
        numbers = sum(bool(readings(cell)) for cell in cells)
        codes = any(re.fullmatch(r"0\d+", cell) for cell in cells)
        return self._number if numbers >= len(cells) / 2 and not codes else _same

    def _list(self, value: Any, each: Convert = _same) -> Any:
        if type(value) is str and re.match(r'\[["{\]]|\[\d.*\]$', value):
            value, each = self._object(value), partial(inner, "item")
        if type(value) is not str:
            return value if value is None else list(map(each, value if type(value) is list else [value]))
        return [each(part) for part in map(str.strip, value.split(self._settings.split_on)) if part]

    def _object(self, value: Any) -> Any:
        try:
            return msgspec.json.decode(value) if type(value) is str else value
        except (ValueError, RecursionError):
            raise BadRowError(f"{value!r:.60} is not JSON") from None


def _is_positive(quantity: Any) -> bool:
    """Whatever 1,200 means, it is above zero."""
    try:
        return float(quantity) > 0
    except (TypeError, ValueError, OverflowError):
        if found := readings(str(quantity)):
            return min(found.values()) > 0
        raise BadRowError(f"the quantity {quantity!r:.60} is not a number") from None


def baskets(events: Iterable[tuple[int, Draft | Ready]]) -> Iterator[tuple[int, Draft | Ready]]:
    """Join the adjacent lines of an order into one purchase, as their sequence means nothing."""
    basket: Draft = {}
    first, key = 0, None
    for line, event in events:
        this = None
        if isinstance(event, dict) and event["type"] == "click" and "order" in event and "item" in event:
            action = event.setdefault("action", PURCHASE.name)
            this = (event["order"], event.get("user"), event.get("time"), action)
        if key and (this != key or len(basket["items"]) == MAX_BASKET):
            yield first, basket
            key = None
        if this is None or not isinstance(event, dict):
            yield line, event
        elif key:
            basket["items"].append(event["item"])
            if all(type(one.get("value")) in (int, float) for one in (basket, event)):
                basket["value"] += event["value"]
        else:
            event["items"] = [event.pop("item")]
            first, key, basket = line, this, event
    if key:
        yield first, basket

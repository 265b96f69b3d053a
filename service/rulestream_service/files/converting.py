"""Turns the cells of a row into an event. The engine checks it afterwards, like any other."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rulestream.events import MAX_BASKET, NEEDS
from rulestream.events.actions import IMPRESSION, PURCHASE, REMOVE, SPELLINGS, action_of, plain
from rulestream.inputs.cells import MISSING, BadRowError, truth
from rulestream.inputs.names import bare
from rulestream.inputs.stock import Stock
from rulestream_service.files.columns import FACTS, HINTS, TYPES, Layout, Sample
from rulestream_service.files.fields import Fields
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.times import Times

Draft = dict[str, Any]
Ready = tuple[str, float | None, bytes]  # the type, time and JSON of an event that needed no converting

NO_INTEREST = {REMOVE: "that take something back", IMPRESSION: "impressions"}  # they would change nothing
NO_ITEM = "about no item"
# An order's status, as `plain` spells it. WooCommerce starts each with "wc".
CANCELLED = re.compile(
    r"(wc|order|payment|fully)?(cancel|void|fail|declined|rejected|trash|refunded|returned)"
)


class UnwantedError(Exception):
    """A row is sound, but no sign of interest. The message names its kind."""


class Converter:
    """`separator` is that of a text table, whose cells are all text. JSON and Parquet values have types."""

    def __init__(
        self,
        names: Sequence[str],
        layout: Layout,
        settings: FileSettings,
        times: Callable[[int], Times],
        separator: str | None = None,
        sample: Sample = (),
    ) -> None:
        self._names, self._layout, self._settings = names, layout, settings
        numeric = [*layout.attributes, *(n for name, n in layout.fields.items() if name == "rating")]
        self._cells = read = Fields(
            settings, separator, (row[n] for row in sample for n in numeric if separator)
        )
        self._missing = MISSING if separator else ("",)
        split = {n for n, name in enumerate(names) if bare(name) in map(bare, settings.split)}
        fields = {"items" if name == "item" and n in split else name: n for name, n in layout.fields.items()}
        self._fields = [(name, n, read.converter(name, partial(times, n))) for name, n in fields.items()]
        self._attributes = [
            (
                names[n],
                n,
                read.several if n in split else read.attribute(names[n], [row[n] for row in sample]),
            )
            for n in layout.attributes
        ]
        flag = names[fields["available"]] if "available" in fields else None
        self.stock = Stock(names if layout.attributes else (), flag)
        self.unread_stock = [
            names[n]
            for n in layout.attributes
            if layout.type == "item" and self.stock.leaves_unread(names[n], (row[n] for row in sample))
        ]
        wanted = settings.set.get("type", "click") in ("click", "rating")
        self._needs_item = wanted and "item" not in settings.set
        self._simple = layout.type in ("click", "rating") and not fields.keys() & {"type", "action"}
        idle = layout.attributes if layout.type not in FACTS else ()
        self.unused = [name for n, name in enumerate(names) if name and (n in idle or n not in layout.used)]
        self._hinted = not fields.keys().isdisjoint(HINTS)

    def __call__(self, cells: list[Any]) -> Draft:
        layout, missing = self._layout, self._missing
        if layout.clock is not None:
            cells[layout.fields["time"]] = (
                f"{cells[layout.fields['time']]} {cells[layout.clock] or ''}".strip()
            )
        event = {
            name: convert(value)
            for name, n, convert in self._fields
            if (value := cells[n]) is not None and value not in missing and value == value
        }
        complete = len(event) == len(self._fields)
        kind = event["type"] = layout.type if self._simple else self._type(event)
        if layout.elapsed is not None and "time" in event:
            elapsed = self._cells.number(cells[layout.elapsed])
            event["time"] += elapsed / 1000 if type(elapsed) in (int, float) else 0
        if self._hinted or "value" in event:
            _take_hints(event)
        if kind in FACTS:
            self._describe(event, cells)
        if self._cells.constants:
            event |= self._cells.constants
            if kind != "click":
                event.pop("action", None)
        if not complete:
            self._check(event)
        return event

    def _type(self, event: Draft) -> str | None:
        """A `type` or an `action` cell may hold either of the two."""
        said, action, wanted = event.get("type"), event.get("action"), self._settings.set.get("type")
        kind = TYPES.get(plain(said)) if type(said) is str else None
        itemless = self._needs_item and "item" not in event and not event.get("items")
        if said is not None and not kind and not action:
            if plain(str(said)) in SPELLINGS:
                action = said
            elif not wanted:
                raise BadRowError(f"`type` is {said!r:.60}, which is none of {', '.join(TYPES.values())}")
        if type(action) is str:
            word = plain(action)
            known = SPELLINGS.get(word)
            if known in NO_INTEREST:
                raise UnwantedError(NO_INTEREST[known])
            if word == "login" and not event.keys() >= {"user", "session"}:
                raise UnwantedError(NO_ITEM)
            if word in TYPES and not kind and wanted != "click":
                del event["action"]
                return TYPES[word]
            if itemless and not kind and (not known or word == "pageview"):
                raise UnwantedError(NO_ITEM)
            event["action"] = known.name if known else action
            if self._layout.type == "rating" and "rating" not in event:
                return kind or "click"
        return kind or self._layout.type

    def _describe(self, event: Draft, cells: list[Any]) -> None:
        """Add what a row of a catalogue, or of profiles, says."""
        layout, row, stock = self._layout, dict(zip(self._names, cells, strict=True)), self.stock
        given = {name: read(cells[n]) for name, n, read in self._attributes if cells[n] not in self._missing}
        if layout.pair and (name := str(cells[layout.pair[0]] or "")):
            row = {name: cells[layout.pair[1]]}
            stock = Stock(row)
            given[name] = self._cells.number(row[name]) if row[name] not in self._missing else None
        if self._attributes or layout.pair:
            given = {name: value for name, value in given.items() if value is not None and value == value}
            event.setdefault("attributes", given)
        if event["type"] == "item":
            if (for_sale := stock.for_sale(row)) is not None and type(event.get("available", True)) is bool:
                event["available"] = for_sale
            if "expires" in layout.fields and cells[layout.fields["expires"]] is None:
                event["expires"] = None  # lifts an expiry

    def _check(self, event: Draft) -> None:
        """Name the empty column, which the engine could not."""
        if "order" in event and ("item" in event or action_of(str(event.get("action", ""))).takes_back):
            return  # an order needs no visitor, and its refund no item
        for group in NEEDS.get(event["type"], ()):
            if event.keys().isdisjoint(group):
                columns = [f"`{self._names[n]}`" for name, n, _ in self._fields if name in group]
                if columns and not ("order" in event and "session" in group):
                    raise BadRowError(f"{' and '.join(columns)} {'are' if columns[1:] else 'is'} empty")


def _take_hints(event: Draft) -> None:
    """Act on the columns that are no fields of an event, and remove them."""
    value = event.pop("event_value", None)
    if event["type"] == "rating" and (value := event.get("value") if value is None else value) is not None:
        event.setdefault("rating", value)
    unwanted = None if event.pop("quantity", True) else "with a quantity of zero or less"
    if "cancelled" in event and truth(event.pop("cancelled")) is not False:
        unwanted = "cancelled or refunded"
    if "order_status" in event and CANCELLED.match(plain(str(event.pop("order_status")))):
        unwanted = "cancelled or refunded"
    if unwanted and event["type"] == "click" and not action_of(str(event.get("action", ""))).takes_back:
        raise UnwantedError(unwanted)


def baskets(events: Iterable[tuple[int, Draft | Ready]]) -> Iterator[tuple[int, Draft | Ready]]:
    """Join the adjacent lines of an order into one purchase, as their sequence means nothing."""
    basket: Draft = {}
    first = 0  # the basket's line in the file
    latest = None  # the time of its last line
    for line, event in events:
        if not (
            isinstance(event, dict) and event["type"] == "click" and "order" in event and "item" in event
        ):
            if basket:
                yield first, basket
                basket = {}
            yield line, event
            continue
        event.setdefault("action", PURCHASE.name)
        if basket and _continues(basket, event, latest):
            basket["items"].append(event["item"])
            if type(event.get("value")) in (int, float) and type(basket.get("value", 0)) in (int, float):
                basket["value"] = basket.get("value", 0) + event["value"]
        else:
            if basket:
                yield first, basket
            first = line
            basket = event
            basket["items"] = [basket.pop("item")]
        latest = event.get("time")
    if basket:
        yield first, basket


def _continues(basket: Draft, line: Draft, latest: float | None) -> bool:
    if line["order"] != basket["order"] or line.get("user") != basket.get("user"):
        return False
    if line["action"] != basket["action"] or len(basket["items"]) == MAX_BASKET:
        return False
    if line.get("time") == latest:
        return True
    # A till stamps each line as it is entered. But a receipt that is sent again starts as it did before.
    return action_of(str(line["action"])).bought and line["item"] != basket["items"][0]

"""Applies a mapping file to a record, which has been parsed already."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from rulestream.events import FIELDS, NEEDS, BadEventError, at_path
from rulestream.events.actions import action_of, plain
from rulestream.inputs.names import inner
from rulestream.inputs.paths import Path
from rulestream.inputs.spec import Spec, read_spec
from rulestream.inputs.stock import in_stock
from rulestream.settings import SettingError

Draft = dict[str, Any]  # an event that the decoder has not checked yet

MAX_EVENTS = 4096  # that one record may become
FLAGS = ("available", "respond", "learn")  # in any other field, false is a condition that did not hold
ITEM_FIELDS = ("item", "items")


class Skipped(NamedTuple):
    """A record is sound, but not about us."""

    name: str


Outcome = Draft | Skipped | BadEventError


class Entry:
    """One `[[events]]` table of a mapping file."""

    def __init__(self, table: dict[str, Any], shared: dict[str, str], own: dict[str, str]) -> None:
        table = dict(table)
        names = table.pop("names", [])
        self.names = {plain(name) for name in ([names] if isinstance(names, str) else names)}
        self.when = Path(table.pop("when")) if "when" in table else None
        self.each = Path(table.pop("each")) if "each" in table else None
        self.refuse = table.pop("refuse", None)
        self.type = table.pop("type", "click")
        self.action = table.pop("action", None)
        if self.type not in NEEDS:
            raise ValueError(f"`type` takes {', '.join(NEEDS)}, not {self.type!r}")
        if unknown := (shared | table).keys() - set(FIELDS):
            raise ValueError(f"an event has no field `{min(unknown)}`")
        self.paths = {name: Path(text) for name, text in (shared | table).items() if text}
        about_items = self.type in ("click", "rating", "item") and not self.refuse
        self._own = {name: path for name, path in own.items() if about_items or name not in ITEM_FIELDS}
        self._item_paths = [self.paths[name].text.strip('"') for name in ITEM_FIELDS if name in self.paths]
        self._needs_item = about_items and not action_of(self.action).takes_back  # its order may say
        # An entry that does not say where its item is waits for --field to say so.
        self.idle = about_items and not self._item_paths and self._own.keys().isdisjoint(ITEM_FIELDS)

    def outcomes(self, record: dict[str, Any], name: str) -> Iterator[Outcome]:
        if self.when and not self.when.holds(record):
            return
        if self.refuse:
            yield BadEventError("bad_value", self.refuse)
            return
        views = [record | {"this": one} for one in self.each.find(record) or ()] if self.each else [record]
        for view in views:
            event = self._event(view, name)
            if not self._needs_item or "item" in event or "items" in event:
                yield event
            elif self._item_paths:
                yield BadEventError("missing_field", f"`{self._item_paths[0]}` is empty")

    def _event(self, record: dict[str, Any], name: str) -> Draft:
        event: Draft = {"type": self.type}
        if self.type == "click":
            event["action"] = self.action or name or None
        for field, path in self.paths.items():
            value = path.find(record)
            if value is not None and value != "" and value != [] and (value is not False or field in FLAGS):
                event[field] = value
        if self._own:
            self._read_own_fields(record, event)
        if event.get("available") is not None:
            event["available"] = in_stock(event["available"])
        if self.type == "click" and type(items := event.get("items")) is list and len(items) == 1:
            event["item"] = event.pop("items")[0]
        return event

    def _read_own_fields(self, record: dict[str, Any], event: Draft) -> None:
        """What --field names wins, wherever the record has it. But it brings no deleted item back."""
        found = {field: at_path(record, path) for field, path in self._own.items()}
        found = {field: value for field, value in found.items() if value not in (None, "", [])}
        if "available" in self._own and event.get("available") is not False:
            event["available"] = at_path(record, self._own["available"])
        found.pop("available", None)
        if not found.keys().isdisjoint(ITEM_FIELDS):
            event.pop("item", None)
            event.pop("items", None)
        for field, value in found.items():
            many = field == "items" and type(value) is list
            event[field] = [inner("item", one) for one in value] if many else value


class Mapping:
    """`own` holds the --field flags, which overrule the file's paths.

    >>> viewed = {"type": "track", "event": "Product Viewed", "userId": "u", "properties": {"sku": "tent"}}
    >>> Mapping("segment").outcomes(viewed)
    [{'type': 'click', 'action': 'view', 'user': 'u', 'item': 'tent'}]
    """

    def __init__(self, format: str, own: dict[str, str] | None = None) -> None:
        self.format = format
        self.spec: Spec = read_spec(format)
        spec = self.spec
        own = {field: path for field, path in (own or {}).items() if field != "type"}
        try:
            self.group = Path(spec.table.group) if spec.table.group else None
            self._name = Path(spec.name) if spec.name else None
            self._only = Path(spec.only) if spec.only else None
            self._defined = {name: Path(text) for name, text in spec.define.items()}
            self._entries = [Entry(table, spec.fields, own) for table in spec.events]
        except (ValueError, TypeError, AttributeError) as error:
            raise SettingError(f"the mapping file {format} is wrong: {error}") from None
        self._listed = set(map(plain, spec.skip)).union(*(entry.names for entry in self._entries))
        self._entries_for = lru_cache(1024)(self._find_entries)
        self._own = own

    @property
    def columns(self) -> set[str]:
        """Every name that a path looks for."""
        paths = [self.group, self._name, self._only, *self._defined.values()]
        for entry in self._entries:
            paths += [entry.when, entry.each, *entry.paths.values()]
        return set(self._own.values()).union(*(path.names for path in paths if path))

    def outcomes(self, record: Any) -> list[Outcome]:
        """Return what becomes of a record: never nothing, so that each one is accounted for."""
        if type(record) is not dict:
            return [BadEventError("bad_type", "the record is not an object")]
        for key in self.spec.batch:
            if key in record and type(record[key]) in (list, dict):
                found = list(islice(self._batch(record, key), MAX_EVENTS + 1)) or [Skipped("empty")]
                break
        else:
            found = self._apply(record)
        if len(found) > MAX_EVENTS:
            return [BadEventError("too_large", f"the record has more than {MAX_EVENTS} events")]
        return found

    def _batch(self, record: dict[str, Any], key: str) -> Iterator[Outcome]:
        """Each record of a batch also has the fields that stand around it."""
        around = dict(record)
        inside = around.pop(key)
        for part in inside if type(inside) is list else [inside]:
            if type(part) is dict:
                yield from self._apply(around | part)

    def _apply(self, record: dict[str, Any]) -> list[Outcome]:
        try:
            # Most records of a site's stream end here, at the cost of one path and one look-up.
            name = str(self._name.find(record) or "")[:200] if self._name else ""
            found: list[Outcome] = []
            if (entries := self._entries_for(name)) and (not self._only or self._only.holds(record)):
                for defined, path in self._defined.items():
                    record = record | {defined: path.find(record)}
                for entry in entries:
                    found += entry.outcomes(record, name)
            return found or [Skipped(name or "unnamed")]
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            # The error's own text would quote the record, with fields that are none of our business.
            detail = f"the record does not have the shape that {self.format} expects ({type(error).__name__})"
            return [BadEventError("bad_type", detail)]

    def _find_entries(self, name: str) -> list[Entry]:
        """An entry with no names is for the records that no other entry, and no `skip`, names."""
        word = plain(name)
        listed = word in self._listed
        entries = (entry for entry in self._entries if (word in entry.names if listed else not entry.names))
        return [entry for entry in entries if not entry.idle]

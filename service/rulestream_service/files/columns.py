"""Which column holds which field, and what type of event the rows are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rulestream.events import FIELDS, NEEDS
from rulestream.events.actions import SPELLINGS, plain
from rulestream.inputs.cells import MISSING, BadRowError
from rulestream.inputs.names import USUAL, bare, column_for, columns_for
from rulestream.settings import SettingError
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.time_columns import holds_times, is_clock, is_day

Sample = Sequence[Sequence[Any]]

FACTS = {"item": "item", "profile": "user"}  # the types that describe something, and what names it
TYPES = {plain(kind): kind for kind in NEEDS}
HINTS = ("quantity", "event_value", "cancelled", "order_status")  # they say how to read a history's row
ROLES = (*FIELDS, *HINTS)
_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}")

# Where rows do not state their type, only these are read. A catalogue's `rating` is a mere attribute.
_HISTORY = {"user", "session", "item", "items", "id", "time", "action", "order", "value", "list", *HINTS}
_HISTORY |= {"learn", "respond"}
_FIELDS_OF = {
    "click": _HISTORY,
    "rating": _HISTORY | {"rating"},
    "item": {"item", "time", "attributes", "available", "expires"},
    "profile": {"user", "time", "attributes"},
}


@dataclass
class Layout:
    fields: dict[str, int]  # the column of each field
    type: str | None  # of rows that do not say
    attributes: list[int] = field(default_factory=list)
    clock: int | None = None  # the time of day, where it has a column apart from the date
    elapsed: int | None = None  # milliseconds to add to the time
    pair: tuple[int, int] | None = None  # a catalogue with a row for each attribute: its name and its value
    dates: list[str] = field(default_factory=list)  # columns that could each be the time

    @property
    def used(self) -> set[int | None]:
        return {*self.fields.values(), *self.attributes, self.clock, self.elapsed, *(self.pair or ())}


class Columns:
    """Lays out each file, and remembers which flags were of use."""

    def __init__(self, paths: dict[str, str], settings: FileSettings, alone: bool) -> None:
        for flag, known, given in (("--field", ROLES, paths), ("--set", FIELDS, settings.set)):
            if unknown := set(given).difference(known):
                raise SettingError(f"{flag} takes {', '.join(known)}, not {min(unknown)!r}")
        if settings.set.get("type", "click") not in NEEDS:
            raise SettingError(f"--set type takes {', '.join(NEEDS)}, not {settings.set['type']!r}")
        self.paths, self.settings, self._alone = paths, settings, alone
        self.unused = {*paths.values(), *settings.split}

    def met(self, names: Sequence[str]) -> None:
        bares = {bare(name) or name for name in names}
        self.unused -= {name for name in self.unused if (bare(name) or name) in bares}

    def recognised(self, names: Sequence[str]) -> int:
        """Return how much a row looks like a header."""
        fields = self._find(names)
        return len(fields) if fields.keys() & {"user", "session", "item", "items"} else 0

    def layout(self, names: Sequence[str], sample: Sample, table: bool = True) -> Layout:
        """`sample` holds a table's first rows. JSON objects may each have other keys, so they give one."""
        self.met(names)
        fields = self._find(names, sample if table else ())
        for name in _false_friends(fields, names, sample, table) - self.paths.keys():
            if name != "value" or "action" not in self.settings.set:
                fields.pop(name, None)
        layout = Layout(fields, self._type(fields))
        if "type" not in fields:
            pair = column_for("property", names), column_for("property_value", names)
            if layout.type == "item" and pair[0] and pair[1]:
                layout.pair = names.index(pair[0]), names.index(pair[1])
            else:
                self._check(layout, names, sample)
            self._narrow(layout, names)
        if table if "type" in fields else layout.type in FACTS:
            layout.attributes = [n for n, name in enumerate(names) if name and n not in layout.used]
        _find_time(layout, names, sample)
        return layout

    def _find(self, names: Sequence[str], sample: Sample = ()) -> dict[str, int]:
        at = {bare(name): n for n, name in reversed(list(enumerate(names))) if bare(name)}
        at |= {name: n for n, name in reversed(list(enumerate(names))) if name}
        given = {name: at.get(path, at.get(bare(path))) for name, path in self.paths.items()}
        fields = {name: n for name, n in given.items() if n is not None}
        for name in ROLES:
            taken = () if name == "order" else fields.values()  # an order may be the session too
            found = [at[word] for word in USUAL[name] if word in at and at[word] not in taken]
            if found:
                filled = (n for n in found if any(str(row[n]) not in MISSING for row in sample))
                fields.setdefault(name, next(filled, found[0]))
        is_feed = ("title" in at or "name" in at) and ("price" in at or column_for("stock", names))
        if is_feed and "id" in fields and fields.keys().isdisjoint(("item", "items", "user", "session")):
            fields["item"] = fields.pop("id")
        return fields

    def _type(self, fields: dict[str, int]) -> str | None:
        has = fields.keys() | self.settings.set.keys()
        visitor, item = has & {"user", "session", "order"}, has & {"item", "items"}
        if "action" in has:  # in an analytics export, many rows lack the path that leads to the item
            item |= self.paths.keys() & {"item", "items"}
        found = "item" if "item" in has else "profile" if "user" in has else None
        if visitor and item:
            found = "rating" if "rating" in has else "click"
        wanted = self.settings.set.get("type")
        if not wanted or self._alone or not found:
            return wanted or found
        # Among several files, a catalogue stays a catalogue and a history stays a history.
        return found if found in FACTS or wanted in FACTS else wanted

    def _check(self, layout: Layout, names: Sequence[str], sample: Sample) -> None:
        """A history with one column unrecognised must not pass for a catalogue."""
        if layout.type is None:
            raise BadRowError(
                f"no user or item is among {_listed(names)}. Name them with --field user=NAME "
                "--field item=NAME, or with --columns if there is no header"
            )
        if layout.type not in FACTS or layout.type == self.settings.set.get("type"):
            return
        fields, subject = layout.fields, FACTS[layout.type]
        timed = "time" in fields and not is_day(names[fields["time"]])
        signs = {"action", "rating", "quantity", "session"} if subject == "user" else {"action"}
        visits = subject == "item" and column_for("page", names) and _has_address(names, sample)
        repeats = len({str(row[fields[subject]]) for row in sample}) < 0.8 * len(sample)
        if timed or signs & fields.keys() or visits or repeats or (len(names) == 1 and not self.settings.set):
            lacking = "user" if subject == "item" else "item"
            raise BadRowError(
                f"no {lacking} is among {_listed(names)}. Name it with --field {lacking}=NAME, "
                f"or give --set type={layout.type} if these rows describe {subject}s"
            )

    def _narrow(self, layout: Layout, names: Sequence[str]) -> None:
        fields = layout.fields
        kept = set(_FIELDS_OF.get(str(layout.type), ROLES))
        if layout.type in FACTS and "time" in fields and is_day(names[fields["time"]]):
            kept -= {"time"} - self.paths.keys()  # a release date, say
        if "item" in fields:
            kept -= {"items"} - self.paths.keys()  # how many, most likely
        for name in fields.keys() - kept:
            del fields[name]


def _false_friends(fields: dict[str, int], names: Sequence[str], sample: Sample, table: bool) -> set[str]:
    """Return the fields whose columns have the name, but by their cells mean something else."""

    def cells(*wanted: str) -> set[tuple[str, ...]]:
        return {tuple(str(row[fields[name]]) for name in wanted) for row in sample}

    false = set()
    anonymous = fields.keys().isdisjoint(("user", "session"))
    if "type" in fields and sample and (table or anonymous):
        said = {plain(kind) for (kind,) in cells("type")}
        if said.isdisjoint(TYPES | SPELLINGS):
            false.add("type")  # the kind of product, say
        elif said <= FACTS.keys() and table:
            false |= fields.keys() - {"type", "id", *_FIELDS_OF["item"], *_FIELDS_OF["profile"]}
    if not (fields.keys() - false).isdisjoint(("type", "action")):
        return false
    if "order" in fields and bare(names[fields["order"]]) == "order":
        in_catalogue = anonymous and any(bare(name) in ("title", "name") for name in names)
        if in_catalogue or ("user" in fields and len(cells("order", "user")) > len(cells("order"))):
            false.add("order")  # a place in a sequence
    if "order" not in fields.keys() - false:
        false |= {"value", "event_value"}  # only a purchase has one
    return false


def _has_address(names: Sequence[str], sample: Sample) -> bool:
    """Say whether a column holds the network addresses of visitors."""
    first_cells = (str(cell) for row in sample[:1] for cell in row)
    return bool(column_for("address", names)) or any(map(_IPV4.fullmatch, first_cells))


def _find_time(layout: Layout, names: Sequence[str], sample: Sample) -> None:
    """Find a time that is in two columns, or in one with no usual name."""
    fields = layout.fields
    if "time" in fields:
        days = [n for n in map(names.index, columns_for("time", names)) if is_day(names[n])]
        if days and days[0] != fields["time"] and any(is_clock(row[fields["time"]]) for row in sample):
            layout.clock, fields["time"] = fields["time"], days[0]
        elif (elapsed := column_for("elapsed", names)) and is_day(names[fields["time"]]):
            layout.elapsed = names.index(elapsed)
    elif layout.type not in FACTS:
        free = (n for n in range(len(names)) if n not in fields.values())
        layout.dates = [names[n] for n in free if holds_times(names[n], [str(row[n]) for row in sample])]
        if len(layout.dates) == 1:
            fields["time"] = names.index(layout.dates.pop())


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"

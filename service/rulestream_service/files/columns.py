"""Which column holds which field, and what type of event the rows are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rulestream.events import FIELDS, NEEDS
from rulestream.events.actions import SPELLINGS, plain
from rulestream.settings import SettingError
from rulestream_service.files.opening import BadRowError
from rulestream_service.files.settings import FileSettings


def _ids(*nouns: str) -> list[str]:
    return [noun + end for end in ("id", "", "no", "number", "code") for noun in nouns]


_USERS = _ids("user", "customer", "visitor", "member", "client", "reviewer", "reader")
_ITEMS = _ids("item", "product", "article", "movie", "book", "track", "song", "video", "content")
_PAGES = ["pageid", "pagepath", "page", "path", "url"]
_MOMENTS = ["time", "timestamp", "ts", "datetime", "eventtime", "eventtimestamp", "unixtime"]
_DAYS = ["invoicedate", "orderdate", "transactiondate", "purchasedate", "createdat", "date", "eventdate"]

# The usual names of each field, the likeliest first. `quantity` exists only in files.
USUAL: dict[str, list[str]] = {name: [plain(name)] for name in FIELDS} | {
    # Google Analytics has a `user_id` only after a login, but a pseudo id in every row.
    "user": ["user", "userpseudoid", *_USERS, "uid", "username", "distinctid"],
    "session": ["session", "sessionid", "usersession", "visitid", "anonymousid"],
    "item": ["item", *_ITEMS, "sku", "stockcode", "isbn", "asin", *_PAGES],
    "id": ["id", "eventid", "messageid"],
    "time": [*_MOMENTS, "occurredat", "unixreviewtime", *_DAYS],
    "rating": ["rating", "ratings", "bookrating", "starrating", "stars", "overall", "score"],
    "action": ["action", "event", "eventtype", "eventname", "behavior", "behaviortype"],
    "available": ["available", "instock"],
    "order": _ids("order", "invoice", "basket", "transaction"),
    "quantity": ["quantity", "qty"],
}
FACTS = {"item": "item", "profile": "user"}  # the types that describe something, and what names it

# Where rows do not state their type, only these are read. A catalogue's `rating` is a mere attribute.
_HISTORY = {"user", "session", "item", "items", "id", "time", "action", "order", "quantity"}
_HISTORY |= {"learn", "respond", "value", "list"}
_FIELDS_OF = {
    "click": _HISTORY,
    "rating": _HISTORY | {"rating"},
    "item": {"item", "time", "attributes", "available", "expires"},
    "profile": {"user", "time", "attributes"},
}

TYPES = {plain(kind): kind for kind in NEEDS}


_INSIDE = {
    name: sorted((*usual, "id", "oid"), key=lambda word: not word.endswith("id"))
    for name, usual in USUAL.items()
}


def inner(name: str, value: Any) -> Any:
    """An object stands for its id or time, as in {"sku": "a", "price": 3} or MongoDB's {"$date": …}."""
    if type(value) is not dict:
        return value
    inside = {plain(key): one for key, one in value.items() if one is not None}
    return next((inside[word] for word in _INSIDE[name] if word in inside), value)


@dataclass
class Layout:
    fields: dict[str, int]  # the column of each field
    type: str | None  # of rows that do not say
    attributes: list[int] = field(default_factory=list)
    clock: int | None = None  # the time of day, where it has a column apart from the date


class Columns:
    """Lays out each file, and remembers which flags were of use."""

    def __init__(self, paths: dict[str, str], settings: FileSettings, alone: bool) -> None:
        for flag, known, given in (
            ("--field", USUAL, paths),
            ("--set", FIELDS, settings.set),
        ):
            if unknown := set(given).difference(known):
                raise SettingError(f"{flag} takes {', '.join(known)}, not {min(unknown)!r}")
        if settings.set.get("type", "click") not in NEEDS:
            raise SettingError(f"--set type takes {', '.join(NEEDS)}, not {settings.set['type']!r}")
        self.paths, self.settings, self._alone = paths, settings, alone
        self.unused = {*paths.values(), *settings.split}

    def recognised(self, names: Sequence[str]) -> int:
        """Return how much a row looks like a header."""
        fields = self._find(names)
        return len(fields) if fields.keys() & {"user", "session", "item", "items"} else 0

    def layout(self, names: Sequence[str], sample: Sequence[Sequence[Any]] = ()) -> Layout:
        """`sample` holds a table's first rows. JSON objects, which may each have other keys, give none."""
        plains = [plain(name) or name for name in names]
        self.unused -= {name for name in self.unused if (plain(name) or name) in plains}
        fields = self._find(names)
        if "type" in fields and sample:
            said = {plain(str(row[fields["type"]])) for row in sample}
            if said.isdisjoint(TYPES | SPELLINGS) and "type" not in self.paths:
                del fields["type"]  # the kind of product, say
        layout = Layout(fields, self._type(fields))
        if "type" not in fields:
            self._check(layout, names, sample)
            self._narrow(layout, plains)
        if sample if "type" in fields else layout.type in FACTS:
            layout.attributes = [n for n, name in enumerate(names) if name and n not in fields.values()]
        days = [n for n, name in enumerate(plains) if name in _DAYS and n != fields.get("time")]
        if days and "time" in fields and any(_is_clock(row[fields["time"]]) for row in sample):
            layout.clock, fields["time"] = fields["time"], days[0]
        return layout

    def _find(self, names: Sequence[str]) -> dict[str, int]:
        at = {plain(name): n for n, name in reversed(list(enumerate(names))) if plain(name)}
        at |= {name: n for n, name in reversed(list(enumerate(names))) if name}
        given = {name: at.get(path, at.get(plain(path))) for name, path in self.paths.items()}
        fields = {name: n for name, n in given.items() if n is not None}
        for name, usual in USUAL.items():
            taken = () if name == "order" else fields.values()  # an order may be the session too
            column = next((at[word] for word in usual if word in at and at[word] not in taken), None)
            if column is not None:
                fields.setdefault(name, column)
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

    def _check(self, layout: Layout, names: Sequence[str], sample: Sequence[Sequence[Any]]) -> None:
        """A history with one column unrecognised must not pass for a catalogue."""
        if layout.type is None:
            raise BadRowError(
                f"no user or item is among {_listed(names)}. Name them with --field user=NAME "
                "--field item=NAME, or with --columns if there is no header"
            )
        if layout.type not in FACTS or layout.type == self.settings.set.get("type"):
            return
        fields, subject = layout.fields, FACTS[layout.type]
        timed = "time" in fields and plain(names[fields["time"]]) in _MOMENTS
        signs = fields.keys() & (
            {"action", "rating", "quantity", "session"} if subject == "user" else {"action"}
        )
        repeats = len({str(row[fields[subject]]) for row in sample}) < 0.8 * len(sample)
        if timed or signs or repeats or (len(names) == 1 and not self.settings.set):
            lacking = "user" if subject == "item" else "item"
            raise BadRowError(
                f"no {lacking} is among {_listed(names)}. Name it with --field {lacking}=NAME, "
                f"or give --set type={layout.type} if these rows describe {subject}s"
            )

    def _narrow(self, layout: Layout, plains: list[str]) -> None:
        fields = layout.fields
        kept = set(_FIELDS_OF.get(str(layout.type), USUAL))
        if layout.type in FACTS and "time" in fields and plains[fields["time"]] in _DAYS:
            kept -= {"time"} - self.paths.keys()  # a release date, say
        if "item" in fields:
            kept -= {"items"} - self.paths.keys()  # how many, most likely
        for name in fields.keys() - kept:
            del fields[name]


def _is_clock(value: Any) -> bool:
    return bool(re.match(r"\d\d?:\d\d", str(value)))


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"

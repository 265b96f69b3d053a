"""Tells a file's format from its content, and reads JSON Lines, tables and Parquet."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from rulestream.events import FIELDS, EventType, at_path, parse_time
from rulestream_service.files.columns import FACTS, Columns, Layout
from rulestream_service.files.converting import Converter, Draft, Ready, UnwantedError, baskets
from rulestream_service.files.opening import BadRowError, FileError, Source
from rulestream_service.files.tables import Broken, read_table
from rulestream_service.files.times import AmbiguousError, Times

if TYPE_CHECKING:
    from rulestream_service.files.logs import AccessLogs

Events = Iterator[tuple[int, Draft | Ready]]
Values = Iterator[tuple[int, bytes]]
Cells = Iterable[tuple[int, list[Any]]]

SAMPLE_ROWS = 2000  # enough for a history's items to repeat, which tells it from a catalogue
_LOG_TIME = re.compile(r" \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}\] ")
_document = msgspec.json.Decoder(dict[str, Any]).decode
# Decodes only an event that names its type and has no field but ours.
_native: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "Native",
        [
            ("type", EventType),
            ("time", str | float | None, None),
            *((name, Any, None) for name in FIELDS if name not in ("type", "time")),
        ],
        forbid_unknown_fields=True,
        gc=False,
    )
).decode


class Reader:
    """Reads one file after another. Of the latest, `left_out` and `read_as` tell what it made."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._settings = columns, columns.settings

    def events(self, source: Source, broken: Broken) -> Events:
        self._source, self._broken = source, broken
        self.left_out: Counter[str] = Counter()
        self.read_as = ""
        with source.binary() as file:
            if file.read(4) == b"PAR1":
                return baskets(self._parquet())
        lines = [line.strip() for line in self._source.head.values()]
        if lines and re.match(r"\[\s*([{\]]|$)", lines[0]):
            return baskets(self._json(self._array_entries))
        if lines[:1] == ["{"]:
            raise FileError(f"{source.name} is not one JSON object a line. Convert it with: jq -c .")
        objects = sum(line.startswith("{") for line in lines)
        if not lines or objects > len(lines) / 4 or re.search(r"\.(nd)?jsonl?(\.gz)?$", self._source.name):
            return baskets(self._json(self._lines))
        if self._settings.log_format or sum(bool(_LOG_TIME.search(line)) for line in lines) > len(lines) / 4:
            return self._log()
        return baskets(self._table())

    @cached_property
    def _logs(self) -> "AccessLogs":
        from rulestream_service.files.logs import AccessLogs

        return AccessLogs(self._settings.log_format)

    def _log(self) -> Events:
        names, unix = ("user", "item", "time"), Times(replace(self._settings, date_format="unix"), list)
        convert = Converter(names, self._columns.layout(names), self._settings, lambda _: unix)
        views = self._logs.page_views(self._source, self._broken, self.left_out)
        return self._converted(views, lambda view: convert(view) | {"origin": view[3]})

    def _table(self) -> Events:
        table = read_table(
            self._source, self._settings.mark, self._settings.columns, self._columns.recognised
        )
        convert, needed = self._lay_out(table.header, lambda: table.rows(lambda *_: None, 1), table.separator)
        return self._converted(table.rows(self._broken, needed), convert)

    def _parquet(self) -> Events:
        from rulestream_service.files.parquet import read_parquet

        names, rows = read_parquet(self._source, self._columns.paths.values())
        return self._converted(rows(), self._lay_out(names, rows)[0])

    def _lay_out(
        self, names: list[str], rows: Callable[[], Cells], separator: str | None = None
    ) -> tuple[Converter, int]:
        """Return a table's converter, and how many cells a row needs for its time not to be cut off."""
        sample = [cells for _, cells in islice(rows(), SAMPLE_ROWS)]
        try:
            layout = self._columns.layout(names, sample)
        except BadRowError as error:
            raise FileError(f"{self._source.name}: {error}.") from None
        self._describe(names, layout)

        def times(n: int) -> Times:
            return Times(self._settings, lambda: (cells[n] for _, cells in rows()))

        convert = Converter(names, layout, self._settings, times, separator, sample)
        return convert, layout.fields.get("time", 0) + 1

    def _describe(self, names: Sequence[str], layout: Layout) -> None:
        notes = [f"{name}={names[n]}" for name, n in layout.fields.items() if name != names[n]]
        if "time" not in layout.fields and layout.type not in FACTS:
            notes.append("no time column")
        self.read_as = ", ".join(notes)

    def _converted(self, rows: Iterable[tuple[int, Any]], convert: Callable[[Any], Draft]) -> Events:
        for line, cells in rows:
            try:
                yield line, convert(cells)
            except BadRowError as error:
                self._broken(line, str(error))
            except UnwantedError as kind:
                self.left_out[str(kind)] += 1
            except AmbiguousError as error:
                raise FileError(f"{self._source.name}:{line}: {error}") from None

    def _lines(self) -> Values:
        with self._source.text() as text:
            for number, line in enumerate(text, 1):
                if value := line.strip().encode(errors="surrogateescape"):
                    yield number, value

    def _array_entries(self) -> Values:
        try:
            with self._source.text() as text:
                entries = msgspec.json.decode(text.read(), type=list[msgspec.Raw])
        except (ValueError, RecursionError) as error:
            raise FileError(f"{self._source.name} is not one JSON array: {error}") from None
        return enumerate(map(bytes, entries), 1)

    def _json(self, values: Callable[[], Values]) -> Events:
        settings, convert = self._settings, self._documents(values)
        native = not (self._columns.paths or settings.set or settings.split or settings.date_format)
        native = native and settings.timezone == "UTC"
        for number, value in values():
            if native:
                try:
                    event = _native(value)
                    time = None if event.time is None else parse_time(event.time)
                    yield number, (event.type, time, value)
                    continue
                except (ValueError, RecursionError):
                    pass
            yield from self._converted([(number, value)], convert)

    def _documents(self, values: Callable[[], Values]) -> Callable[[bytes], Draft]:
        """Return a converter for JSON objects of any shape. Each set of keys is laid out once."""
        paths = list(self._columns.paths.values())

        def parse(value: bytes) -> Draft:
            try:
                document = _document(value)
            except (ValueError, RecursionError) as error:
                raise BadRowError(f"{error!s:.200}") from None
            for path in paths:
                if (found := at_path(document, path)) is not None:
                    document[path] = found
            return document

        @cache
        def times(name: str) -> Times:
            def column() -> Iterator[Any]:
                for _, value in values():
                    with suppress(BadRowError):
                        yield parse(value).get(name)

            ours = "unix" if name in FIELDS else None  # as on a topic
            return Times(replace(self._settings, date_format=self._settings.date_format or ours), column)

        @lru_cache(1024)
        def converter(names: tuple[str, ...]) -> Converter:
            layout = self._columns.layout(names)
            if not self.read_as and layout.type not in FACTS:
                self._describe(names, layout)
            return Converter(names, layout, self._settings, lambda n: times(names[n]))

        def convert(value: bytes) -> Draft:
            document = parse(value)
            return converter(tuple(document))(list(document.values()))

        return convert

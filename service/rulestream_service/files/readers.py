"""Tells from a file's content how to read it: by a mapping, as an access log, or by its column names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from rulestream.events import FIELDS, BadEventError, EventType, parse_time
from rulestream.inputs.cells import BadRowError, whole
from rulestream.inputs.detection import SAMPLE, detect, respelled
from rulestream.inputs.names import bare, column_for, columns_for
from rulestream.inputs.spec import NATIVE, read_spec
from rulestream.inputs.translator import AVRO_FILE, Translator
from rulestream_service.files import documents
from rulestream_service.files.columns import FACTS, Columns, Layout
from rulestream_service.files.converting import Converter, Draft, Ready, UnwantedError, baskets
from rulestream_service.files.documents import Documents, Values
from rulestream_service.files.mapped import Outcomes, finisher, table_outcomes
from rulestream_service.files.opening import FileError, Source
from rulestream_service.files.summary import Summary, tally
from rulestream_service.files.tables import Broken, read_table
from rulestream_service.files.times import AmbiguousError, Times

if TYPE_CHECKING:
    from rulestream_service.files.logs import PageViews, Requests

Events = Iterator[tuple[int, Draft | Ready]]
Rows = Callable[[Broken, int], Iterable[tuple[int, list[Any]]]]  # given the cells that a row needs at least

SAMPLE_ROWS = 2000  # enough for a history's items to repeat, which tells it from a catalogue
_LOG_TIME = re.compile(r" \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}\] ")
# Decodes only an event that names its type and has no field but ours.
_TYPED: dict[str, Any] = {"time": str | float | None, "action": str | None}
_native: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "Native",
        [("type", EventType), *((name, _TYPED.get(name, Any), None) for name in FIELDS if name != "type")],
        forbid_unknown_fields=True,
        gc=False,
    )
).decode


def _quietly(_line: int, _reason: str) -> None:
    """A row that is only looked at ahead is reported when its turn comes."""


class Reader:
    """Reads one file after another."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._settings = columns, columns.settings
        self.mapped = False  # whether any file had a format

    def events(self, source: Source, summary: Summary) -> Events:
        self._source, self._summary = source, summary
        with source.binary() as file:
            start = file.read(4)
        if start == b"PAR1":
            from rulestream_service.files.parquet import read_parquet

            names, rows = read_parquet(source, self._columns.paths.values())
            return self._table(names, lambda *_: rows(), None)
        if values := documents.avro_records if start == AVRO_FILE else self._kind_of_documents():
            return self._documents(partial(values, source))
        lines = source.head.values()
        if any(line.startswith("#Fields:") for line in lines):
            from rulestream_service.files.logs import row_requests, w3c_rows

            return self._log(lambda broken: row_requests(w3c_rows(source, broken)))
        if self._settings.log_format or sum(bool(_LOG_TIME.search(line)) for line in lines) > len(lines) / 4:
            from rulestream_service.files.logs import apache_requests

            return self._log(partial(apache_requests, source, self._settings.log_format), "unix")
        table = read_table(source, self._settings.mark, self._settings.columns, self._columns.recognised)
        return self._table(table.header, table.rows, table.separator)

    def _kind_of_documents(self) -> Callable[[Source], Values] | None:
        lines = list(self._source.head.values())
        first = lines[0].strip() if lines else ""
        if re.match(r"\[\s*([{\]]|$)", first):
            return documents.array_entries
        if first == "{":
            return documents.one_object
        objects = sum(line.lstrip().startswith("{") for line in lines)
        if not lines or objects > len(lines) / 4 or re.search(r"\.(nd)?jsonl?(\.gz)?$", self._source.name):
            return documents.lines
        if "\t" in first:  # a format may have lines with tabs and no header
            format = self._settings.format or detect([line.encode(errors="replace") for line in lines])
            positions = read_spec(format).table.positions if format != NATIVE else {}
            if positions and len(set(map(bare, positions)).intersection(map(bare, first.split("\t")))) < 2:
                return documents.lines
        return None

    def _translator(
        self, sample: list[Any], names: Sequence[str], separator: str | None
    ) -> Translator | None:
        """Flat records with a usual item column are read by their names, whichever tool has made them."""
        flat = set(columns_for("item", names)).difference(columns_for("page", names))
        format = self._settings.format or detect(sample, separator is not None)
        if format == NATIVE or (flat and format in ("segment", "snowplow") and not self._settings.format):
            return None
        self._summary.format, self.mapped = format, True
        self._columns.met(names if separator else list(self._columns.paths.values()))
        return Translator(format, self._columns.paths)

    def _table(self, names: list[str], rows: Rows, separator: str | None) -> Events:
        sample = [cells for _, cells in islice(rows(_quietly, 1), SAMPLE_ROWS)]
        first = [dict(zip(names, cells, strict=True)) for cells in sample[:SAMPLE]]
        if (translator := self._translator(first, names, separator)) and (mapping := translator.mapping):
            self._summary.unused = dict.fromkeys(
                n for n in names if bare(n) not in map(bare, mapping.columns)
            )
            names = respelled(names, mapping.columns) if separator else names
            return baskets(self._mapped(lambda bad: table_outcomes(mapping, names, rows(bad, 1)), separator))
        if any(map(self._is_log, first)):
            return self._rows_log(
                lambda bad: ((n, dict(zip(names, c, strict=True))) for n, c in rows(bad, 1))
            )
        try:
            layout = self._columns.layout(names, sample)
        except BadRowError as error:
            raise FileError(f"{self._source.name}: {error}.") from None

        def times(n: int) -> Times:
            return Times(self._settings, lambda: (cells[n] for _, cells in rows(_quietly, 1)))

        convert = Converter(names, layout, self._settings, times, separator, sample)
        self._describe(names, layout, convert)
        needed = layout.fields.get("time", 0) + 1  # or the row's time may have been cut off
        return baskets(self._converted(rows(self._summary.broken, needed), convert))

    def _documents(self, values: Callable[[], Values]) -> Events:
        sample = [value for _, value in islice(values(), SAMPLE)]
        first = [row for _, row in _parsed(enumerate(sample), lambda v: [documents.parse(v)], _quietly)]
        if translator := self._translator(sample, list(first[0]) if first else [], None):
            translate = translator.translate
            return self._mapped(
                lambda _: ((n, one) for n, value in values() for one in translate(value)), None
            )
        if any(map(self._is_log, first)):
            return self._rows_log(lambda broken: _parsed(values(), lambda v: [documents.parse(v)], broken))
        return baskets(self._by_names(values))

    def _by_names(self, values: Callable[[], Values]) -> Events:
        settings, summary = self._settings, self._summary
        loose = Documents(values, self._columns, self._describe)
        native = not (self._columns.paths or settings.set or settings.split or settings.date_format)
        native = native and settings.timezone == "UTC"
        for number, value in values():
            if native:
                try:
                    event = _native(value)
                    time = None if event.time is None else parse_time(event.time)
                except (ValueError, RecursionError):
                    pass
                else:
                    if event.action:
                        tally(summary.actions, event.action)
                    yield number, (event.type, time, value)
                    continue
            yield from self._converted(_parsed([(number, value)], loose.split, summary.broken), loose.convert)

    def _mapped(self, outcomes: Callable[[Broken], Outcomes], separator: str | None) -> Events:
        finish = finisher(partial(outcomes, _quietly), self._settings, separator)
        return self._converted(outcomes(self._summary.broken), finish)

    def _is_log(self, row: dict[str, Any]) -> bool:
        """A log has a request, a status and an address, and names its visitor and item in no other way."""
        request, status, address = (column_for(role, row) for role in ("request", "http_status", "address"))
        if not (request and status and address and re.fullmatch(r"[1-5]\d\d", whole(str(row[status])))):
            return False
        named = [
            self._columns.paths.get(role) or column_for(role, row) for role in ("user", "session", "item")
        ]
        return all(name is None or name in (request, address) for name in named)

    def _rows_log(self, rows: Callable[[Broken], Iterable[tuple[int, dict[str, Any]]]]) -> Events:
        from rulestream_service.files.logs import row_requests

        self._columns.met(list(self._columns.paths.values()))
        return self._log(lambda broken: row_requests(rows(broken)))

    @cached_property
    def _page_views(self) -> "PageViews":
        from rulestream_service.files.logs import PageViews

        return PageViews(self._settings.keep_query)

    def _log(self, requests: Callable[[Broken], "Requests"], date_format: str | None = None) -> Events:
        settings = replace(self._settings, date_format=date_format or self._settings.date_format)
        times = Times(settings, lambda: (request.time for _, request in requests(_quietly)))
        names = ("user", "item", "time")
        convert = Converter(names, self._columns.layout(names, ()), settings, lambda _: times)
        self._summary.notes.append("an access log")
        views = self._page_views.of(requests(self._summary.broken), self._summary)
        return self._converted(views, lambda view: convert(view[:3]) | {"origin": view[3]})

    def _describe(self, names: Sequence[str], layout: Layout, converter: Converter) -> None:
        summary, paths = self._summary, self._columns.paths.values()
        summary.unused |= dict.fromkeys(
            n for n in converter.unused if not any(p.startswith(f"{n}.") for p in paths)
        )
        summary.unread_stock |= dict.fromkeys(converter.unread_stock)
        if summary.notes:
            return
        notes = {name: names[n] for name, n in layout.fields.items()}
        if layout.type == "item" and converter.stock.columns:
            notes["available"] = " and ".join(converter.stock.columns)
        summary.notes += [f"{name}={column}" for name, column in notes.items() if name != column]
        if "time" not in layout.fields and layout.type not in FACTS:
            choice = " or ".join(f"--field time={name}" for name in layout.dates)
            summary.notes.append("no time column" + (choice and f": give {choice}"))

    def _converted(self, rows: Iterable[tuple[int, Any]], convert: Callable[[Any], Draft]) -> Events:
        summary = self._summary
        for line, cells in rows:
            try:
                event = convert(cells)
            except (BadRowError, BadEventError) as error:
                summary.broken(line, str(error))
            except UnwantedError as kind:
                summary.leave_out(line, str(kind))
            except AmbiguousError as error:
                raise FileError(f"{self._source.name}:{line}: {error}") from None
            else:
                if "action" in event and event["action"] and event["type"] == "click":
                    tally(summary.actions, str(event["action"]))
                elif event["type"] == "item":
                    summary.not_for_sale += event.get("available") is False
                yield line, event


def _parsed(
    values: Iterable[tuple[int, bytes]], parse: Callable[[bytes], list[dict[str, Any]]], broken: Broken
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, value in values:
        try:
            found = parse(value)
        except BadRowError as error:
            broken(number, str(error))
        else:
            yield from ((number, document) for document in found)

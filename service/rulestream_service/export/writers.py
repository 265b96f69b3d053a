"""The three kinds of file. CSV and Parquet have a row for each entry of a list."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import IO, Any, NamedTuple

import msgspec
import orjson

# What a spreadsheet would run as a formula, or show otherwise as a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"""[\s=+\-@'＝＋－＠].*
    | (?![1-9]\d{0,10}$|0$) [$€£(]? [\d.,:/\s-]*\d[\d.,:/\s-]* (e[+-]?\d+ | [%)] | [ap]m)?
    | (\d+[\s/-]?)? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6} [\s/-]? \d[\d\s,/-]*
    | \d+[\s/-]? (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}
    | true | false""",  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_NEEDS_QUOTES = re.compile('[",;\t\r\n]')  # some spreadsheets also part cells at ; or a tab


class _Entry(msgspec.Struct, gc=False):
    item: str
    score: float
    attributes: dict[str, Any] | None = None


class _List(msgspec.Struct, gc=False):
    items: list[_Entry]
    user: str | None = None
    item: str | None = None
    variant: str | None = None
    id: str | None = msgspec.field(default=None, name="list")


_read = msgspec.json.Decoder(_List).decode


class Layout(NamedTuple):
    owner: str  # the name of the first column
    placed: bool  # whether lists have a variant and an id
    attributes: list[str]

    @property
    def names(self) -> list[str]:
        names = [self.owner, "rank", "item", "score", *(["variant", "list"] if self.placed else [])]
        return names + [f"attributes.{name}" if name in names else name for name in self.attributes]

    def columns(self, answers: list[bytes]) -> list[list[Any]]:
        lists = list(map(_read, answers))
        entries = [entry for one in lists for entry in one.items]
        columns: list[list[Any]] = [
            [one.item or one.user for one in lists for _ in one.items],
            [rank for one in lists for rank in range(1, len(one.items) + 1)],
            [entry.item for entry in entries],
            [entry.score for entry in entries],
        ]
        if self.placed:
            columns.append([one.variant for one in lists for _ in one.items])
            columns.append([one.id for one in lists for _ in one.items])
        for name in self.attributes:
            columns.append([(entry.attributes or {}).get(name) for entry in entries])
        return columns


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would not leave as it is."""
    return "'" + cell if _NOT_TEXT.fullmatch(cell) else cell


@lru_cache(1 << 16)
def _text_cell(text: str) -> str:
    cell = as_text(text)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _cell(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else _text_cell(_text(value) or "")


def _number_cells(numbers: list[float]) -> list[str]:
    return orjson.dumps(numbers).decode()[1:-1].split(",") if numbers else []


def _csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    return "\r\n".join([*map(",".join, rows), ""]).encode()


def write_csv(batches: Iterable[list[bytes]], layout: Layout, sink: IO[bytes]) -> None:
    """The csv module would take nearly as long as making the lists does."""
    sink.write(_csv_lines([map(_text_cell, layout.names)]))
    for answers in batches:
        owners, ranks, items, scores, *others = layout.columns(answers)
        cells = [map(_text_cell, owners), _number_cells(ranks), map(_text_cell, items), _number_cells(scores)]
        cells += [map(_cell, column) for column in others]
        sink.write(_csv_lines(zip(*cells, strict=True)))


def write_parquet(batches: Iterable[list[bytes]], layout: Layout, sink: IO[bytes]) -> None:
    import arro3.io
    from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema

    types = [DataType.string(), DataType.int32(), DataType.string(), DataType.float64()]
    types += [DataType.string()] * (len(layout.names) - len(types))
    schema = Schema(list(map(Field, layout.names, types)))

    def tables() -> Iterator[RecordBatch]:
        for answers in batches:
            columns = layout.columns(answers)
            columns[4:] = [list(map(_text, column)) for column in columns[4:]]
            yield RecordBatch.from_arrays(list(map(Array, columns, types)), schema=schema)

    arro3.io.write_parquet(RecordBatchReader.from_batches(schema, tables()), sink, compression="snappy")


def write_lines(batches: Iterable[list[bytes]], _layout: Layout, sink: IO[bytes]) -> None:
    for answers in batches:
        sink.write(b"\n".join([*answers, b""]))


WRITERS: dict[str, Callable[[Iterable[list[bytes]], Layout, IO[bytes]], None]] = {
    ".csv": write_csv,
    ".jsonl": write_lines,
    ".ndjson": write_lines,
    ".parquet": write_parquet,
}

"""Delimited text as people save it: any usual separator, a title above the header, empty rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from rulestream.inputs.cells import BadRowError
from rulestream_service.files.opening import FileError, Source

SEPARATORS = ("\t", ",", ";", "::", "|", " ")
MAX_CELL_LINES = 200
TOTALS = frozenset(("Total", "TOTAL", "Totals", "Grand Total", "Grand total"))
_COMMENT = re.compile(r"#(?!\d)|```")  # but #1001 is an order

Broken = Callable[[int, str], None]


def _split(lines: list[str], separator: str) -> list[str]:
    if len(separator) > 1:
        return "".join(lines).split(separator)
    return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _loose_cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in _split([line], separator)]
    except csv.Error:
        return []


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _commonest(counts: Iterator[int]) -> tuple[int, int]:
    """Return how often the commonest count above one occurs, and that count."""
    return max(((times, count) for count, times in Counter(counts).items() if count > 1), default=(0, 1))


def _find_separator(lines: list[str]) -> str:
    def evenness(separator: str) -> float:
        times, _ = _commonest(len(_loose_cells(line, separator)) for line in lines)
        return times / 2 if separator == " " else times  # titles and dates hold spaces too

    return max(SEPARATORS, key=evenness)


def _find_header(rows: list[list[str]]) -> int:
    """A title is narrower than the rows below it. A header lacks at most the name of an index column."""
    _, usual = _commonest(map(_filled, rows))
    return next(
        n for n, row in enumerate(rows) if _filled(row) + (row[:1] == [""] and _filled(row) > 1) >= usual
    )


@dataclass
class Table:
    source: Source
    separator: str
    header: list[str]
    skip: int  # lines before the first row

    def rows(self, broken: Broken | None = None, least: int | None = None) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells, stripped and as many as the header has.

        A row that has too many cells, or fewer than `least`, goes to `broken`, or else raises FileError.
        """
        separator, header, width, strip = self.separator, self.header, len(self.header), str.strip
        with self.source.text() as text:
            lines = islice(text, self.skip, None)
            ahead: deque[str] = deque()
            number = self.skip
            while line := (ahead.popleft() if ahead else next(lines, "")):
                number = start = number + 1
                try:
                    if '"' in line or separator == " ":
                        cells, more = self._quoted(line, ahead, lines)
                        number += more
                    else:
                        cells = line.split(separator)
                    cells = list(map(strip, cells))
                    if len(cells) != width:
                        cells = self._fitted(cells, width if least is None else least)
                    if cells and cells[0] in TOTALS and "" in cells:
                        raise BadRowError("this is a row of totals")
                except BadRowError as error:
                    if broken is None:
                        raise FileError(f"{self.source.name}:{start}: {error}") from None
                    broken(start, str(error))
                    continue
                if any(cells) and cells != header:
                    yield start, cells

    def _quoted(self, line: str, ahead: deque[str], lines: Iterator[str]) -> tuple[list[str], int]:
        """Return the cells and how many more lines they took. A stray quote takes no others with it."""
        try:
            cells = _split([line.rstrip("\n") + "\n", "\n"], self.separator)
            if not cells or not cells[-1].endswith("\n\n") or len(self.separator) > 1:
                return cells, 0
            ahead.extend(islice(lines, MAX_CELL_LINES - len(ahead)))
            reader = csv.reader([line, *ahead], delimiter=self.separator, skipinitialspace=True, strict=True)
            cells = next(reader)
            if len(cells) == len(self.header):
                for _ in range(reader.line_num - 1):
                    ahead.popleft()
                return cells, reader.line_num - 1
        except csv.Error as error:
            if "limit" in str(error):
                raise BadRowError(f"a cell is longer than {csv.field_size_limit()} characters") from None
        if self.separator == "\t":  # such files are often written with no quoting at all
            return line.split("\t"), 0
        raise BadRowError("a quotation mark is never closed")

    def _fitted(self, cells: list[str], least: int) -> list[str]:
        width = len(self.header)
        if not any(cells) or _COMMENT.match(cells[0]):
            return []
        if len(cells) < least or any(cells[width:]):
            while len(cells) > width and not cells[-1]:
                cells.pop()
            raise BadRowError(f"the row has {len(cells)} cells, but the header has {width}")
        return cells[:width] + [""] * (width - len(cells))


def read_table(
    source: Source,
    separator: str | None = None,
    columns: Sequence[str] = (),
    recognised: Callable[[list[str]], int] = lambda cells: 0,
) -> Table:
    """Find a table's separator and header.

    `recognised` counts the expected names in a row. If no row has any, `columns` is the header.
    """
    numbers, lines = list(source.head), list(source.head.values())
    separator = separator or _find_separator(lines)
    rows = [_loose_cells(line, separator) for line in lines]
    if not any(map(any, rows)):
        raise FileError(f"{source.name} is empty")
    first = _find_header(rows)
    best = max(range(len(rows[: first + 3])), key=lambda n: recognised(rows[n]) * _filled(rows[n]))
    if recognised(rows[best]):
        first = best
    elif columns:
        first = next((n for n, row in enumerate(rows[:first]) if len(row) == len(columns)), first)
        return Table(source, separator, list(columns), numbers[first] - 1)
    header = rows[first]
    while not header[-1]:
        header.pop()
    return Table(source, separator, header, numbers[first])

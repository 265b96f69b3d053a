"""A CSV or ARFF file as rows of attributes, each with a label."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rulestream.inputs.cells import MISSING, BadRowError, Numbers, whole
from rulestream_service.files.arff import is_arff, read_arff
from rulestream_service.files.opening import FileError, Source
from rulestream_service.files.tables import read_table

UNKNOWN = MISSING | {"?"}
FEW = 10  # so few different values could be categories, whatever they look like
_AMOUNT = re.compile(r"([$€£¥]?)\s*([-+]?[\d.,]+)\s*([^\d\s]{0,8})")


class Labelled(NamedTuple):
    rows: list[dict[str, Any]]
    labels: list[str]
    notes: list[str]  # what was assumed or left out


class _Sheet:
    """The cells by column. ARFF declares which are numeric; in CSV their cells decide."""

    def __init__(self, source: Source, decimal_mark: str | None, separator: str | None) -> None:
        self._file, self._declared = source.name, dict[str, bool]()
        if is_arff(source):
            self._declared, rows = read_arff(source)
            header, self._number = list(self._declared), _plain_number
        else:
            table = read_table(source, separator)
            header, rows = table.header, list(table.rows())
            self._numbers, self._number = Numbers(table.separator, decimal_mark), self._written_number
        if len(rows) < 2 or len(header) < 2:
            raise FileError(f"{source.name} needs a header, then at least two rows of two or more columns")
        if len(set(header)) < len(header) and not self._is_data(header):
            raise FileError(f"{source.name} has two columns named {Counter(header).most_common(1)[0][0]!r}")
        if self._is_data(header):
            raise FileError(f"{source.name} starts with data; add a first line that names the columns")
        self._lines = [line for line, _ in rows]
        self.columns = dict(zip(header, zip(*(cells for _, cells in rows), strict=True), strict=True))

    def _is_data(self, header: list[str]) -> bool:
        numbers = [n for n in map(_plain_number, header) if n is not None]
        counting = all(b - a == 1 and a.is_integer() for a, b in pairwise(numbers))
        return not self._declared and not counting and 2 * len(numbers) >= len(header)

    def _written_number(self, cell: str) -> float | None:
        number = self._numbers(cell)
        return _plain_number(cell) if number is None else number

    def named(self, wanted: str) -> str:
        found = (
            [wanted] if wanted in self.columns else [n for n in self.columns if n.lower() == wanted.lower()]
        )
        if len(found) != 1:
            raise FileError(f"{self._file} has no column {wanted!r}, only {', '.join(self.columns):.500}")
        return found[0]

    def words(self, name: str) -> list[str | None]:
        if self._declared:
            return [None if cell == "?" else cell for cell in self.columns[name]]
        spellings: dict[str, str] = {}
        words = {
            cell: spellings.setdefault(self._read(whole, name, cell).casefold(), whole(cell))
            for cell, _ in Counter(self.columns[name]).most_common()
            if cell == "None" or cell not in UNKNOWN
        }
        return list(map(words.get, self.columns[name]))

    def values(self, name: str) -> Sequence[float | str | None]:
        cells = self.columns[name]
        if self._declared.get(name) is False:
            return self.words(name)
        bare = _without_unit([cell for cell in dict.fromkeys(cells) if cell not in UNKNOWN])
        numbers = {cell: self._read(lambda c: self._number(bare[c]), name, cell) for cell in bare}
        others = [cell for cell, number in numbers.items() if number is None]
        if not others:
            return list(map(numbers.get, cells))
        if self._declared or len(numbers) > FEW * len(others):
            raise self._error(
                name, others[0], f"{others[0]!r:.60} is not a number; mend it, or --ignore the column"
            )
        return self.words(name)

    def _read(self, reader: Any, name: str, cell: str) -> Any:
        try:
            return reader(cell)
        except BadRowError as error:
            raise self._error(name, cell, str(error)) from None

    def _error(self, name: str, cell: str, cause: str) -> FileError:
        return FileError(f"{self._file}:{self._lines[self.columns[name].index(cell)]}: in {name!r}, {cause}")


def _plain_number(cell: str) -> float | None:
    try:
        return number if math.isfinite(number := float(cell)) else None
    except ValueError:
        return None


def _without_unit(cells: list[str]) -> dict[str, str]:
    """Map each cell to its number's text, if all have the same unit, as in `$4` or `4 kg`."""
    amounts = [match for cell in cells if (match := _AMOUNT.fullmatch(cell))]
    if len(amounts) == len(cells) and len({match.group(1, 3) for match in amounts}) == 1:
        return {match[0]: match[2] for match in amounts}
    return {cell: cell for cell in cells}


def _is_identifier(values: Sequence[Any]) -> bool:
    """Names predict nothing, and row numbers give the label away in a sorted file."""
    if any(isinstance(value, str) for value in values):
        return len(values) > FEW and len(set(values)) > 0.9 * len(values)
    return len(values) > FEW and values[0] in (0, 1) and all(v == values[0] + n for n, v in enumerate(values))


def read_labelled(
    source: Source,
    label: str | None = None,
    ignore: Sequence[str] = (),
    decimal_mark: str | None = None,
    separator: str | None = None,
) -> Labelled:
    """Read a table whose label is the named column, or else the last."""
    sheet = _Sheet(source, decimal_mark, separator)
    notes = [] if label else [f"The label is {list(sheet.columns)[-1]!r}, the last column."]
    label = sheet.named(label) if label else list(sheet.columns)[-1]
    labels, skipped = sheet.words(label), {label, *map(sheet.named, ignore)}
    if len(set(labels)) > max(FEW, len(labels) / 2):
        raise FileError(f"{label!r} has {len(set(labels))} different values; name the class with --label")
    columns = {name: sheet.values(name) for name in sheet.columns if name not in skipped}
    names = [name for name, values in columns.items() if _is_identifier(values)]
    notes += [f"Left out the column {name!r}, which only identifies rows." for name in names]
    if unlabelled := labels.count(None):
        notes.append(f"Left out {unlabelled} rows that have no label.")
    if len(set(labels) - {None}) < 2:
        raise FileError(f"{label!r} has fewer than two different values; name the class with --label")
    kept = {name: values for name, values in columns.items() if name not in names}
    rows = [{name: kept[name][n] for name in kept} for n, given in enumerate(labels) if given is not None]
    return Labelled(rows, [given for given in labels if given is not None], notes)

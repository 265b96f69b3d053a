"""Weka's ARFF files."""

import re
from collections.abc import Iterator

from rulestream_service.files.opening import FileError, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf"\s*+({_QUOTED}|[^,%]*+)\s*(,|%.*|$)")
NUMERIC = ("numeric", "real", "integer")


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _cells(line: str) -> list[str]:
    cells = []
    for match in _CELL.finditer(line):
        cells.append(_unquoted(match[1].strip()))
        if match[2] != ",":
            break
    return cells


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    with source.text() as text:
        yield from ((n, line) for n, line in enumerate(map(str.strip, text), 1) if line and line[0] != "%")


def is_arff(source: Source) -> bool:
    return next(_lines(source), (0, ""))[1].lower().startswith(("@relation", "@attribute"))


def read_arff(source: Source) -> tuple[dict[str, bool], list[tuple[int, list[str]]]]:
    """Return whether each attribute is numeric, and each row's line number and cells."""
    numeric: dict[str, bool] = {}
    lines, rows = _lines(source), []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            if (name := _unquoted(match[1])) in numeric:
                raise FileError(f"{source.name}:{number}: {name!r} is declared twice")
            numeric[name] = match[2].lower().startswith(NUMERIC)
        elif not line.lower().startswith("@relation"):
            raise FileError(f"{source.name}:{number}: expected `@attribute NAME TYPE` or `@data`")
    for number, line in lines:
        if line.startswith("{"):
            raise FileError(f"{source.name}:{number}: sparse rows are not read; save the file as dense ARFF")
        if len(cells := _cells(line)) != len(numeric):
            raise FileError(f"{source.name}:{number}: {len(cells)} values for {len(numeric)} attributes")
        rows.append((number, cells))
    return numeric, rows

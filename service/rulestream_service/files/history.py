"""Several files as one stream of events in time order."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec

from rulestream.events import LATEST_TIME, parse_time
from rulestream_service.files.opening import Source, open_source
from rulestream_service.files.ordering import Row, Sorter

START = 86_400.0


class Timed(msgspec.Struct):
    time: str | float | None = None


class History:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def refuse(self, row: Row, reason: str) -> None:
        click.echo(f"{self._paths[row.file]}:{row.line}: {reason}", err=True)

    def __iter__(self) -> Iterator[Row]:
        with tempfile.TemporaryFile() as scratch:
            sorter, runs = Sorter(scratch), []
            for file, path in enumerate(self._paths):
                with open_source(path) as source:
                    runs += sorter.store(self._rows(source, file))
            for offset, row in enumerate(sorter.merged(runs)):
                row.offset = offset
                yield row

    def _rows(self, source: Source, file: int) -> Iterator[Row]:
        time, decode = START, msgspec.json.Decoder(Timed).decode
        with source.text() as text:
            for number, line in enumerate(text, 1):
                if value := line.strip().encode(errors="surrogateescape"):
                    try:
                        if (given := decode(value).time) is not None and parse_time(given) < LATEST_TIME:
                            time = parse_time(given)
                    except (ValueError, RecursionError):
                        pass  # the engine refuses it, with the reason
                    yield Row(time * 1000, value, file, number)

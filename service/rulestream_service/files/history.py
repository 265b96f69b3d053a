"""Several files as one stream of events in time order."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import msgspec
from rich.console import Console
from rich.progress import Progress

from rulestream.events import EARLIEST_TIME, LATEST_TIME
from rulestream.events.actions import plain
from rulestream.settings import Settings
from rulestream.stages.stage import Incoming
from rulestream_service.files.columns import FACTS, Columns
from rulestream_service.files.converting import NO_ITEM
from rulestream_service.files.opening import FileError, Source, open_source
from rulestream_service.files.ordering import Row, Run, Sorter
from rulestream_service.files.readers import Reader
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.summary import Summary

START = 86_400.0  # the time of events before the first that has one: 2 January 1970
PROGRESS_EVERY = 2048

encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class History:
    """Events that have been read and sorted on disk. They can be gone through any number of times."""

    def __init__(self, settings: Settings, sorter: Sorter, progress: Progress) -> None:
        self.settings = replace(settings, field={})  # for the engine: the fields are mapped already
        self.sorter, self._progress = sorter, progress
        self.types: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.refused = self._rejected = 0
        self._names: list[str] = []
        self._facts: list[Run] = []
        self._runs: list[Run] = []
        self._latest = START

    @property
    def size(self) -> int:
        return self.types.total()

    def rows(self, doing: str) -> Iterator[Row]:
        return self.tracked(self._ordered(), doing, self.size)

    def tracked(self, rows: Iterable[Row], doing: str, total: int) -> Iterator[Row]:
        """Number the rows, and show how far they are."""
        task = self._progress.add_task(doing, total=total)
        for offset, row in enumerate(rows):
            row.offset = offset
            if not offset % PROGRESS_EVERY:
                self._progress.update(task, completed=offset)
            yield row
        self._progress.remove_task(task)

    def refuse(self, rejected: Iterable[tuple[Incoming, Exception]]) -> None:
        for record, error in rejected:
            row = cast(Row, record)
            self._rejected += 1
            self._broken(self._names[row.file], row.line, str(error))

    def read(self, source: Source, reader: Reader) -> None:
        self._names.append(source.name)
        summary = Summary(partial(self._broken, source.name))
        runs = self.sorter.store(self._stamped(source, reader, summary))
        timed = summary.types.pop("timed")
        (self._runs if timed or summary.types.keys() - FACTS else self._facts).extend(runs)
        self.types += summary.types
        self.left_out += summary.left_out
        say(f"{source.name}: {summary.text(set(map(plain, self.settings.action_weight)))}")

    def finish(self) -> None:
        if self.refused and self._rejected == self.size:
            raise FileError("no row could be used")
        if self.refused:
            say(f"Rows refused: {self.refused:,}. The others were kept.")

    def _stamped(self, source: Source, reader: Reader, summary: Summary) -> Iterator[Row]:
        """An event with no time has the previous one's; at a file's start, the latest so far."""
        task = self._progress.add_task("Reading", total=source.path.stat().st_size)
        file, now, timed = len(self._names) - 1, self._latest, 0
        for count, (line, event) in enumerate(reader.events(source, summary)):
            origin = b""
            if isinstance(event, dict):
                origin = event.pop("origin", origin)
                try:
                    kind, time, value = event["type"], event.get("time"), encode(event)
                except UnicodeError:
                    self._broken(source.name, line, f"this is not {source.encoding} text; give --encoding")
                    continue
            else:
                kind, time, value = event
            if time is not None and EARLIEST_TIME < time < LATEST_TIME:
                now, timed = time, 1
                if now > self._latest:
                    self._latest = now
            summary.types[kind] += 1
            if not count % PROGRESS_EVERY:
                self._progress.update(task, completed=source.position())
            yield Row(now * 1000, value, file, line, origin)
        summary.types["timed"] = timed
        self._progress.remove_task(task)

    def _ordered(self) -> Iterator[Row]:
        """Catalogues and profiles that have no times come before everything."""
        for run in self._facts:
            for row in self.sorter.merged([run]):
                row.timestamp = START * 1000
                yield row
        yield from self.sorter.merged(self._runs)

    def _broken(self, name: str, line: int, reason: str) -> None:
        self.refused += 1
        say(f"{name}:{line}: {reason}")


def say(text: str) -> None:
    print(text if text.isprintable() else ascii(text)[1:-1], file=sys.stderr)


@contextmanager
def read_history(
    paths: Sequence[Path], settings: Settings, reading: FileSettings, bar: bool = True
) -> Iterator[History]:
    """Read every file to its end. The progress bar shows only on a terminal."""
    columns = Columns(settings.field, reading, alone=len(paths) == 1)
    hidden = not (bar and sys.stderr.isatty())
    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden)
    with tempfile.TemporaryFile() as scratch, progress:
        history, reader = History(settings, Sorter(scratch), progress), Reader(columns)
        for path in paths:
            # Bytes that are not text come through as surrogates, so that they spoil only their own row.
            with open_source(path, reading.encoding, "surrogateescape") as source:
                history.read(source, reader)
        if columns.unused and (history.size or history.left_out):
            raise FileError(f"no file has the column {min(columns.unused)!r}, named by --field or --split")
        if (history.left_out[NO_ITEM] or (reader.mapped and history.left_out)) and not (
            history.size or history.refused
        ):
            raise FileError("no row has an item. Give --field item=PATH; `rulestream peek` shows the rows")
        yield history
    history.finish()

"""The first records of a file."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from rulestream.events.actions import plain
from rulestream.inputs.spec import NATIVE
from rulestream.inputs.translator import AVRO_FILE
from rulestream.settings import Settings
from rulestream_service.files.columns import Columns
from rulestream_service.files.documents import array_entries, avro_records
from rulestream_service.files.history import encode
from rulestream_service.files.opening import FileError, Source, open_source
from rulestream_service.files.readers import Reader
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.summary import Summary
from rulestream_service.peeking.showing import Shown, flags_of, show


class _EnoughError(Exception):
    pass


class _Fates(Summary):
    """Notes how to show what became of each line, until there are enough lines."""

    def __init__(self, shown: Shown, wanted: int) -> None:
        super().__init__(lambda line, reason: self.note(line, partial(shown.refused, reason)))
        self._shown, self._wanted = shown, wanted
        self.by_line: dict[int, list[Callable[[], None]]] = defaultdict(list)

    def note(self, line: int, showing: Callable[[], None]) -> None:
        if line not in self.by_line and len(self.by_line) == self._wanted:
            raise _EnoughError
        self.by_line[line].append(showing)

    def leave_out(self, line: int, kind: str) -> None:
        self.note(line, partial(self._shown.skipped, kind))
        super().leave_out(line, kind)


def peek_file(path: Path, wanted: int, reading: FileSettings, settings: Settings) -> None:
    shown = Shown(settings, mapped=True)
    fates = _Fates(shown, wanted)
    with open_source(path, reading.encoding, "surrogateescape") as source:
        try:
            for line, event in Reader(Columns(settings.field, reading, alone=True)).events(source, fates):
                if isinstance(event, dict):
                    event.pop("origin", None)
                    event = event["type"], None, encode(event)
                fates.note(line, partial(shown.event, event[2]))
                fates.types[event[0]] += 1
        except _EnoughError:
            pass
        except UnicodeError:
            raise FileError(f"{source.name} is not {source.encoding} text; give --encoding") from None
        except FileError:
            for line, text in _records(source, wanted).items():
                show(f"{line}: {text}")
            raise
        texts = _records(source, max(fates.by_line, default=0))
    for line, showings in sorted(fates.by_line.items()):
        show(f"{line}: {texts.get(line, '')}")
        for showing in showings:
            showing()
    show("")
    for part in fates.text(set(map(plain, settings.action_weight))).split("; "):
        show(part)
    format = fates.format or NATIVE
    reading = replace(reading, format=fates.format or reading.format)
    shown.advise(format, ["replay", str(path), *flags_of(reading, (spec.name for spec in fields(reading)))])


def _records(source: Source, last: int) -> dict[int, str]:
    """Return the text of the records up to this number. Parquet's have none."""
    with source.binary() as file:
        start = file.read(4)
    if start == b"PAR1":
        return {}
    if start == AVRO_FILE or next(iter(source.head.values()), "").lstrip().startswith("["):
        values = avro_records(source) if start == AVRO_FILE else array_entries(source)
        return {
            n: " ".join(value.decode().split()) for _, (n, value) in zip(range(last), values, strict=False)
        }
    with source.text() as text:
        return {n: line.rstrip("\n") for n, line in zip(range(1, last + 1), text, strict=False)}

"""The news of lists that left over HTTP, kept in files until it is safe elsewhere.

A list does not wait for Kafka or for a commit. It waits for one write to the operating system's cache, which
outlives the process, so the next start can send what a killed one had not.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import msgspec

from rulestream.formats import Format

ENTRY_FORMAT = Format("entry of the journal of lists")
SIZE_BYTES = 4

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: int | None = None
        self._paths: list[Path] = []
        self._warned = False

    def left_over(self) -> list[tuple[int, bytes]]:
        """Return what earlier processes may not have sent, in order. Call it first."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._paths = sorted(self._folder.glob("*.lists"))
        return [record for path in self._paths for record in _read(path)]

    def write(self, records: list[tuple[int, bytes]]) -> None:
        """Take records for the visit topic. A full disk costs only the protection."""
        try:
            if self._file is None:
                self._paths.append(path := self._folder / f"{time.time_ns()}.lists")
                self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            entry = ENTRY_FORMAT.pack(records)
            os.write(self._file, len(entry).to_bytes(SIZE_BYTES) + entry)
        except OSError as error:
            self._close()
            if not self._warned:
                self._warned = True
                log.warning("cannot write to %s, so a crash may lose some lists: %s", self._folder, error)

    @contextmanager
    def clearing(self) -> Iterator[None]:
        """The block makes all that has been written by now safe. If it succeeds, that is deleted."""
        self._close()
        done = list(self._paths)
        yield
        del self._paths[: len(done)]
        for path in done:
            path.unlink(missing_ok=True)

    def _close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None


def _read(path: Path) -> Iterator[tuple[int, bytes]]:
    """A file ends early, or in zeros, if the machine lost power."""
    file = BytesIO(path.read_bytes())
    while (size := int.from_bytes(file.read(SIZE_BYTES))) and len(entry := file.read(size)) == size:
        try:
            yield from ENTRY_FORMAT.unpack(entry, list[tuple[int, bytes]])
        except msgspec.DecodeError:
            return

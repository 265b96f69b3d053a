"""Reading and writing RocksDB, for the folder of `serve` and for a worker's tables alike."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from rocksdict import WriteBatch, WriteOptions

from rulestream.formats import Record


class StoreError(Exception):
    """The data folder cannot be read or written."""


class Database:
    """An open `Rdict` in raw mode. Without a write-ahead log, a crash may lose the latest writes."""

    def __init__(self, db: Any, write_ahead: bool) -> None:
        self._db = db
        self._options = WriteOptions()
        self._options.disable_wal = not write_ahead  # type: ignore[method-assign, assignment]

    @contextmanager
    def _trying(self, verb: str) -> Iterator[None]:
        path = self._db.path()
        try:
            yield
        except Exception as error:  # rocksdict raises nothing narrower
            raise StoreError(f"cannot {verb} {path}: {error}") from None

    @property
    def sequence(self) -> int:
        """The number of rows ever written or deleted."""
        return int(self._db.latest_sequence_number())

    def get(self, key: bytes) -> bytes | None:
        with self._trying("read"):
            return self._db.get(key)

    def rows_from(self, first: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield rows in order of key, all as they are at this call."""
        return self._read(self._db.iter(), first)

    def rows_under(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return takewhile(lambda row: row[0].startswith(prefix), self.rows_from(prefix))

    def _read(self, rows: Any, first: bytes) -> Iterator[tuple[bytes, bytes]]:
        try:
            rows.seek(first)
            while rows.valid():
                yield rows.key(), rows.value()
                rows.next()
            with self._trying("read"):
                rows.status()  # `Rdict.items` would take a damaged block for the end
        finally:
            del rows  # or a traceback would hold the files open

    def write(self, records: Iterable[Record]) -> None:
        """Write all of the records or none."""
        batch = WriteBatch(raw_mode=True)
        for key, value in records:
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with self._trying("write to"):
            self._db.write(batch, self._options)

    def sync(self) -> None:
        with self._trying("write to"):
            self._db.flush_wal(True)

    def purge(self) -> None:
        """Rewrite the files without the rows that were deleted or replaced."""
        with self._trying("write to"):
            self._db.compact_range(None, None)

    def close(self) -> None:
        with self._trying("write to"):
            self._db.close()

"""One RocksDB folder that holds several tables."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from rocksdict import DBCompressionType, Options, Rdict, WriteBatch

from rulestream.formats import Record


class StoreError(Exception):
    """The data folder cannot be read or written."""


def rows_from(db: Any, first: bytes) -> Iterator[tuple[bytes, bytes]]:
    """`Rdict.items` would take a damaged block for the end."""
    rows = db.iter()
    rows.seek(first)
    while rows.valid():
        yield rows.key(), rows.value()
        rows.next()
    try:
        rows.status()
    except Exception as error:  # rocksdict raises nothing narrower
        del rows  # or the traceback would hold the files open
        raise StoreError(f"cannot read {db.path()}: {error}") from None


class Store:
    """A table is named by one byte, which starts each of its keys."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        options = Options(raw_mode=True)
        options.set_compression_type(DBCompressionType.lz4())
        options.set_keep_log_file_num(2)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._db: Any = Rdict(str(folder), options)
        except Exception as error:
            cause = "another process is using it" if "/LOCK" in str(error) else error
            raise StoreError(f"cannot open {folder}: {cause}") from None

    def rows(self, table: bytes) -> Iterator[tuple[bytes, bytes]]:
        rows = takewhile(lambda row: row[0][:1] == table, rows_from(self._db, table))
        return ((key[1:], value) for key, value in rows)

    def write(self, changes: Mapping[bytes, Iterable[Record]]) -> None:
        """Write all of the changes or none. They outlive kill -9 at once, and a power cut after `sync`."""
        batch = WriteBatch(raw_mode=True)
        for table, records in changes.items():
            for key, value in records:
                if value is None:
                    batch.delete(table + key)
                else:
                    batch.put(table + key, value)
        self._checked(self._db.write, batch)

    def sync(self) -> None:
        self._checked(self._db.flush_wal, True)

    def purge(self) -> None:
        """Rewrite the files without the rows that were deleted or replaced."""
        self._checked(self._db.compact_range, None, None)

    def close(self) -> None:
        self._checked(self._db.close)

    def _checked(self, call: Any, *arguments: Any) -> None:
        try:
            call(*arguments)
        except Exception as error:
            raise StoreError(f"cannot write to {self._folder}: {error}") from None

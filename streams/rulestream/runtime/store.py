"""One RocksDB folder that holds several tables."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from rocksdict import DBCompressionType, Options, Rdict

from rulestream.formats import Record
from rulestream.runtime.rocks import Database
from rulestream.runtime.rocks import StoreError as StoreError
from rulestream.runtime.witness import Witness


def open_database(folder: Path, write_ahead: bool) -> Database:
    options = Options(raw_mode=True)
    options.set_compression_type(DBCompressionType.lz4())
    options.set_keep_log_file_num(2)
    try:
        return Database(Rdict(str(folder), options), write_ahead)
    except Exception as error:  # rocksdict raises nothing narrower
        cause = "another process is using it" if "/LOCK" in str(error) else error
        raise StoreError(f"cannot open {folder}: {cause}") from None


class Store:
    """A table is named by one byte, which starts each of its keys."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._witness = Witness(folder)
        except OSError as error:
            raise StoreError(f"cannot open {folder}: {error}") from None
        try:
            self._db = open_database(folder, write_ahead=True)
        except StoreError:
            self._witness.close()
            raise
        self.sync()

    def rows(self, table: bytes) -> Iterator[tuple[bytes, bytes]]:
        rows = takewhile(lambda row: row[0][:1] == table, self._db.rows_from(table))
        return ((key[1:], value) for key, value in rows)

    def all_rows(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        """Yield (table, key, value) for every row, as of one instant."""
        return ((key[:1], key[1:], value) for key, value in self._db.rows_from(b""))

    def write(self, changes: Mapping[bytes, Iterable[Record]]) -> None:
        """Write all of the changes or none. They outlive kill -9 at once, and a power cut after `sync`."""
        self._db.write((table + key, value) for table, records in changes.items() for key, value in records)

    def sync(self) -> None:
        sequence = self._db.sequence
        self._db.sync()
        self._witness.note(sequence)

    def purge(self) -> None:
        self._db.purge()

    def close(self) -> None:
        try:
            self._db.close()
        finally:
            self._witness.close()

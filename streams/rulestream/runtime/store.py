"""One RocksDB folder that holds several tables."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rocksdict import AccessType, DBCompressionType, Options, Rdict

from rulestream.formats import Record
from rulestream.runtime.rocks import Database
from rulestream.runtime.rocks import StoreError as StoreError
from rulestream.runtime.witness import Witness, check_log


def open_database(folder: Path, write_ahead: bool, read_only: bool = False) -> Database:
    options = Options(raw_mode=True)
    options.set_compression_type(DBCompressionType.lz4())
    options.set_keep_log_file_num(2)
    options.set_write_buffer_size(16 << 20)  # there are two, of 64 MiB each by default
    access = AccessType.read_only() if read_only else AccessType.read_write()
    try:
        return Database(Rdict(str(folder), options, access_type=access), write_ahead)
    except Exception as error:  # rocksdict raises nothing narrower
        cause = "another process is using it" if "/LOCK" in str(error) else error
        raise StoreError(f"cannot open {folder}: {cause}") from None


class Tables:
    """A table is named by one byte, which starts each of its keys."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, table: bytes, key: bytes = b"") -> bytes | None:
        return self._db.get(table + key)

    def rows(self, table: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield a table's rows as they are at this call."""
        return ((key[len(table) :], value) for key, value in self._db.rows_under(table))


def _data_files(folder: Path) -> set[Path]:
    return {*folder.glob("*.log"), *folder.glob("*.sst")}


def read_only(folder: Path) -> Tables:
    """Open a folder as it is now, even if a server is using it. If that moves a file meanwhile, try again."""
    if not (folder / "CURRENT").exists():
        raise StoreError(f"{folder.parent} holds no state of `rulestream serve`; for workers, give --broker")
    while True:
        files = _data_files(folder)
        try:
            check_log(folder)
            tables = Tables(open_database(folder, write_ahead=False, read_only=True))
        except (StoreError, FileNotFoundError):
            if files == _data_files(folder):
                raise
        else:
            if files == _data_files(folder):
                return tables


class Store(Tables):
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._witness = Witness(folder)
        except OSError as error:
            raise StoreError(f"cannot open {folder}: {error}") from None
        try:
            super().__init__(open_database(folder, write_ahead=True))
        except StoreError:
            self._witness.close()
            raise
        self.sync()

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

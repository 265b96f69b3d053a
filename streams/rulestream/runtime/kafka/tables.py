"""This worker's RocksDB copy of one changelog partition."""

import fcntl
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from aiokafka import TopicPartition

from rulestream.formats import Format, Record
from rulestream.runtime.folder import NAME
from rulestream.runtime.kafka.changelog import OURS
from rulestream.runtime.kafka.private_faust import close_partition, open_partition
from rulestream.runtime.kafka.topics import TOMBSTONE_DAYS
from rulestream.runtime.rocks import Database
from rulestream.settings import SettingError

BOOKMARK = OURS + b"bookmark"
BOOKMARK_FORMAT = Format("bookmark")
MAX_AGE = TOMBSTONE_DAYS * 86_400 / 2

log = logging.getLogger(__name__)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    if (folder / NAME).is_dir() and not (folder / "lock").exists():
        raise SettingError(
            f"--data-dir {folder} holds the state of `rulestream serve`, which a worker cannot use. Give the "
            "worker another folder, and move the state to Kafka with `rulestream backup` and `restore`"
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise SettingError(f"cannot write to --data-dir {folder}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingError(f"another worker is using --data-dir {folder}") from None
        yield


class Bookmark(NamedTuple):
    """Which changelog a copy follows, how far it has got, and when."""

    topic_id: str
    offset: int
    time: float


class LocalTable:
    """It holds only committed rows. It may lag the changelog, so it needs no write-ahead log."""

    def __init__(self, table: Any, tp: TopicPartition) -> None:
        self._table, self.tp = table, tp
        self._bookmark = Bookmark("", 0, 0.0)

    @property
    def _db(self) -> Database:
        return Database(open_partition(self._table, self.tp.partition), write_ahead=False)

    @property
    def offset(self) -> int:
        return self._bookmark.offset

    def open(self, topic_id: str, end: int) -> bool:
        """Wipe a copy that is damaged, of another log, or older than the tombstones. Say if it was kept."""
        try:
            stored = self.get(BOOKMARK)
        except Exception as error:  # rocksdict raises nothing narrower
            self.discard(error)
            stored = None
        if stored:
            mark = self._bookmark = BOOKMARK_FORMAT.unpack(stored, Bookmark)
            if mark.topic_id == topic_id and mark.offset <= end and abs(time.time() - mark.time) < MAX_AGE:
                return True
            self.wipe()
        self._bookmark = Bookmark(topic_id, 0, 0.0)
        return False

    def write(self, rows: Iterable[Record], offset: int) -> None:
        """Store rows, and that the changelog is to be read again from `offset`."""
        self._bookmark = Bookmark(self._bookmark.topic_id, offset, time.time())
        self._db.write([*rows, (BOOKMARK, BOOKMARK_FORMAT.pack(self._bookmark))])

    def get(self, key: bytes) -> bytes | None:
        return self._db.get(key)

    def rows(self) -> Iterator[tuple[bytes, bytes]]:
        """The stage's own rows, whose keys sort after the runtime's."""
        return self._db.rows_from(b"\x01")

    def purge(self) -> None:
        self._db.purge()

    def discard(self, damage: Exception) -> None:
        log.warning("reading %s/%d again, as its local copy is damaged: %s", *self.tp, damage)
        self.wipe()

    def close(self) -> None:
        close_partition(self._table, self.tp.partition)

    def wipe(self) -> None:
        if (folder := close_partition(self._table, self.tp.partition)).exists():
            shutil.rmtree(folder)

"""A small file beside RocksDB's, which says how far writes have been acknowledged.

RocksDB opens a damaged or missing write-ahead log as far as it can, says nothing, and deletes the log.
So the folder is first opened read-only, and what it holds is compared with this file.
"""

import fcntl
import logging
import os
import struct
from pathlib import Path

from rocksdict import AccessType, DBRecoveryMode, Options, Rdict

from rulestream.formats import Format
from rulestream.runtime.rocks import StoreError

NAME = "ACKNOWLEDGED"
FORMAT = Format("record of acknowledged writes")
_SEQUENCES = struct.Struct("<QQ")  # RocksDB's sequence number before the last acknowledged write, and after

log = logging.getLogger(__name__)


class Witness:
    """It is written after each sync and never synced itself, so it may lag the log but cannot lead it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._latest = 0
        self._folder = os.open(folder, os.O_RDONLY)
        try:
            self._lock()
            check_log(folder)
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        except BaseException:
            os.close(self._folder)
            raise

    def _lock(self) -> None:
        try:
            fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(f"cannot open {self._path.parent}: another process is using it") from None

    def note(self, sequence: int) -> None:
        os.pwrite(self._file, FORMAT.version + _SEQUENCES.pack(self._latest or sequence, sequence), 0)
        self._latest = sequence

    def close(self) -> None:
        os.close(self._file)
        os.close(self._folder)


def check_log(folder: Path) -> None:
    """Raise unless the folder holds all that was acknowledged. It changes no file."""
    path = folder / NAME
    if not path.exists():
        # A new folder, or one of release 0.1.0, for which RocksDB's own checksums are all there is.
        if (folder / "CURRENT").exists() and not _only_cut_short(folder):
            raise _refusal(folder, "its write-ahead log is damaged")
        return
    written = path.read_bytes()
    if not any(written):  # emptied on purpose, or new when the power was cut
        return
    before, last = _SEQUENCES.unpack(FORMAT.payload(written))
    kept = _sequence(folder, DBRecoveryMode.point_in_time())
    if kept >= last:
        return
    has_log = any(one.stat().st_size for one in folder.glob("*.log"))
    if kept < before or not has_log or not _only_cut_short(folder):
        raise _refusal(
            folder, f"its write-ahead log is damaged or missing, and {last - kept:,} stored changes with it"
        )
    log.warning("the last write to %s was torn, and is left out", folder)


def _refusal(folder: Path, cause: str) -> StoreError:
    return StoreError(
        f"cannot open {folder}: {cause}. No file was changed. Restore a backup, "
        f"or accept the loss by making {folder / NAME} an empty file"
    )


def _sequence(folder: Path, mode: DBRecoveryMode) -> int:
    options = Options(raw_mode=True)
    options.set_wal_recovery_mode(mode)
    try:
        db = Rdict(str(folder), options, access_type=AccessType.read_only())
    except Exception as error:  # rocksdict raises nothing narrower
        raise StoreError(f"cannot open {folder}: {error}") from None
    return db.latest_sequence_number()


def _only_cut_short(folder: Path) -> bool:
    """Say whether the log has no fault but, perhaps, an incomplete last record."""
    _sequence(folder, DBRecoveryMode.point_in_time())  # a fault outside the log is told as it is
    try:
        _sequence(folder, DBRecoveryMode.tolerate_corrupted_tail_records())
    except StoreError:
        return False
    return True

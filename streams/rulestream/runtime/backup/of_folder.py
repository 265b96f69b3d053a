"""Backs up the folder of `serve`, and restores into one."""

import os
import shutil
import time
from collections.abc import AsyncGenerator, Iterable
from contextlib import closing
from pathlib import Path

from xxhash import xxh3_128_digest

from rulestream.runtime import folder
from rulestream.runtime.backup.file import About, BackupError, Frame, Section, in_frames
from rulestream.runtime.backup.resharding import Resharder
from rulestream.runtime.store import Tables, open_database, read_only
from rulestream.stages.deployment import CHOSEN_FORMAT

TABLES: dict[Section, bytes] = {
    "visit": folder.VISIT,
    "count": folder.COUNT,
    "model": folder.MODEL,
    "to visit": folder.TO_VISIT,
    "to count": folder.TO_COUNT,
    "sent": folder.SENT,
}


def open_folder(data_dir: Path) -> Tables:
    folder.refuse_unfinished(data_dir / folder.NAME)
    return read_only(data_dir / folder.NAME)


async def folder_frames(store: Tables) -> AsyncGenerator[Frame, None]:
    """Yield a backup of the last commit."""
    # All of these see one instant, as nothing is awaited between them.
    about = About(time.time(), folder.stored_settings(store))
    sections = {section: store.rows(table) for section, table in TABLES.items()}
    sections["model"] = iter(folder.fitted_records(store))
    yield about.frame()
    for section, rows in sections.items():
        for frame in in_frames(section, rows):
            yield frame


def restore_folder(about: About, frames: Iterable[Frame], data_dir: Path) -> None:
    """The rows go to a folder that takes its real name only when it is whole."""
    unfinished = data_dir / folder.RESTORING
    if data_dir.is_file():
        raise BackupError(f"{data_dir} is a file: restore into a new folder")
    if data_dir.exists() and {path.name for path in data_dir.iterdir()} - {unfinished.name, "lost+found"}:
        raise BackupError(f"{data_dir} is not empty: restore into a new folder")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(0o700, parents=True)
    packets = 0
    with closing(open_database(unfinished, write_ahead=False)) as db:
        for section, _, rows in Resharder(1).shares(frames):
            if section == "sent":
                rows = [(xxh3_128_digest(note), note) for _, note in rows]
            elif section in ("to visit", "to count"):
                rows = [(number.to_bytes(8), packet) for number, (_, packet) in enumerate(rows, packets)]
                packets += len(rows)
            db.write((TABLES[section] + key, value) for key, value in rows)
        db.write([(folder.SETTINGS, CHOSEN_FORMAT.pack(about.chosen)), (folder.RESTORED, b"")])
    unfinished.rename(data_dir / folder.NAME)
    sync_folder(data_dir)


def sync_folder(path: Path) -> None:
    """Make a rename in this folder outlast a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)

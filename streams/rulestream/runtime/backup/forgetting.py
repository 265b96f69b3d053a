"""Carrying forgets from a later backup into an earlier one, where no input topic has them any more."""

import struct
from collections.abc import Iterator

from rulestream.events import Event
from rulestream.formats import hashed_id
from rulestream.runtime.backup.file import BackupFile, Frame, in_frames
from rulestream.stages.messages import Packet, Routed, pack
from rulestream.stages.table import STAMP

MARKERS = b"f"


def _forgets(backup: BackupFile) -> Iterator[tuple[int, float, float]]:
    """Yield each forgotten visitor, the time of their forget, and when it arrived."""
    for section, rows in backup.frames():
        for key, row in rows if section == "visit" else ():
            if key[:1] == MARKERS:
                yield hashed_id(key), struct.unpack_from("<d", row, STAMP.size)[0], STAMP.unpack_from(row)[2]


def forgets_since(earlier: BackupFile, later: BackupFile) -> Iterator[Frame]:
    """Yield packets that forget again whoever was forgotten between two backups."""
    known = {visitor: time for visitor, time, _ in _forgets(earlier)}
    packets = (
        pack(Packet(None, [Routed(0, visitor, time, arrival, Event("forget", respond=False))]))
        for visitor, time, arrival in _forgets(later)
        if known.get(visitor) != time
    )
    return in_frames("to visit", ((b"", packet) for packet in packets))

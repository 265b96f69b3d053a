"""Rows in order of last write, with a cap, an expiry, and a record of what changed."""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from rulestream.formats import VERSION, Record, hashed_id, payload, stored_key

_STAMP = struct.Struct("<cqd")  # the version, the write's number, and the log's time


class Table:
    """Values are packed bytes: a million of them take little memory, and none of the collector's time."""

    def __init__(self, kind: bytes, cap: int = 1 << 62) -> None:
        self.kind, self._cap = kind, cap
        self._rows: OrderedDict[int, bytes] = OrderedDict()
        self._changed: dict[int, bool] = {}  # whether each was there at the last checkpoint
        self._writes = 0

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def get(self, key: int) -> bytes | None:
        row = self._rows.get(key)
        return row and row[_STAMP.size :]

    def written_at(self, key: int) -> float | None:
        row = self._rows.get(key)
        return _STAMP.unpack_from(row)[2] if row else None

    def put(self, key: int, value: bytes, now: float = 0.0) -> tuple[int, bytes] | None:
        """Write a row, and return the one that had to make way for it."""
        self._writes += 1
        self._changed.setdefault(key, key in self._rows)
        self._rows[key] = _STAMP.pack(VERSION, self._writes, now) + value
        self._rows.move_to_end(key)
        if len(self._rows) <= self._cap:
            return None
        oldest = next(iter(self._rows))
        return oldest, self.pop(oldest) or b""

    def pop(self, key: int) -> bytes | None:
        row = self._rows.pop(key, None)
        if row is None:
            return None
        if not self._changed.setdefault(key, True):
            del self._changed[key]  # or a replay, which takes no checkpoints, would keep every key
        return row[_STAMP.size :]

    def expire(self, before: float) -> None:
        while self._rows and _STAMP.unpack_from(next(iter(self._rows.values())))[2] < before:
            self.pop(next(iter(self._rows)))

    def changes(self) -> list[Record]:
        changed, self._changed = self._changed, {}
        return [(stored_key(self.kind, key), self._rows.get(key)) for key in changed]

    def restore(self, rows: list[tuple[bytes, bytes]]) -> None:
        rows.sort(key=lambda row: _STAMP.unpack_from(row[1])[1])
        self._rows = OrderedDict((hashed_id(key), value) for key, value in rows)
        self._writes = _STAMP.unpack_from(rows[-1][1])[1] if rows else 0


def restore_all(tables: Iterable[Table], rows: Iterable[tuple[bytes, bytes]]) -> None:
    found: dict[bytes, list[tuple[bytes, bytes]]] = {}
    for row in rows:
        payload(row[1][:1])
        found.setdefault(row[0][:1], []).append(row)
    for table in tables:
        table.restore(found.pop(table.kind, []))


class Counters(Table):
    """Named numbers, such as a stage's running totals."""

    def read(self, key: int) -> int:
        return int.from_bytes(self.get(key) or b"", "little")

    def write(self, key: int, number: int) -> None:
        if number != self.read(key):
            self.put(key, number.to_bytes(8, "little"))


class Marks(Counters):
    """The high-water marks of a stage's senders. Files add to those without end, so they have a cap."""

    def __init__(self) -> None:
        super().__init__(b"m", 50_000)

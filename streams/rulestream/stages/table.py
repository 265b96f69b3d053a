"""Rows in order of last write, with a cap, an expiry, and a record of what changed."""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from rulestream.formats import Format, Record, UnknownFormatError, hashed_id, stored_key
from rulestream.stages.sharding import BY_KEY, Copied, Sharding

STAMP = struct.Struct("<cqd")  # the version, the write's number, and the log's time
_FLOAT = struct.Struct("<d")
NO_CAP = 1 << 62


class Table:
    """Values are packed bytes: a million of them take little memory, and none of the collector's time."""

    def __init__(self, kind: bytes, format: Format, cap: int = NO_CAP, sharding: Sharding = BY_KEY) -> None:
        """`kind` is one byte that no other table of the stage has. `format` is that of the values."""
        self.kind, self.format, self.sharding = kind, format, sharding
        self.cap, self._version = cap, format.version
        self._rows: OrderedDict[int, bytes] = OrderedDict()
        self._changed: dict[int, bool] = {}  # whether each was there at the last checkpoint
        self._writes = 0

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: int) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._rows)

    def get(self, key: int) -> bytes | None:
        row = self._rows.get(key)
        return row and row[STAMP.size :]

    def written_at(self, key: int) -> float | None:
        row = self._rows.get(key)
        return STAMP.unpack_from(row)[2] if row else None

    def put(self, key: int, value: bytes, now: float = 0.0) -> tuple[int, bytes] | None:
        """Write a row, and return the one that had to make way for it."""
        self._writes += 1
        self._changed.setdefault(key, key in self._rows)
        self._rows[key] = STAMP.pack(self._version, self._writes, now) + value
        self._rows.move_to_end(key)
        if len(self._rows) <= self.cap:
            return None
        oldest = next(iter(self._rows))
        return oldest, self.pop(oldest) or b""

    def pop(self, key: int) -> bytes | None:
        row = self._rows.pop(key, None)
        if row is None:
            return None
        if not self._changed.setdefault(key, True):
            del self._changed[key]  # or a replay, which takes no checkpoints, would keep every key
        return row[STAMP.size :]

    def expire(self, before: float) -> None:
        while self._rows and STAMP.unpack_from(next(iter(self._rows.values())))[2] < before:
            self.pop(next(iter(self._rows)))

    @property
    def last_written_at(self) -> float:
        return STAMP.unpack_from(next(reversed(self._rows.values())))[2] if self._rows else 0.0

    def redate(self, after: float, now: float) -> list[int]:
        """Give the first rows today's date if a wrong clock dated them, or no later row could expire."""
        keys = []
        while self._rows and STAMP.unpack_from(next(iter(self._rows.values())))[2] > after:
            keys.append(next(iter(self._rows)))
            self.put(keys[-1], self.get(keys[-1]) or b"", now)
        return keys

    def take_rows(self, earlier: "Table") -> None:
        """Carry on from a table of the same kind, which is no longer used."""
        self._rows, self._changed, self._writes = earlier._rows, earlier._changed, earlier._writes

    def changes(self) -> list[Record]:
        changed, self._changed = self._changed, {}
        return [(stored_key(self.kind, key), self._rows.get(key)) for key in changed]

    def upgraded(self, row: bytes) -> bytes:
        """Return a stored row in today's format."""
        if row[:1] == self._version:
            return row
        return self._version + row[1 : STAMP.size] + self.format.upgrade(row[:1], row[STAMP.size :])

    def restore(self, rows: list[tuple[bytes, bytes]]) -> None:
        rows = [(key, self.upgraded(value)) for key, value in rows]
        rows.sort(key=lambda row: STAMP.unpack_from(row[1])[1])
        self._rows = OrderedDict((hashed_id(key), value) for key, value in rows)
        self._writes = STAMP.unpack_from(rows[-1][1])[1] if rows else 0


def restore_all(tables: Iterable[Table], rows: Iterable[tuple[bytes, bytes]]) -> None:
    found: dict[bytes, list[tuple[bytes, bytes]]] = {}
    for row in rows:
        found.setdefault(row[0][:1], []).append(row)
    for table in tables:
        table.restore(found.pop(table.kind, []))
    if found:
        raise UnknownFormatError(f"found a table {min(found)!r} that a later release wrote: run that release")


def _larger(one: bytes, other: bytes) -> bytes:
    return max(one, other, key=lambda number: int.from_bytes(number, "little"))


class Counters(Table):
    """Named numbers, such as a stage's running totals."""

    def __init__(self, kind: bytes = b"#", cap: int = NO_CAP) -> None:
        super().__init__(kind, Format("counter"), cap, Copied(_larger))

    def read(self, key: int) -> int:
        return int.from_bytes(self.get(key) or b"", "little")

    def write(self, key: int, number: int) -> None:
        if number != self.read(key):
            self.put(key, number.to_bytes(8, "little"))

    def read_float(self, key: int) -> float:
        return _FLOAT.unpack(self.get(key) or bytes(8))[0]

    def write_float(self, key: int, number: float) -> None:
        self.write(key, int.from_bytes(_FLOAT.pack(number), "little"))


class Marks(Counters):
    """The high-water marks of a stage's senders. Files add to those without end, so they have a cap."""

    def __init__(self) -> None:
        super().__init__(b"m", 50_000)

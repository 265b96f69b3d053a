"""What item events have said: which items may be recommended, and their attributes."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from rulestream.arrays.compiled import Array, inline
from rulestream.arrays.rows import Rows, empty_rows, find, header_type, put, remove
from rulestream.formats import Record, hashed_id
from rulestream.model.columns import Column
from rulestream.model.records import LISTING_FORMAT, Listing

LISTED = header_type(("until", "f8"))
MOST_COLUMNS = 64

_decode = msgspec.msgpack.Decoder(Listing).decode


@inline
def on_offer(listed: Rows, catalogue_only: bool, key: int, time: float) -> bool:
    slot = find(listed, key) if listed.tally[0].rows else -1
    return bool(time < listed.headers[slot].until) if slot >= 0 else not catalogue_only


class Catalogue:
    def __init__(self) -> None:
        self.listings: dict[int, Listing] = {}  # the latest to change comes last
        self.changes = 0
        self.rows = empty_rows(LISTED, "u1")  # each item's `until`, for kernels
        self.version = 0  # rises when an item's `until` changes
        self._columns: dict[str, Column] = {}  # for the attributes that requests name, the latest last

    def apply(self, records: Sequence[Record]) -> Array:
        """Take listings, and return the keys of the items whose `until` has changed."""
        latest = {hashed_id(key): value and _decode(LISTING_FORMAT.payload(value)) for key, value in records}
        moved = []
        self.changes += len(records)
        for item, new in latest.items():
            old = self.listings.pop(item, None)
            if new:
                self.listings[item] = new
            if (old and old.until) != (new and new.until):
                moved.append(item)
            for column in self._columns.values():
                column.note(item, old.attributes if old else {}, new.attributes if new else {})
        self.version += len(moved)
        self._columns = {name: column for name, column in self._columns.items() if column.worth_keeping}
        remove(self.rows, [item for item, new in latest.items() if not new])
        headers = np.array([(item, 0, 0, 0, new.until) for item, new in latest.items() if new], LISTED)
        self.rows = put(self.rows, headers, np.frombuffer(b"", "u1"))
        return np.array(moved, "u8")

    def next_expiry(self, now: float) -> float:
        until = self.rows.headers["until"]
        return float(until.min(where=until > now, initial=math.inf))

    def matching(self, where: dict[str, Any], among: Array | None) -> Array | None:
        """Return the sorted keys of the items that meet every condition. None stands for all items."""
        for name, wanted in where.items():
            if among is not None and not len(among):
                break
            column = self._columns.pop(name) if name in self._columns else Column(name, self.listings)
            self._columns[name] = column
            if len(self._columns) > MOST_COLUMNS:
                del self._columns[next(iter(self._columns))]
            items = column.matching(wanted)
            among = items if among is None else np.intersect1d(among, items, assume_unique=True)
        return among

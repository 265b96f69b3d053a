"""What item events have said: which items may be recommended, and their attributes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from rulestream.compiled import Array, inline
from rulestream.formats import Record, hashed_id, payload
from rulestream.mining.rows import Rows, empty_rows, find, header_type, put, remove
from rulestream.model.records import Listing

LISTED = header_type(("until", "f8"))
REMEMBERED = 64  # results of `matching`, and attributes with an index

_decode = msgspec.msgpack.Decoder(Listing).decode


def _values(value: Any) -> Iterator[str]:
    """Each value of an attribute as text, since 42, 42.0 and "42" should match one another."""
    for one in value if isinstance(value, list) else [value]:
        if isinstance(one, bool):
            yield str(one).lower()
        elif isinstance(one, str | int | float):
            yield str(int(one) if isinstance(one, float) and one.is_integer() else one)


def _within(text: str, limits: dict[str, float]) -> bool:
    try:
        return float(limits.get("min", -math.inf)) <= float(text) <= float(limits.get("max", math.inf))
    except ValueError:
        return False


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
        self._indexes: dict[str, defaultdict[str, set[int]]] = {}  # for the attributes that requests name
        self._matches: dict[str, dict[str, Array]] = {}

    def apply(self, records: Sequence[Record]) -> None:
        latest = {hashed_id(key): value and _decode(payload(value)) for key, value in records}
        self.changes += len(records)
        for item, new in latest.items():
            old = self.listings.pop(item, None)
            if new:
                self.listings[item] = new
            self.version += (old and old.until) != (new and new.until)
            self._reindex(item, old.attributes if old else {}, new.attributes if new else {})
        remove(self.rows, [item for item, new in latest.items() if not new])
        headers = np.array([(item, 0, 0, 0, new.until) for item, new in latest.items() if new], LISTED)
        self.rows = put(self.rows, headers, np.frombuffer(b"", "u1"))

    def next_expiry(self, now: float) -> float:
        until = self.rows.headers["until"]
        return float(until.min(where=until > now, initial=math.inf))

    def _reindex(self, item: int, old: dict[str, Any], new: dict[str, Any]) -> None:
        for name, index in self._indexes.items():
            before, after = set(_values(old.get(name))), set(_values(new.get(name)))
            if before != after:
                self._matches[name].clear()
                for value in before:
                    index[value].discard(item)
                    if not index[value]:
                        del index[value]
                for value in after:
                    index[value].add(item)

    def _index(self, name: str) -> dict[str, set[int]]:
        if name not in self._indexes:
            if len(self._indexes) >= REMEMBERED:
                self._indexes, self._matches = {}, {}
            index = self._indexes[name] = defaultdict(set)
            self._matches[name] = {}
            for item, listing in self.listings.items():
                for value in _values(listing.attributes.get(name)):
                    index[value].add(item)
        return self._indexes[name]

    def matching(self, name: str, wanted: Any) -> Array:
        """Return the sorted keys of the items whose attribute has a wanted value, or lies in a range."""
        index = self._index(name)
        known = self._matches[name]
        if repr(wanted) not in known:
            if len(known) >= REMEMBERED:
                known.clear()
            values = [v for v in index if _within(v, wanted)] if isinstance(wanted, dict) else _values(wanted)
            items: set[int] = set().union(*(index.get(value, ()) for value in values))
            known[repr(wanted)] = np.sort(np.fromiter(items, "u8", len(items)))
        return known[repr(wanted)]

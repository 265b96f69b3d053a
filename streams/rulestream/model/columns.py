"""One attribute of every item, as arrays that a request's `where` is matched against."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.model.records import Listing

CELL = np.dtype([("item", "u8"), ("word", "i8"), ("number", "f8")])  # one value of one item
REMEMBERED = 64  # results of `matching`


@lru_cache(1 << 14, typed=True)
def _reading(value: str | float) -> tuple[int, float]:
    """Return a hash of the value as text, since 42, 42.0 and "42" should match, and its number or NaN."""
    if isinstance(value, bool):
        return hash(str(value).lower()), math.nan
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    try:
        return hash(text), float(text)
    except ValueError:
        return hash(text), math.nan


def _values(value: Any) -> list[str | float]:
    return [one for one in (value if type(value) is list else (value,)) if isinstance(one, (str, int, float))]


class Column:
    def __init__(self, name: str, listings: Mapping[int, Listing]) -> None:
        self._name, self._listings = name, listings
        self._cells = self._read(listings.items())  # in order of item
        self._stale: set[int] = set()
        self._matches: dict[str, Array] = {}

    def _read(self, listings: Iterable[tuple[int, Listing]]) -> Array:
        name = self._name
        having = (
            (item, listing.attributes[name]) for item, listing in listings if name in listing.attributes
        )
        cells = np.fromiter(((item, *_reading(one)) for item, some in having for one in _values(some)), CELL)
        return cells.take(np.argsort(cells["item"]))

    def note(self, item: int, old: dict[str, Any], new: dict[str, Any]) -> None:
        if repr(old.get(self._name)) != repr(new.get(self._name)):  # as 1 == True
            self._stale.add(item)

    @property
    def worth_keeping(self) -> bool:
        return len(self._stale) <= len(self._listings)

    def _catch_up(self) -> None:
        stale, listings = np.fromiter(self._stale, "u8"), self._listings
        new = self._read((item, listings[item]) for item in self._stale if item in listings)
        kept = self._cells.compress(~np.isin(self._cells["item"], stale)).view(f"V{CELL.itemsize}")
        places = np.searchsorted(kept.view(CELL)["item"], new["item"])
        self._cells = np.insert(kept, places, new.view(kept.dtype)).view(CELL)
        self._stale, self._matches = set(), {}

    def matching(self, wanted: Any) -> Array:
        """Return the sorted keys of the items that have a wanted value, or one that lies in a range."""
        if self._stale:
            self._catch_up()
        if (wish := repr(wanted)) not in self._matches:
            if len(self._matches) >= REMEMBERED:
                self._matches.clear()
            items = self._cells["item"][self._fitting(wanted)]
            self._matches[wish] = items[items != np.append(items[1:], np.uint64(0))]
        return self._matches[wish]

    def _fitting(self, wanted: Any) -> Array:
        if not isinstance(wanted, dict):
            words = [_reading.__wrapped__(one)[0] for one in _values(wanted)]  # requests' texts are not kept
            return np.isin(self._cells["word"], np.array(words, "i8"))
        least, most = float(wanted.get("min", -math.inf)), float(wanted.get("max", math.inf))
        fitting: Array = (least <= self._cells["number"]) & (self._cells["number"] <= most)
        return fitting

"""The recently closed sessions, which rule families are mined from."""

from collections.abc import Container, Sequence
from itertools import accumulate

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.arrays.rows import cell_places, slots_of
from rulestream.arrays.typed import Keys
from rulestream.formats import Record, hashed_id
from rulestream.mining.window import admit, empty_window, withdraw
from rulestream.model.records import BASKET_FORMAT


class RecentSessions:
    def __init__(self) -> None:
        self.window = empty_window()
        self.changes = 0
        self._visitors: dict[int, int] = {}  # by session

    def apply(self, records: Sequence[Record]) -> None:
        latest = {xxh3_64_intdigest(key) or 1: value for key, value in records}
        baskets = {key: BASKET_FORMAT.payload(value) for key, value in latest.items() if value is not None}
        withdraw(self.window, np.array(list(latest), "u8"))
        bounds = np.array([0, *accumulate(map(len, baskets.values()))]) // 8
        items = np.frombuffer(b"".join(baskets.values()), "<u8")
        self.window = admit(self.window, np.array(list(baskets), "u8"), bounds, items)
        self.changes += len(records)
        for key, value in records:
            if value is None:
                self._visitors.pop(xxh3_64_intdigest(key) or 1, None)
            else:
                self._visitors[xxh3_64_intdigest(key) or 1] = hashed_id(key)

    def met_by(self, visitors: Container[int], most: int) -> tuple[Keys, Keys]:
        """Return the visitor and the item for each item of these visitors' latest sessions."""
        theirs = {session: visitor for session, visitor in self._visitors.items() if visitor in visitors}
        baskets, items = self.window
        slots = slots_of(baskets, list(theirs))
        owners = np.array(list(theirs.values()), "u8").repeat(baskets.headers["size"][slots])
        met = items.headers["key"][baskets.cells["other"][cell_places(baskets, slots)]]
        return owners[::-1][:most], met[::-1][:most]

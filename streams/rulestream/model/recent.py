"""The recently closed sessions, which rule families are mined from."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.formats import Record
from rulestream.mining.window import admit, empty_window, withdraw
from rulestream.model.records import BASKET_FORMAT


class RecentSessions:
    def __init__(self) -> None:
        self.window = empty_window()
        self.changes = 0

    def apply(self, records: Sequence[Record]) -> None:
        latest = {xxh3_64_intdigest(key) or 1: value for key, value in records}
        baskets = {key: BASKET_FORMAT.payload(value) for key, value in latest.items() if value is not None}
        withdraw(self.window, np.array(list(latest), "u8"))
        bounds = np.array([0, *accumulate(map(len, baskets.values()))]) // 8
        items = np.frombuffer(b"".join(baskets.values()), "<u8")
        self.window = admit(self.window, np.array(list(baskets), "u8"), bounds, items)
        self.changes += len(records)

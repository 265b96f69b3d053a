"""Publishing re-mined rows so that following them is cheap: at once as patches, and whole now and then.

All patches share one key, so compaction drops them. The whole rows are what a new worker can count on.
"""

import math
from collections.abc import Set

import numpy as np

from rulestream.arrays.rows import slots_of
from rulestream.arrays.typed import Ints
from rulestream.formats import Record, key_of
from rulestream.mining.rules import counting, support
from rulestream.model.item_patches import patches
from rulestream.model.items import Items
from rulestream.stages.table import Counters

WHOLE_EVERY = 120.0  # seconds from one sweep over the patched rows to the next
QUIET_SECONDS = 2.0  # with no changes for this long, there is time for one now
ROWS_PER_TICK = 64
_WHOLE = key_of("observations published whole")


class RowPublisher:
    def __init__(self, items: Items, published: Items, counters: Counters) -> None:
        """`published` is this worker's own copy of the model. That it lags only makes patches longer."""
        self._items = items
        self._published = published
        self._counters = counters
        self._sweep = np.zeros(0, np.int64)  # the slots that are left of it
        self._sweep_covers = 0  # observations
        self._swept_at = self._changed_at = math.nan

    def news(self, slots: Ints, now: float, evicted: Set[int]) -> list[Record]:
        """Return the records that bring the model up to these re-mined rows.

        The rows with `evicted` keys were dropped lately, which our own copy may not show yet.
        """
        self._changed_at = now
        keys = self._items.rows.headers["key"][slots]
        is_new = slots_of(self._published.rows, keys) < 0
        if evicted:
            is_new |= [key in evicted for key in keys.tolist()]
        whole = self._items.records(slots[is_new], support.MAX_RULES, only_named=True) if is_new.any() else []
        return whole + patches(self._items, slots[~is_new], self._published)

    def sweep(self, now: float, effort: float, added: int) -> list[Record]:
        """Return the next few whole rows that are due. `added` counts all observations so far."""
        if math.isnan(self._swept_at):
            self._swept_at = self._changed_at = now
        if not len(self._sweep):
            due = now - self._swept_at > WHOLE_EVERY or now - self._changed_at > QUIET_SECONDS
            if not due or added == self._counters.read(_WHOLE):
                return []
            self._sweep = np.flatnonzero(self._items.rows.headers["touched"] > self._counters.read(_WHOLE))
            self._sweep_covers = added
            self._swept_at = now
        slots, self._sweep = np.split(self._sweep, [math.ceil(ROWS_PER_TICK * math.sqrt(effort))])
        if not len(self._sweep):
            self._counters.write(_WHOLE, self._sweep_covers)
        return self._whole(slots)

    def _whole(self, slots: Ints) -> list[Record]:
        """A row that awaits re-mining is sorted here too, but stays due."""
        rows = self._items.rows
        changes = rows.headers["changes"][slots]
        counting.mine(rows, slots, np.empty(1, support.RULE))
        rows.headers["changes"][slots] = changes
        return self._items.records(slots, support.MAX_RULES, only_named=True)

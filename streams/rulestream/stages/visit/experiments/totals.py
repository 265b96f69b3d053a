"""A partition's totals. Those that changed are published to the model, where any worker can add them up."""

import struct
from collections.abc import Callable
from typing import TypeVar, cast

import msgspec
from xxhash import xxh3_64_intdigest

from rulestream.experiments.placements import Arm
from rulestream.experiments.totals import KEPT_DAYS, LONG_AGO, DayTotals, Outcomes, Totals
from rulestream.formats import Record, partition_of, stored_key
from rulestream.model.experiments import decode_totals
from rulestream.model.records import TOTALS, TOTALS_FORMAT
from rulestream.stages.table import Table

ITEMS_TODAY = 250  # kept of each tally, while its day lasts
ITEMS_LATER = 25  # and afterwards

Row = TypeVar("Row", DayTotals, Outcomes)

_NAME = struct.Struct("<cQqB")  # the kind of row, its comparison, its day or period, and its variant


class TotalsTable:
    def __init__(self, partition: int, partitions: int) -> None:
        self.table = Table(b"T", TOTALS_FORMAT)
        self._partition = partition
        self._partitions = partitions
        self._open: dict[int, Totals] = {}  # rows that changed since they were last published
        self._dropped: list[int] = []
        self._today = 0

    def own_key(self, name: bytes) -> int:
        """Hash to a key of this partition. So no two write one row, even after the state is sharded again."""
        key = xxh3_64_intdigest(name) >> 1
        return key - partition_of(key, self._partitions) + self._partition

    def day(self, arm: Arm, day: int) -> DayTotals:
        """Return a row for the caller to change."""
        if day <= self._today - KEPT_DAYS:
            day = LONG_AGO
        name = _NAME.pack(b"d", arm.comparison, day, arm.variant)
        return self._row(name, lambda: DayTotals(arm.comparison, arm.variant, day))

    def outcomes(self, arm: Arm) -> Outcomes:
        return self._row(_NAME.pack(b"o", *arm), lambda: Outcomes(*arm))

    def add_list(self, arm: Arm, day: int, overridden: bool) -> None:
        self.day(arm, day).figures.lists += 1
        outcomes = self.outcomes(arm)
        outcomes.lists += 1
        outcomes.overridden_lists += overridden

    def add_entries(self, arm: Arm, day: int, items: list[str]) -> None:
        """Note what a counted list held."""
        if items:
            self.day(arm, day).recommended.add(items)
        else:
            self.outcomes(arm).empty_lists += 1

    def _row(self, name: bytes, blank: Callable[[], Row]) -> Row:
        key = self.own_key(name)
        if key not in self._open:
            stored = self.table.get(key)
            self._open[key] = decode_totals(stored) if stored else blank()
        return cast(Row, self._open[key])

    def _all(self) -> dict[int, Totals]:
        return {key: decode_totals(self.table.get(key) or b"") for key in self.table} | self._open

    def _drop(self, key: int) -> None:
        self.table.pop(key)
        self._open.pop(key, None)
        self._dropped.append(key)

    def keep(self, wanted: Callable[[Totals], bool]) -> None:
        for key, row in self._all().items():
            if not wanted(row):
                self._drop(key)

    def begin_day(self, today: int) -> None:
        """Once a day, by the log's clock, past days shrink and the oldest are merged."""
        if today <= self._today:
            return
        self._today = today
        for key, row in self._all().items():
            if not isinstance(row, DayTotals) or row.day == LONG_AGO:
                continue
            if row.day <= today - KEPT_DAYS:
                self._drop(key)
                self.day(Arm(row.comparison, 0, row.variant), LONG_AGO).merge(row)
            elif max(len(row.recommended.counts), len(row.clicked.counts)) > self._room(row):
                self._open[key] = row

    def _room(self, row: DayTotals) -> int:
        return ITEMS_LATER if LONG_AGO < row.day < self._today - 1 else ITEMS_TODAY

    @property
    def has_news(self) -> bool:
        return bool(self._open or self._dropped)

    def publish(self) -> list[Record]:
        """Write the changed rows to the table, and return their model records."""
        for key, row in self._open.items():
            if isinstance(row, DayTotals):
                row.recommended.trim(self._room(row))
                row.clicked.trim(self._room(row))
            self.table.put(key, msgspec.msgpack.encode(row))
        keys = [*self._dropped, *self._open]
        self._open = {}
        self._dropped = []
        return [self.model_record(key) for key in keys]

    def model_record(self, key: int) -> Record:
        row = self.table.get(key)
        return stored_key(TOTALS, key), row and TOTALS_FORMAT.version + row

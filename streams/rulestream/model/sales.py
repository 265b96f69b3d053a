"""Every worker's copy of the items' sales by day."""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import Rows, empty_rows, header_type, put, remove, slots_of
from rulestream.arrays.typed import U4, Doubles, Element, Ints, Keys
from rulestream.formats import Record, hashed_id
from rulestream.model.records import SALES_FORMAT

DAY = 86_400
KEPT_DAYS = 366
SOLD = header_type()
PERIODS = 8  # whose order is kept up to date
MOST_WAITING = 1000  # batches of changes after which a period that nobody asks for is dropped


class DaySales(Element):
    day: U4  # since 1970, in UTC
    sales: U4  # orders that held the item


@direct
def _add_up(rows: Rows, slots: Ints, first_day: int, totals: Doubles) -> None:
    """A total's fraction comes from the key, so that every copy of the model breaks ties alike."""
    for slot in slots:
        header = rows.headers[slot]
        totals[slot] = header.key / 2.0**65
        for at in range(header.start + header.size - 1, header.start - 1, -1):
            if rows.cells[at].day < first_day:
                break
            totals[slot] += rows.cells[at].sales


class _Period:
    """The items in order of their sales since one day."""

    def __init__(self, rows: Rows, first_day: int) -> None:
        self._first_day = first_day
        self._totals = np.zeros(len(rows.headers))
        self._order = np.arange(len(rows.headers))
        self.changed = [self._order]  # slots
        self.best: tuple[Keys, Ints] = np.zeros(0, "u8"), np.zeros(0, "i8")

    def update(self, rows: Rows) -> None:
        _add_up(rows, np.concatenate(self.changed), self._first_day, self._totals)
        self.changed = []
        # A stable sort is quick on what is nearly in order.
        self._order = self._order[np.argsort(-self._totals[self._order], kind="stable")]
        sold = self._order[: np.count_nonzero(self._totals >= 1)]
        self.best = rows.headers["key"][sold], self._totals[sold].astype("i8")


class Sales:
    def __init__(self) -> None:
        self.rows = empty_rows(SOLD, DaySales.dtype)
        self.changes = 0
        self._periods: dict[int, _Period] = {}  # by first day; the latest to be asked for comes last

    def best_since(self, first_day: int) -> tuple[Keys, Ints]:
        """Return the items that were sold on or after a day, best first, and their sales."""
        period = self._periods.pop(first_day, None) or _Period(self.rows, first_day)
        self._periods[first_day] = period
        if len(self._periods) > PERIODS:
            del self._periods[next(iter(self._periods))]
        if period.changed:
            period.update(self.rows)
        return period.best

    def apply(self, records: Sequence[Record]) -> None:
        latest = {hashed_id(key): value for key, value in records}
        rows = {item: SALES_FORMAT.payload(value) for item, value in latest.items() if value is not None}
        if len(rows) < len(latest):
            remove(self.rows, list(latest.keys() - rows.keys()))
        headers = np.zeros(len(rows), SOLD)
        headers["key"] = list(rows)
        headers["size"] = [len(row) // DaySales.packer.size for row in rows.values()]
        slots = len(self.rows.headers)
        self.rows = put(self.rows, headers, DaySales.read(b"".join(rows.values())))
        self.changes += len(records)
        if len(rows) < len(latest) or len(self.rows.headers) > slots:
            self._periods.clear()
        for first_day, period in list(self._periods.items()):
            period.changed.append(slots_of(self.rows, headers["key"]))
            if len(period.changed) > MOST_WAITING:
                del self._periods[first_day]

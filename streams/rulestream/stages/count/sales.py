"""Each item's sales by day, for the last year. Only an item that has been bought has a row."""

from bisect import bisect_left

from rulestream.arrays.typed import ArrayOf
from rulestream.formats import stored_key
from rulestream.mining.rules.observations import Observation
from rulestream.model.records import SALES, SALES_FORMAT
from rulestream.model.sales import DAY, KEPT_DAYS, DaySales
from rulestream.stages.stage import Output
from rulestream.stages.table import Table

SIZE, _pack, _unpack = DaySales.packer.size, DaySales.packer.pack, DaySales.packer.unpack_from


def _place(row: bytes, day: int) -> int:
    return SIZE * bisect_left(range(0, len(row), SIZE), day, key=lambda at: _unpack(row, at)[0])


def _with_sales(row: bytes, day: int, sales: int) -> bytes:
    """Return a row of DaySales, which are in order of day, with these added."""
    latest, sold = _unpack(row, len(row) - SIZE) if row else (-1, 0)
    if day == latest and sales > 0:
        return row[:-SIZE] + _pack(day, sold + sales)
    at = len(row) if day > latest else _place(row, day)
    before, after = row[:at], row[at:]
    if after and _unpack(after)[0] == day:
        sales += _unpack(after)[1]
        after = after[SIZE:]
    row = before + (_pack(day, sales) if sales > 0 else b"") + after
    oldest = max(day, latest) - KEPT_DAYS + 1
    return row[_place(row, oldest) :] if row and _unpack(row)[0] < oldest else row


class Sales:
    def __init__(self, cap: int) -> None:
        self.table = Table(SALES, SALES_FORMAT, cap)

    def add(self, observed: ArrayOf[Observation], out: Output) -> None:
        sold = observed.take(observed["sales"].nonzero()[0])
        if not len(sold):
            return
        rows: dict[int, bytes] = {}
        columns = sold["item"].tolist(), (sold["time"] // DAY).tolist(), sold["sales"].tolist()
        for item, day, sales in zip(*columns, strict=True):
            row = rows.pop(item) if item in rows else self.table.get(item)
            rows[item] = _with_sales(row or b"", day, sales)
        for item, row in rows.items():
            if evicted := self.table.put(item, row):
                out.model.append((stored_key(SALES, evicted[0]), None))
            out.model.append((stored_key(SALES, item), SALES_FORMAT.version + row))

    def model_value(self, item: int) -> bytes | None:
        row = self.table.get(item)
        return None if row is None else SALES_FORMAT.version + row

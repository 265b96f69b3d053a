"""Every worker's copy of the items' sales by day."""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.rows import empty_rows, header_type, put, remove
from rulestream.arrays.typed import U4, Element
from rulestream.formats import Record, hashed_id
from rulestream.model.records import SALES_FORMAT

DAY = 86_400
KEPT_DAYS = 366
SOLD = header_type()


class DaySales(Element):
    day: U4  # since 1970, in UTC
    sales: U4  # orders that held the item


class Sales:
    def __init__(self) -> None:
        self.rows = empty_rows(SOLD, DaySales.dtype)

    def apply(self, records: Sequence[Record]) -> None:
        latest = {hashed_id(key): value for key, value in records}
        rows = {item: SALES_FORMAT.payload(value) for item, value in latest.items() if value is not None}
        if len(rows) < len(latest):
            remove(self.rows, list(latest.keys() - rows.keys()))
        headers = np.zeros(len(rows), SOLD)
        headers["key"] = list(rows)
        headers["size"] = [len(row) // DaySales.packer.size for row in rows.values()]
        self.rows = put(self.rows, headers, DaySales.read(b"".join(rows.values())))

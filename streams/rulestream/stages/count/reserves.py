"""The reserves of one partition's items: in arrays for counting, and in a table for checkpoints."""

import numpy as np

from rulestream.arrays.rows import cells_of, empty_rows, header_type, put, remove, reserve, room_for, slots_of
from rulestream.arrays.typed import Keys
from rulestream.formats import Format
from rulestream.mining.rules.reserve import CELLS
from rulestream.stages.table import Table

HEADER = header_type()


class Reserves:
    def __init__(self) -> None:
        self.rows = empty_rows(HEADER, "u4")
        self.table = Table(b"r", Format("reserve of an item row"))

    def make_room(self) -> None:
        self.rows = reserve(self.rows, 1, room_for(CELLS))

    def drop(self, items: list[int]) -> None:
        remove(self.rows, items)
        for item in items:
            self.table.pop(item)

    def save(self, changed: Keys) -> None:
        slots = slots_of(self.rows, changed)
        for item, slot in zip(changed[slots >= 0].tolist(), slots[slots >= 0].tolist(), strict=True):
            if (row := cells_of(self.rows, slot).tobytes()) != self.table.get(item):
                self.table.put(item, row)

    def resume(self) -> None:
        headers = np.zeros(len(self.table), HEADER)
        headers["key"] = list(self.table)
        headers["size"] = CELLS
        cells = b"".join(self.table.get(item) or b"" for item in self.table)
        self.rows = put(self.rows, headers, np.frombuffer(bytearray(cells), "u4"))

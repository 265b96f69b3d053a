"""This partition's share of the window of closed sessions that rule families are mined from."""

import struct
from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from rulestream.formats import Format, hashed_id, stored_key
from rulestream.mining.rules.observations import PACK_CLICK
from rulestream.model.records import BASKET, BASKET_FORMAT
from rulestream.stages.sharding import Owned
from rulestream.stages.stage import Output
from rulestream.stages.table import Table
from rulestream.stages.visit.sessions import Session

LONGEST = 32
KEY_BYTES = 17  # of a model record's key: the kind, the visitor and the serial


class Baskets:
    def __init__(self, cap: int) -> None:
        # A row is its model record's key, then the items.
        self.table = Table(b"b", Format("closed session"), cap, Owned(lambda _serial, row: hashed_id(row)))
        self._serials: dict[int, list[int]] = {}  # by visitor

    def resume(self) -> None:
        for serial in self.table:
            self._serials.setdefault(hashed_id(self.table.get(serial) or b""), []).append(serial)

    def add(self, visitor: int, session: Session, out: Output) -> None:
        """A session that is closed again, after late clicks, replaces its earlier self."""
        taught = [item for item, _, _, taught, *_ in PACK_CLICK.iter_unpack(session.clicks) if taught]
        items = list(dict.fromkeys(taught))[-LONGEST:]
        if len(items) < 2:
            return
        serial = xxh3_64_intdigest(struct.pack("<QQ", visitor, session.number))
        key, value = (
            stored_key(BASKET, visitor) + serial.to_bytes(8, "little"),
            struct.pack(f"<{len(items)}Q", *items),
        )
        out.model.append((key, BASKET_FORMAT.version + value))
        if serial not in self.table:
            self._serials.setdefault(visitor, []).append(serial)
        if evicted := self.table.put(serial, key + value):
            self._serials[owner := hashed_id(evicted[1])].remove(evicted[0])
            if not self._serials[owner]:
                del self._serials[owner]
            out.model.append((evicted[1][:KEY_BYTES], None))

    def forget(self, visitor: int, out: Output) -> None:
        for serial in self._serials.pop(visitor, ()):
            out.model.append(((self.table.pop(serial) or b"")[:KEY_BYTES], None))

    def model_keys(self) -> Iterator[bytes]:
        return ((self.table.get(serial) or b"")[:KEY_BYTES] for serial in self.table)

    def model_value(self, key: bytes) -> bytes | None:
        row = self.table.get(int.from_bytes(key[9:], "little"))
        return row and BASKET_FORMAT.version + row[KEY_BYTES:]

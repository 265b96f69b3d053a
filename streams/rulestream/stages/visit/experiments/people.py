"""The tables that link a visitor to variants and orders. `forget` erases their rows in all of them."""

import msgspec

from rulestream.experiments.orders import Order
from rulestream.experiments.participants import Participant
from rulestream.formats import Format, Record, stored_key
from rulestream.model.records import SEED, SEED_FORMAT
from rulestream.stages.table import Table

KEPT_ORDERS = 200  # of one visitor; an older one stays counted, but can no longer be refunded
ORDERS_BYTES = 300_000

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Participant).decode
_decode_orders = msgspec.msgpack.Decoder(list[Order]).decode


class Links(Table):
    """For a hashed session or order, the visitor whom it belongs to."""

    def __init__(self, kind: bytes, cap: int) -> None:
        super().__init__(kind, Format("link to a visitor"), cap)

    def visitor_of(self, key: int) -> int:
        return int.from_bytes(self.get(key) or b"", "little")

    def link(self, key: int, visitor: int, now: float) -> None:
        if visitor:
            self.put(key, visitor.to_bytes(8, "little"), now)
        else:
            self.pop(key)


class People:
    def __init__(self, cap: int) -> None:
        self._participants = Table(b"P", Format("participant"), cap)
        self._orders = Table(b"O", Format("list of orders"), cap)
        self.users = Links(b"U", cap)  # of sessions
        self.buyers = Links(b"B", cap)  # of orders
        self.tables = [self._participants, self._orders, self.users, self.buyers]
        self.reseeded: list[int] = []  # users whose seed the model has yet to be told
        self.now = 0.0  # the log's clock

    def __len__(self) -> int:
        return len(self._participants)

    def load(self, visitor: int) -> Participant:
        row = self._participants.get(visitor)
        return _decode(row) if row else Participant()

    def save(self, visitor: int, participant: Participant) -> None:
        if evicted := self._participants.put(visitor, _encode(participant), self.now):
            self._gone(*evicted)

    def orders(self, visitor: int) -> list[Order]:
        row = self._orders.get(visitor)
        return _decode_orders(row) if row else []

    def save_orders(self, visitor: int, orders: list[Order]) -> None:
        orders = orders[-KEPT_ORDERS:]
        while len(row := _encode(orders)) > ORDERS_BYTES and len(orders) > 1:
            orders = orders[len(orders) // 4 + 1 :]
        if orders:
            self._orders.put(visitor, row, self.now)
        else:
            self._orders.pop(visitor)

    def remove(self, visitor: int) -> tuple[Participant, list[Order]]:
        """Erase a visitor's rows, and return what they held."""
        held = self.load(visitor), self.orders(visitor)
        self._orders.pop(visitor)
        if row := self._participants.pop(visitor):
            self._gone(visitor, row)
        return held

    def _gone(self, visitor: int, row: bytes) -> None:
        if _decode(row).seed:
            self.reseeded.append(visitor)

    def expire(self, before: float) -> None:
        participants = self._participants
        while (oldest := next(iter(participants), 0)) and (participants.written_at(oldest) or 0) < before:
            self._gone(oldest, participants.pop(oldest) or b"")
        for table in (self._orders, self.users, self.buyers):
            table.expire(before)

    def seeded(self) -> list[int]:
        return [visitor for visitor in self._participants if self.load(visitor).seed]

    def model_record(self, visitor: int) -> Record:
        seed = self.load(visitor).seed
        return stored_key(SEED, visitor), SEED_FORMAT.pack(seed) if seed else None

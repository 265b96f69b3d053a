"""Where purchase records are kept: a user's in a table, and a guest's in their latest session.

So a guest's record expires with their clicks, and goes with the session to the user who logs in.
"""

import msgspec

from rulestream.formats import Format
from rulestream.mining.rules.observations import Rated
from rulestream.stages.table import Table
from rulestream.stages.visit.orders import KEPT_ITEMS, PURCHASE, PurchaseRecord
from rulestream.stages.visit.ratings import UserRatings
from rulestream.stages.visit.sessions import Session, Visitor

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(PurchaseRecord).decode


class Purchases:
    def __init__(self, cap: int) -> None:
        self.table = Table(b"p", Format("purchase record"), cap)

    def of(self, key: int, visitor: Visitor) -> PurchaseRecord:
        if row := self.table.get(key):
            return _decode(row)
        guests = (session.purchases for session in visitor.sessions if session.purchases)
        return next(guests, None) or PurchaseRecord()

    def items(self, key: int, visitor: Visitor) -> bytes:
        """Return the visitor's packed Purchases. A request that logs in has both kinds of record."""
        row = self.table.get(key)
        items = _decode(row).items if row else b""
        for session in visitor.sessions:
            if session.purchases:
                items += session.purchases.items
        return items

    def save(self, key: int, visitor: Visitor, record: PurchaseRecord) -> None:
        if visitor.user is not None:
            self.table.put(key, _encode(record))
            return
        for session in visitor.sessions:
            session.purchases = record if session is visitor.sessions[-1] else None

    def take_over(self, user: int, session: Session) -> None:
        """Move the record of a session that is becoming a user's."""
        guest, session.purchases = session.purchases, None
        if guest:
            row = self.table.get(user)
            record = _decode(row) if row else PurchaseRecord()
            record.join(guest)
            self.table.put(user, _encode(record))

    def resume(self, ratings: UserRatings) -> None:
        """Format version 1 had no purchase records, but each purchase left a like that nobody typed."""
        for key in ratings.table:
            if key in self.table:
                continue
            rated = Rated.read(ratings.ratings(key))
            if not rated["explicit"].all():
                bought = rated[rated["explicit"] == 0][-KEPT_ITEMS:]
                pairs = zip(
                    bought["item"].tolist(), bought["time"].clip(1).astype("u4").tolist(), strict=True
                )
                items = b"".join(PURCHASE.pack(item, 1, 0, time, time, 0, 1) for item, time in pairs)
                self.table.put(key, _encode(PurchaseRecord(items)))

"""One customer's purchase record: what they have bought, and the lines of their latest orders."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from rulestream.arrays.typed import U1, U4, U8, Element
from rulestream.mining.rules.observations import Purchase

KEPT_ITEMS = 4000  # the longest unbought go first
KEPT_LINES = 2000  # the window in which an order is known when it comes again, or is refunded


class Line(Element):
    order: U8
    item: U8
    time: U4
    counted: U1  # it was learned from
    refunded: U1


class Refunded(NamedTuple):
    item: int
    time: int  # of the purchase
    purchase: int  # as in Click: which of the customer's counted purchases is taken back, or 0
    was_last: bool  # the customer now has none of the item


LINE, PURCHASE = Line.packer, Purchase.packer


def place_of(packed: bytes | bytearray, key: int, size: int) -> int:
    """Return where the element that starts with this key is, or else the end."""
    wanted = key.to_bytes(8, "little")
    at = packed.find(wanted)
    while at > 0 and at % size:
        at = packed.find(wanted, at + 1)
    return len(packed) if at < 0 else at


class PurchaseRecord(msgspec.Struct, array_like=True, gc=False):
    items: bytes = b""  # Purchases, the latest to be bought last
    lines: bytes = b""  # Lines, in order of arrival
    orders: int = 0  # sessions with a purchase
    session: int = 0  # tells the latest of them from the next

    def _lines_of(self, order: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        for at in range(place_of(self.lines, order, LINE.size), len(self.lines), LINE.size):
            if (line := LINE.unpack_from(self.lines, at))[0] == order:
                yield at // LINE.size, line

    def items_of(self, order: int) -> set[int]:
        """Return what this order is known to hold, refunded or not."""
        return {line[1] for _, line in self._lines_of(order)}

    def bought_since(self, time: int) -> set[int]:
        """Return the items of the latest purchases, back to the first that is older."""
        items = set()
        for at in range(len(self.items) - PURCHASE.size, -1, -PURCHASE.size):
            item, _, _, _, last, _, _ = PURCHASE.unpack_from(self.items, at)
            if last < time:
                break
            items.add(item)
        return items

    def buy(self, order: int, session: int, time: int, learned: dict[int, bool]) -> dict[int, int]:
        """Note these items, and whether each is learned from. Return each new line's `Click.purchase`."""
        if session != self.session:
            self.orders += 1
            self.session = session
        known = self.items_of(order)
        items, lines, numbers = bytearray(self.items), [self.lines], {}
        for item, counts in learned.items():
            if item in known:
                continue
            at = place_of(items, item, PURCHASE.size)
            before = PURCHASE.unpack_from(items, at) if at < len(items) else (item, 0, 0, time, time, 0, 0)
            _, times, counted, first, last, number, recent = before
            recent = (recent << min(self.orders - number, 32) | 1) & 0xFFFFFFFF
            del items[at : at + PURCHASE.size]
            items += PURCHASE.pack(
                item, times + 1, counted + counts, min(first, time), max(last, time), self.orders, recent
            )
            lines.append(LINE.pack(order, item, time, counts, False))
            numbers[item] = min(counted + 1, 0xFF) if counts else 0
        self.items = bytes(items[-KEPT_ITEMS * PURCHASE.size :])
        self.lines = b"".join(lines)[-KEPT_LINES * LINE.size :]
        return numbers

    def refund(self, order: int, named: Collection[int]) -> list[Refunded]:
        """Take back the named items of an order, or all of it if none is named.

        Where the order is unknown, as a credit note's is, each named item's latest purchase is taken back.
        """
        lines, items = Line.read(bytearray(self.lines)), bytearray(self.items)
        places = {line[1]: n for n, line in self._lines_of(order)}
        if places:
            chosen = {item: n for item, n in places.items() if not named or item in named}
            chosen = {item: n for item, n in chosen.items() if not lines["refunded"][n]}
        else:
            standing = {item: n for n, (_, item, *_, refunded) in enumerate(lines.tolist()) if not refunded}
            chosen = {item: standing.get(item, -1) for item in named}
        taken = []
        for item, n in chosen.items():
            at = place_of(items, item, PURCHASE.size)
            if at == len(items):
                continue
            _, times, counted, first, last, number, recent = PURCHASE.unpack_from(items, at)
            time, counts = last, False  # for a purchase that is older than the lines
            if n >= 0:
                lines["refunded"][n] = True
                time, counts = int(lines["time"][n]), bool(lines["counted"][n] and counted)
            taken.append(Refunded(item, time, min(counted, 0xFF) if counts else 0, times == 1))
            last = int(lines["time"][(lines["item"] == item) & (lines["refunded"] == 0)].max(initial=first))
            rest = PURCHASE.pack(item, times - 1, counted - counts, first, last, number, recent)
            items[at : at + PURCHASE.size] = rest if times > 1 else b""
        # The credit note's own lines keep it from taking back more if it comes again.
        note = [LINE.pack(order, one.item, one.time, False, True) for one in taken if order and not places]
        self.items = bytes(items)
        self.lines = b"".join([lines.tobytes(), *note])[-KEPT_LINES * LINE.size :]
        return taken

    def join(self, guest: "PurchaseRecord") -> None:
        """Add what the customer bought before they logged in."""
        orders: dict[tuple[int, int], dict[int, bool]] = {}
        for order, item, time, counted, refunded in LINE.iter_unpack(guest.lines):
            if not refunded:
                orders.setdefault((order, time), {})[item] = bool(counted)
        for (order, time), learned in orders.items():
            self.buy(order, guest.session, time, learned)

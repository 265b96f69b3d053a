"""Count's share of the catalogue."""

import math

import msgspec
from msgspec import UNSET

from rulestream.formats import Format, key_of, stored_key
from rulestream.model.records import LISTING, LISTING_FORMAT, Listing
from rulestream.stages import facts
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table

KEPT_IDS = 16  # the window in which an item's resent event is known
ENTRY_FORMAT = Format("catalogue entry")


class _Entry(msgspec.Struct, array_like=True):
    attributes: facts.Facts = {}
    state: facts.Facts = {}  # "available" and "expires"
    fingerprints: bytes = b""  # of recent events that had an id
    announced: float = 0.0  # the time of its earliest event; release 0.1 did not keep that

    def take(self, routed: Routed) -> None:
        event = routed.event
        if fingerprint := routed.fingerprint():
            if fingerprint in self.fingerprints:
                return
            self.fingerprints = self.fingerprints[-8 * (KEPT_IDS - 1) :] + fingerprint
        self.announced = min(self.announced, max(routed.now, 1.0))
        facts.merge(self.attributes, event.attributes or {}, routed)
        if event.available is not None:
            facts.merge(self.state, {"available": event.available}, routed)
        if event.expires is not UNSET:
            facts.merge(self.state, {"expires": event.expires}, routed)

    def listing(self) -> Listing:
        state = facts.current(self.state)
        until = state.get("expires", math.inf) if state.get("available", True) else -math.inf
        return Listing(facts.current(self.attributes), until, self.announced)


_decode = msgspec.msgpack.Decoder(_Entry).decode


class Listings:
    def __init__(self, cap: int) -> None:
        self._entries, self._withdrawn = Table(b"o", ENTRY_FORMAT, cap), Table(b"u", ENTRY_FORMAT)
        self.tables = [self._entries, self._withdrawn]

    def update(self, routed: Routed, out: Output) -> None:
        key = key_of(routed.event.item or "")
        row = self._entries.get(key) or self._withdrawn.pop(key)
        entry = _decode(row) if row else _Entry(announced=math.inf)
        entry.take(routed)
        out.model.append((stored_key(LISTING, key), LISTING_FORMAT.pack(entry.listing())))
        if evicted := self._entries.put(key, msgspec.msgpack.encode(entry)):
            self._evict(*evicted, out)

    def _evict(self, key: int, row: bytes, out: Output) -> None:
        """What is withdrawn, or will be, loses only its attributes, or it would be on offer again."""
        bare = _Entry(state=_decode(row).state)
        if bare.listing().until != math.inf:
            self._withdrawn.put(key, msgspec.msgpack.encode(bare))
        out.model.append((stored_key(LISTING, key), self.model_value(key)))

    def model_value(self, key: int) -> bytes | None:
        row = self._entries.get(key) or self._withdrawn.get(key)
        return row and LISTING_FORMAT.pack(_decode(row).listing())

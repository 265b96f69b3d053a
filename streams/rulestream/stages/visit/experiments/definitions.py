"""A partition's copy of the placements.

One partition decides each change and tells the others through their logs. So all agree on the comparisons
and on who gets which variant, and a replay meets each change at the same point.
"""

import logging

import msgspec

from rulestream.events.placement import MAX_PLACEMENTS
from rulestream.experiments.placements import Change, Placement, changed
from rulestream.experiments.registry import Registry
from rulestream.formats import Record, key_of, stored_key
from rulestream.model.records import PLACEMENT, PLACEMENT_FORMAT
from rulestream.stages.messages import Routed
from rulestream.stages.sharding import Copied
from rulestream.stages.table import Table

KEPT_IDS = 16  # the window in which a placement's resent event is known

log = logging.getLogger(__name__)

_decode = msgspec.msgpack.Decoder(Placement).decode


def _later(one: bytes, other: bytes) -> bytes:
    return max(one, other, key=lambda row: _decode(row).revision)


class Definitions:
    def __init__(self) -> None:
        self.table = Table(b"D", PLACEMENT_FORMAT, sharding=Copied(_later))
        self.registry = Registry()

    def resume(self) -> None:
        for key in self.table:
            self.registry.put(_decode(self.table.get(key) or b""))

    def decide(self, routed: Routed) -> Placement | None:
        """Return what a `placement` event makes of its placement, unless it is to change nothing."""
        event = routed.event
        registry = self.registry
        name = event.placement or ""
        old = registry.all.get(key_of(name))
        known = old.fingerprints if old else b""
        fingerprint = routed.fingerprint()
        if (old and not routed.supersedes(old.time)) or (fingerprint and fingerprint in known):
            return None
        variants = event.variants or None
        if variants and name not in registry.running and len(registry.running) >= MAX_PLACEMENTS:
            log.warning("the placement %r is left undefined, as there are %d already", name, MAX_PLACEMENTS)
            return None
        # With the time in it, another deployment's list ids mean nothing here.
        revision = max(registry.revision + 1, int(routed.arrival * 1000))
        placement = changed(old, Change(name, variants, event.goal, routed.time, revision, routed.arrival))
        placement.fingerprints = (known + fingerprint)[-8 * KEPT_IDS :]
        return placement

    def put(self, placement: Placement) -> list[int]:
        """Take a decided placement, and return the keys that changed. The longest removed ones go."""
        keys = [key_of(placement.name)]
        self.table.put(keys[0], msgspec.msgpack.encode(placement))
        self.registry.put(placement)
        removed = {key: one.revision for key, one in self.registry.all.items() if not one.running}
        if len(removed) > MAX_PLACEMENTS:
            keys.append(oldest := min(removed, key=removed.__getitem__))
            self.table.pop(oldest)
            self.registry.drop(oldest)
        return keys

    def model_record(self, key: int) -> Record:
        row = self.table.get(key)
        return stored_key(PLACEMENT, key), row and PLACEMENT_FORMAT.version + row

"""Every worker's copy of the placements, of the seeds that fix users' variants, and of the totals."""

from collections.abc import Callable, Sequence

import msgspec

from rulestream.events import BadEventError, Event
from rulestream.events.placement import MAX_PLACEMENTS
from rulestream.experiments.placements import Placement
from rulestream.experiments.registry import Registry
from rulestream.experiments.totals import Totals
from rulestream.formats import Record, hashed_id
from rulestream.model.records import PLACEMENT_FORMAT, SEED_FORMAT, TOTALS_FORMAT

ON_ITS_WAY = 10.0  # seconds for which an admitted placement holds its place before it is in the model

decode_totals: Callable[[bytes], Totals] = msgspec.msgpack.Decoder(Totals).decode


class Experiments:
    def __init__(self) -> None:
        self.placements = Registry()
        self.seeds: dict[int, int] = {}  # by user
        self.totals: dict[int, bytes] = {}  # they change far more often than they are read, so stay packed
        self._admitted: dict[str, float] = {}

    def apply_placements(self, records: Sequence[Record]) -> None:
        for key, value in records:
            if value is None:
                self.placements.drop(hashed_id(key))
            else:
                placement = PLACEMENT_FORMAT.unpack(value, Placement)
                self.placements.put(placement)
                self._admitted.pop(placement.name, None)

    def apply_seeds(self, records: Sequence[Record]) -> None:
        for key, value in records:
            if value is None:
                self.seeds.pop(hashed_id(key), None)
            else:
                self.seeds[hashed_id(key)] = SEED_FORMAT.unpack(value, int)

    def apply_totals(self, records: Sequence[Record]) -> None:
        for key, value in records:
            if value is None:
                self.totals.pop(hashed_id(key), None)
            else:
                self.totals[hashed_id(key)] = TOTALS_FORMAT.payload(value)

    def admit(self, event: Event, now: float) -> None:
        """Refuse a placement that there is no room for, while its sender can still be told."""
        name = event.placement or ""
        if event.variants is None or name in self.placements.running:
            return
        self._admitted = {other: at for other, at in self._admitted.items() if now - at < ON_ITS_WAY}
        if len(self.placements.running) + len(self._admitted.keys() - {name}) >= MAX_PLACEMENTS:
            detail = f"`placement` {name!r} is past the limit of {MAX_PLACEMENTS}: remove another"
            raise BadEventError("too_large", detail)
        self._admitted[name] = now

"""Keeping the related topic current for one partition's items."""

import math

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import slots_of
from rulestream.model.items import Items
from rulestream.ranking.recommender import Recommender
from rulestream.stages.stage import Output

EVERY = 2.0  # seconds from one round to the next
PER_TICK = 128  # at most
FEW = 32  # for one tick
ROUND_TICKS = 48  # a long round is spread over these, so that more changes share each list
SWEEP_EVERY, SWEEP_PER_ITEM = 600.0, 0.02  # seconds between sweeps that nothing calls for; the longer holds
WITHDRAWN = 1  # in place of a digest


def related_json(name: str, items: bytes) -> bytes:
    """The JSON of `answers.Related`."""
    return msgspec.json.encode({"item": name, "items": msgspec.Raw(items)})


class RelatedFeed:
    """Each round takes the items re-mined during the round before, which the model has by then.

    An item's going off sale changes the lists of others, so that sweeps all of them.
    """

    def __init__(self, items: Items, recommender: Recommender) -> None:
        self._items, self._recommender = items, recommender
        self._mined: set[int] = set()
        self._settling: set[int] = set()
        self._queue = self._sweep = np.zeros(0, "i8")
        self._share = FEW  # of the queue, for each tick
        self._digests = np.zeros(0, "u4")  # by slot, of what was last published
        self._round_at = self._sweep_at = self._next_expiry = -math.inf
        self._catalogue_version = -1

    def mined(self, slots: Array) -> None:
        self._mined.update(slots.tolist())

    def write_all_again(self) -> None:
        self._digests[:], self._sweep_at = 0, -math.inf

    def dropping(self, slots: Array, out: Output) -> None:
        headers = self._items.rows.headers
        public = self._recommender.model.search.public_slots(headers["key"][slots]) >= 0
        self._withdraw(slots[public | (headers["inherited"][slots] > 0)], out)
        self._digests[slots[slots < len(self._digests)]] = 0

    def _withdraw(self, slots: Array, out: Output) -> None:
        """A record's key is its item's id, so this is only for items that may have had a record."""
        names = self._items.names_of(self._items.rows.headers["key"][slots])
        out.related += [(name.encode(), None) for name in names if name]

    def tick(self, now: float, effort: float, out: Output) -> None:
        if not len(self._queue) and abs(now - self._round_at) >= EVERY / 2:
            self._start_round(now)
        most = math.ceil(PER_TICK * effort)
        share = min(most, self._share)
        slots, self._queue = self._queue[:share], self._queue[share:]
        swept, self._sweep = self._sweep[: most - len(slots) // 2], self._sweep[most - len(slots) // 2 :]
        if len(slots) or len(swept):
            self._publish(np.concatenate([slots, swept]), now, out)

    def _start_round(self, now: float) -> None:
        self._queue = np.fromiter(self._settling, "i8", len(self._settling))
        self._share = max(FEW, len(self._queue) // ROUND_TICKS)
        self._settling, self._mined = (set(), self._mined) if self._settling else (self._mined, set())
        self._round_at = now
        self._sweep_at = min(self._sweep_at, now)  # in case the clock was ahead then
        catalogue = self._recommender.model.catalogue
        routine_at = self._sweep_at + max(SWEEP_EVERY, SWEEP_PER_ITEM * len(self._items))
        due = catalogue.version != self._catalogue_version or now >= min(self._next_expiry, routine_at)
        if due and not len(self._sweep):
            self._catalogue_version = catalogue.version
            self._sweep_at = now
            self._next_expiry = catalogue.next_expiry(now)
            self._sweep = np.arange(self._items.rows.tally["slots"][0])

    def _publish(self, slots: Array, now: float, out: Output) -> None:
        headers = self._items.rows.headers
        if len(self._digests) < len(headers):
            self._digests = np.append(self._digests, np.zeros(len(headers) - len(self._digests), "u4"))
        slots = slots[slots_of(self._recommender.model.items.rows, headers["key"][slots]) >= 0]
        public = self._recommender.model.search.public_slots(headers["key"][slots]) >= 0
        private = slots[~public & (headers["inherited"][slots] > 0) & (self._digests[slots] != WITHDRAWN)]
        self._withdraw(private, out)
        self._digests[private] = WITHDRAWN
        slots = slots[public]
        keys = headers["key"][slots]
        lists = self._recommender.related(keys, now)
        digests = np.array([xxh32_intdigest(items) for items in lists], "u4")
        changed = np.flatnonzero(digests != self._digests[slots])
        self._digests[slots] = digests
        for n, name in zip(changed.tolist(), self._items.names_of(keys[changed]), strict=True):
            if name:
                out.related.append((name.encode(), related_json(name, lists[n])))

"""Visit's outbox to Count."""

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.formats import key_of, partition_of
from rulestream.mining.rules.observations import (
    BASKET_WINDOW,
    CLICKED,
    RATING_WINDOW,
    REFUNDED,
    RERATED,
    Change,
    Click,
    Observation,
    Rated,
)
from rulestream.mining.rules.observing import observe
from rulestream.stages.messages import Observed, pack
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters

RECORD_OBSERVATIONS, RECORD_NAMES = 8192, 500_000  # bytes of names; together they fit a record
CLICK_BYTES, RATED_BYTES = Click.packer.size, Rated.packer.size
AMOUNTS = [
    n for n in Observation.dtype.names or () if n not in ("item", "head", "time", "visitor", "purchase")
]
HELD = 100_000  # observations that may wait for the next tick

_pack_change = Change.packer.pack


def sent_to(partition: int) -> int:
    """Return the key of the counter of observations that were sent to a partition of Count."""
    return key_of(f"sent to count {partition}")


class Observer:
    def __init__(self, source: str, partitions: int, counters: Counters) -> None:
        self._source, self._counters = source, counters
        self._totals = [sent_to(partition) for partition in range(partitions)]
        # No observation is dated later, so that a wrong clock cannot spoil the trends.
        self.latest = 0xFFFFFFFF
        self._clear()

    def _clear(self) -> None:
        self._changes, self._clicks, self._ratings = bytearray(), bytearray(), bytearray()
        self._names: dict[int, str] = {}
        self._room = 0
        self.full = False

    def clicked(self, visitor: int, earlier: bytes, new: bytes, names: dict[int, str], time: int) -> None:
        """Report a session's new clicks."""
        start = len(self._clicks) // CLICK_BYTES
        at = start + len(earlier) // CLICK_BYTES
        end = at + len(new) // CLICK_BYTES
        self._clicks += earlier + new
        time = time if time < self.latest else self.latest
        self._changes += _pack_change(CLICKED, start, at, end, time, visitor >> 32, 0, 0)
        self._names |= names
        self._room += (end - at) * (1 + 2 * min(end - start, BASKET_WINDOW))
        self.full = self._room > HELD or at > HELD

    def refunded(self, purchases: bytes) -> None:
        """Report that these Clicks are no longer sales."""
        start = len(self._clicks) // CLICK_BYTES
        count = len(purchases) // CLICK_BYTES
        self._clicks += purchases
        self._changes += _pack_change(REFUNDED, start, start, start + count, 0, 0, 0, 0)
        self._room += count
        self.full = self._room > HELD

    def rated(
        self, visitor: int, ratings: bytearray, at: int, name: str, change: tuple[int, int], time: int
    ) -> None:
        """Report what the rating at `at` has added to its user's likes and dislikes.

        `visitor` is 0 where a click has told of them already, and `name` is empty where it is not known.
        """
        first = max(0, at - RATING_WINDOW)
        start = len(self._ratings) // RATED_BYTES
        self._ratings += ratings[first * RATED_BYTES : (at + RATING_WINDOW + 1) * RATED_BYTES]
        end = len(self._ratings) // RATED_BYTES
        time = min(time, self.latest)
        self._changes += _pack_change(RERATED, start, start + at - first, end, time, visitor >> 32, *change)
        self._names[key_of(name)] = name
        self._room += 1 + 2 * (end - start)
        self.full = self._room > HELD

    def joined(self, whole: bytes, parts: list[bytes], now: float, out: Output) -> None:
        """Report that clicks which were counted as several sessions are one."""
        self.flush(out)
        sessions = []
        for clicks in (whole, *parts):
            self.clicked(0, b"", clicks, {}, max(int(now), 1))
            sessions.append(self._observed())
            self._clear()
        observed = np.concatenate(sessions)
        _, first, rule = np.unique(observed[["item", "head"]], return_index=True, return_inverse=True)
        signs = np.where(np.arange(len(observed)) < len(sessions[0]), 1, -1)
        net = Observation.zeros(len(first))
        for name in ("item", "head", "time"):
            net[name][:] = observed[name][first]
        for amount in AMOUNTS:
            net[amount][:] = np.bincount(rule, observed[amount] * signs, len(net))
        self._scatter(net[np.flatnonzero(np.any([net[amount] for amount in AMOUNTS], axis=0))], out)

    def flush(self, out: Output) -> None:
        if self._changes:
            self._scatter(self._observed(), out)
            self._clear()

    def _observed(self) -> ArrayOf[Observation]:
        observed = Observation.zeros(self._room)
        sources = Click.read(self._clicks), Rated.read(self._ratings)
        return observed[: observe(Change.read(self._changes), *sources, observed)]

    def _scatter(self, observed: ArrayOf[Observation], out: Output) -> None:
        ends = [len(observed)]
        if len(self._totals) > 1:
            owners = partition_of(observed["item"], len(self._totals)).astype("u2")
            observed = Observation.read(observed.take(np.argsort(owners, kind="stable")))
            ends = np.bincount(owners).cumsum().tolist()
        for partition, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < end:
                self._send(partition, observed[start:end], out)

    def _send(self, partition: int, observed: ArrayOf[Observation], out: Output) -> None:
        too_long = len(observed) > RECORD_OBSERVATIONS
        own = () if too_long else dict.fromkeys(observed["item"][observed["head"] == 0].tolist())
        names = [self._names[key] for key in own if key in self._names]
        if too_long or 4 * sum(map(len, names)) > RECORD_NAMES:
            self._send(partition, observed[: len(observed) // 2], out)
            self._send(partition, observed[len(observed) // 2 :], out)
            return
        first = self._counters.read(self._totals[partition])
        self._counters.write(self._totals[partition], first + len(observed))
        out.count.append((partition, pack(Observed(self._source, first, observed.view("u1").data, names))))

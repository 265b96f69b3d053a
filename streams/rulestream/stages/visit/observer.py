"""Visit's outbox to Count."""

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.formats import key_of, partition_of
from rulestream.mining.rules.observations import (
    BASKET_WINDOW,
    CHANGE,
    CLICK,
    OBSERVATION,
    PACK_CHANGE,
    RATED,
    RATING_WINDOW,
    WINDOW,
    observe,
)
from rulestream.stages.messages import Observed, pack
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters

RECORD_OBSERVATIONS, RECORD_NAMES = 8192, 500_000  # bytes of names; together they fit a record
CLICK_BYTES = CLICK.itemsize
AMOUNTS = [name for name in OBSERVATION.names or () if name not in ("item", "head", "time")]
HELD = 100_000  # observations that may wait for the next tick


def sent_to(partition: int) -> int:
    """Return the key of the counter of observations that were sent to a partition of Count."""
    return key_of(f"sent to count {partition}")


class Observer:
    def __init__(self, source: str, partitions: int, counters: Counters) -> None:
        self._source, self._counters = source, counters
        self._totals = [sent_to(partition) for partition in range(partitions)]
        self.latest = (
            0xFFFFFFFF  # no observation is dated later, so that a wrong clock cannot spoil the trends
        )
        self._clear()

    def _clear(self) -> None:
        self._changes, self._clicks, self._ratings = bytearray(), bytearray(), bytearray()
        self._names: dict[int, str] = {}
        self._room = 0
        self.full = False

    def _dated(self, now: float) -> int:
        return self.latest if now > self.latest else int(now) if now > 1 else 1

    def clicked(self, earlier: bytes, new: bytes, names: dict[int, str], now: float) -> None:
        """Report a session's new clicks."""
        start, count = len(self._clicks) // CLICK_BYTES, len(new) // CLICK_BYTES
        at = start + len(earlier) // CLICK_BYTES
        self._clicks += earlier + new
        self._changes += PACK_CHANGE.pack(start, at, at + count, self._dated(now), 0, 0, 0)
        self._names |= names
        self._room += count * (1 + 2 * (BASKET_WINDOW if count > 1 else WINDOW))
        self.full = self._room > HELD or at > HELD

    def rated(self, ratings: bytearray, at: int, name: str, change: tuple[int, int], now: float) -> None:
        """Report what the rating at `at` has added to its user's likes and dislikes."""
        first, start = max(0, at - RATING_WINDOW), len(self._ratings) // RATED.itemsize
        self._ratings += ratings[first * RATED.itemsize : (at + RATING_WINDOW + 1) * RATED.itemsize]
        end = len(self._ratings) // RATED.itemsize
        self._changes += PACK_CHANGE.pack(start, start + at - first, end, self._dated(now), 1, *change)
        self._names[key_of(name)] = name
        self._room += 1 + 2 * (end - start)
        self.full = self._room > HELD

    def joined(self, whole: bytes, parts: list[bytes], now: float, out: Output) -> None:
        """Report that clicks which were counted as several sessions are one."""
        self.flush(out)
        sessions = []
        for clicks in (whole, *parts):
            self.clicked(b"", clicks, {}, now)
            sessions.append(self._observed())
            self._clear()
        observed = np.concatenate(sessions)
        _, first, rule = np.unique(observed[["item", "head"]], return_index=True, return_inverse=True)
        signs = np.where(np.arange(len(observed)) < len(sessions[0]), 1, -1)
        net = observed[first]
        for amount in AMOUNTS:
            net[amount] = np.bincount(rule, observed[amount] * signs, len(net))
        self._scatter(net[np.any([net[amount] for amount in AMOUNTS], axis=0)], out)

    def flush(self, out: Output) -> None:
        if self._changes:
            self._scatter(self._observed(), out)
            self._clear()

    def _observed(self) -> Array:
        observed = np.empty(self._room + 1, OBSERVATION)
        sources = np.frombuffer(self._clicks, CLICK), np.frombuffer(self._ratings, RATED)
        return observed[: observe(np.frombuffer(self._changes, CHANGE), *sources, observed)]

    def _scatter(self, observed: Array, out: Output) -> None:
        owners = partition_of(observed["item"], len(self._totals)).astype("u2")
        observed = observed.take(np.argsort(owners, kind="stable"))
        ends = np.bincount(owners).cumsum().tolist()
        for partition, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < end:
                self._send(partition, observed[start:end], out)

    def _send(self, partition: int, observed: Array, out: Output) -> None:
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

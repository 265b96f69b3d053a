"""Visit's outbox to Count."""

import numpy as np

from rulestream.formats import key_of, pack
from rulestream.mining import observations
from rulestream.mining.observations import CHANGE, CLICK, OBSERVATION, PACK_CHANGE, RATED, most_observations
from rulestream.stages.messages import Observed
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters

RECORD_OBSERVATIONS, RECORD_NAMES = 8192, 500_000  # and characters; together they fit a record
HELD = 100_000  # observations that may wait for the next tick


class Observer:
    def __init__(self, source: str, partitions: int, counters: Counters) -> None:
        self._source, self._counters = source, counters
        self._totals = [key_of(f"sent to count {partition}") for partition in range(partitions)]
        self._clear()

    def _clear(self) -> None:
        self._changes, self._clicks, self._ratings = bytearray(), bytearray(), bytearray()
        self.names: dict[int, str] = {}  # the caller adds each item that it reports
        self._room = 0

    @property
    def full(self) -> bool:
        return self._room > HELD or len(self._clicks) > 1 << 22

    def clicked(self, clicks: bytes, new: int, now: float) -> None:
        """Report the last `new` of a session's clicks."""
        start = len(self._clicks) // CLICK.itemsize
        self._clicks += clicks
        end = len(self._clicks) // CLICK.itemsize
        self._changes += PACK_CHANGE.pack(start, end - new, end, max(int(now), 1), 0, 0, 0)
        self._room += most_observations(new, observations.BASKET_WINDOW if new > 1 else observations.WINDOW)

    def rated(self, ratings: bytes, at: int, liked: int, disliked: int, now: float) -> None:
        """Report what the rating at `at` has added to its user's likes and dislikes."""
        first, start = max(0, at - observations.RATING_WINDOW), len(self._ratings) // RATED.itemsize
        self._ratings += ratings[
            first * RATED.itemsize : (at + observations.RATING_WINDOW + 1) * RATED.itemsize
        ]
        end = len(self._ratings) // RATED.itemsize
        self._changes += PACK_CHANGE.pack(
            start, start + at - first, end, max(int(now), 1), 1, liked, disliked
        )
        self._room += most_observations(1, end - start)

    def flush(self, out: Output) -> None:
        if not self._changes:
            return
        observed = np.empty(self._room + 1, OBSERVATION)
        sources = np.frombuffer(self._clicks, CLICK), np.frombuffer(self._ratings, RATED)
        observed = observed[: observations.observe(np.frombuffer(self._changes, CHANGE), *sources, observed)]
        owners = (observed["article"] % np.uint64(len(self._totals))).astype("u2")
        observed = observed.take(np.argsort(owners, kind="stable"))
        ends = np.bincount(owners).cumsum().tolist()
        for partition, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < end:
                self._send(partition, observed[start:end], out)
        self._clear()

    def _send(self, partition: int, observed: np.ndarray, out: Output) -> None:
        too_long = len(observed) > RECORD_OBSERVATIONS
        own = () if too_long else dict.fromkeys(observed["article"][observed["head"] == 0].tolist())
        names = [self.names[key] for key in own]
        if too_long or 4 * sum(map(len, names)) > RECORD_NAMES:
            self._send(partition, observed[: len(observed) // 2], out)
            self._send(partition, observed[len(observed) // 2 :], out)
            return
        first = self._counters.read(self._totals[partition])
        self._counters.write(self._totals[partition], first + len(observed))
        out.count.append((partition, pack(Observed(self._source, first, observed.view("u1").data, names))))

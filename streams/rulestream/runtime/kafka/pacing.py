"""Measures how busy a worker is: to gather its input, and to shed optional work under backlog."""

import math

KEEPING_UP_SECONDS = 0.1
LEAST_EFFORT = 0.05
RATE_SECONDS = 0.1  # about how far back the rate of records looks
# From so many records a second, the milliseconds that they wait for company. A larger batch takes longer
# to work through, which leaves less time for the wait.
HOLDS = ((600, 8), (100, 20))


class Gathering:
    """A request costs far more than a record, and a loop that is full of requests is slow at every step."""

    def __init__(self, now: float) -> None:
        self._recent = 0.0  # records, each fading with its age
        self._at = now

    def after(self, records: int, now: float) -> int:
        """Note a fetch, and return how many milliseconds the broker should hold the next."""
        self._recent = self._recent * math.exp((self._at - now) / RATE_SECONDS) + records
        self._at = now
        return next((hold for rate, hold in HOLDS if self._recent / RATE_SECONDS > rate), 0)


class Backlog:
    """A fetch holds what came during the last one, so the time it takes tells the backlog, by one clock."""

    def __init__(self) -> None:
        self._began: dict[str, float] = {}
        self._took = self._remember_until = 0.0

    def presume(self, now: float) -> None:
        """Until the first fetches are in, there may be any amount waiting."""
        self._took, self._remember_until = 1.0, now + 0.5

    def begin(self, feed: str, now: float) -> None:
        self._began[feed] = now

    def end(self, feed: str, now: float) -> None:
        took = now - self._began.pop(feed)
        if now + took > self._remember_until:
            self._took, self._remember_until = took, now + took

    def effort(self, now: float) -> float:
        busy = max(now - min(self._began.values(), default=now), self._took * (now < self._remember_until))
        return max(LEAST_EFFORT, KEEPING_UP_SECONDS / max(busy, KEEPING_UP_SECONDS))

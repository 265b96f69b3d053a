"""Measures how busy a worker is: to gather its input, and to shed optional work under backlog."""

import math

KEEPING_UP_SECONDS = 0.1
LEAST_EFFORT = 0.05
RATE_SECONDS = 0.1  # about how far back a rate looks


class Rate:
    def __init__(self, now: float) -> None:
        self._recent = 0.0  # records, each fading with its age
        self._at = now

    def after(self, records: int, now: float) -> float:
        """Note some more records, and return how many come in a second."""
        self._recent = self._recent * math.exp((self._at - now) / RATE_SECONDS) + records
        self._at = now
        return self._recent / RATE_SECONDS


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

"""The time by which a partition expires its rows: its log's, but for leaps that are not yet believed."""

import logging

from rulestream.formats import key_of
from rulestream.stages.table import Counters

DAY = 86_400
LEAP = 2 * DAY
PROOF = DAY  # how long the log must keep to the time that it leapt to

_NOW, _LEAPT_TO = key_of("clock"), key_of("clock leapt to")

log = logging.getLogger(__name__)


class Clock:
    """A host's clock that is wrong for a while looks just like a long stop. Only time tells them apart."""

    def __init__(self) -> None:
        self.now = 0.0
        self.trusting = False  # for a history, whose times come from no host's clock
        self._leapt_to = 0.0
        self._hour = 0.0

    @property
    def latest(self) -> float:
        """No time after this is plausible."""
        return self.now + LEAP

    def believed(self, time: float) -> float:
        """Return the time or, if it is too far ahead, the clock's own."""
        return self.now if time > self.latest and self.now and not self.trusting else time

    def advance(self, arrival: float) -> None:
        if abs(arrival - self.now) <= LEAP or self.trusting or not self.now:
            self.now, self._leapt_to = arrival, 0.0
        elif not 0 <= arrival - self._leapt_to <= 30 * PROOF or not self._leapt_to:
            self._leapt_to = arrival
            days = (arrival - self.now) / DAY
            log.warning(
                "the clock has leapt by %.0f days; nothing expires by it until it has held for a day", days
            )
        elif arrival - self._leapt_to >= PROOF:
            self.now, self._leapt_to = arrival, 0.0

    def an_hour_has_passed(self) -> bool:
        """Say yes once in each hour of the log."""
        hour, self._hour = self._hour, self.now // 3600
        return hour != self._hour

    def save(self, counters: Counters) -> None:
        counters.write_float(_NOW, self.now)
        counters.write_float(_LEAPT_TO, self._leapt_to)

    def resume(self, counters: Counters, last_write: float) -> None:
        """`last_write` stands in for the clock of tables that were stored without one."""
        self.now = counters.read_float(_NOW) or last_write
        self._leapt_to = counters.read_float(_LEAPT_TO)
        self._hour = counters.read_float(_NOW) // 3600

"""The time in a stream that has no clock but its own events."""

import math

STEP = 86_400.0
QUORUM = 3


class StreamClock:
    """Follows event times forward. A leap of more than a day needs three visitors who agree.

    >>> clock = StreamClock()
    >>> [clock.advance(visitor, time) for visitor, time in [(1, 10), (2, 9e8), (1, 20), (3, 15)]]
    [10, 10, 20, 20]
    """

    def __init__(self) -> None:
        self.now = -math.inf
        self._ahead: dict[int, float] = {}

    def advance(self, visitor: int, time: float) -> float:
        if time <= self.now + STEP or self.now == -math.inf:
            self._ahead.clear()
            self.now = max(self.now, time)
        else:
            self._ahead[visitor] = time
            if len(self._ahead) == QUORUM:
                self.now = sorted(self._ahead.values())[QUORUM // 2]
                self._ahead.clear()
        return self.now

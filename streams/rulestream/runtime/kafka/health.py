"""Tells a worker that is stuck from one that is slow, recovering, or waiting for Kafka."""

PATIENCE_SECONDS = 90.0  # longer than any rebalance


class Health:
    def __init__(self) -> None:
        self.fault: str | None = None
        self.kafka_down = False
        self._since: dict[str, float] = {}

    def kafka_is_down(self) -> None:
        """A restart would not help, so nothing counts against the worker."""
        self._since, self.fault = {}, None
        self.kafka_down = True

    def check(self, now: float, faults: list[str]) -> None:
        """Call this every few seconds while Kafka answers, with what is wrong at the moment."""
        self.kafka_down = False
        self._since = {fault: self._since.get(fault, now) for fault in faults}
        self.fault = next((f for f, since in self._since.items() if now - since > PATIENCE_SECONDS), None)

"""Tells a worker that is stuck from one that is slow, recovering, or waiting for Kafka."""

PATIENCE_SECONDS = 90.0  # longer than any rebalance


class Health:
    def __init__(self) -> None:
        self.fault: str | None = None
        self._since: dict[str, float] = {}
        self._positions: dict[object, int] = {}

    def kafka_is_down(self) -> None:
        """A restart would not help, so nothing counts against the worker."""
        self._since, self.fault = {}, None

    def check(
        self, now: float, in_group: bool, positions: dict[object, int], ends: dict[object, int]
    ) -> None:
        """Call this every few seconds while Kafka answers, with the partitions that are being read."""
        faults = [] if in_group else ["out of its group"]
        faults += [
            f"stuck on {tp}" for tp, at in positions.items() if self._positions.get(tp) == at < ends[tp]
        ]
        self._positions = positions
        self._since = {fault: self._since.get(fault, now) for fault in faults}
        self.fault = next((f for f, since in self._since.items() if now - since > PATIENCE_SECONDS), None)

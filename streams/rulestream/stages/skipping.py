"""The events that a restore leaves out when it reads on, to undo a bad hour."""

import msgspec

from rulestream.stages.messages import Routed


class Skip(msgspec.Struct):
    spans: list[tuple[float, float]]  # of time, with the first instant and without the last
    visitors: frozenset[str]  # users' or sessions' ids
    ends: dict[str, int]  # by source, the offset that each input had reached at the restore

    def covers(self, source: str, offset: int, routed: Routed) -> bool:
        """A forget is never skipped, nor is what came after the restore."""
        event = routed.event
        if offset >= self.ends.get(source, 0) or event.type == "forget":
            return False
        times = routed.time, routed.arrival - routed.waited  # its own, and its record's
        in_span = any(start <= time < end for start, end in self.spans for time in times)
        return in_span or event.user in self.visitors or event.session in self.visitors

"""Keeps each piece of work short, and sheds optional work under backlog."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition

from rulestream.runtime.kafka.reader import Fetched

SLICE_BYTES = 16_000
KEEPING_UP_SECONDS = 0.1
LEAST_EFFORT = 0.05


def slices(fetched: Fetched) -> Iterator[tuple[TopicPartition, list[ConsumerRecord]]]:
    """Cut a fetch into pieces of a few milliseconds' work, taking from each partition in turn."""

    def cut(tp: TopicPartition, records: list[ConsumerRecord]) -> Iterator[Any]:
        start = size = 0
        for end, record in enumerate(records, 1):
            size += record.serialized_value_size + 16
            if size >= SLICE_BYTES or end == len(records):
                yield tp, records[start:end]
                start, size = end, 0

    for turn in zip_longest(*(cut(tp, records) for tp, records in fetched.items())):
        yield from filter(None, turn)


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

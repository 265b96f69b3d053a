"""Follows the model topic into this worker's copy of the model, and keeps former owners out of it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from aiokafka import ConsumerRecord

from rulestream.formats import Record
from rulestream.runtime.kafka.outbox import Headers
from rulestream.runtime.kafka.reader import Fetched

# An owner writes this key once a partition holds all that its tables imply, and again at each checkpoint.
CLAIM = b"\x00owner"
SLICE = 64  # records applied between two turns of the event loop: a few milliseconds of listings


def stamp(epoch: int, whole_in: str = "") -> Headers:
    """A claim also names the id of the topic that it is true of, as it may reach one that was made again."""
    headers = [("epoch", epoch.to_bytes(8))]  # big-endian, so that the bytes compare as the numbers do
    return [*headers, ("topic", whole_in.encode())] if whole_in else headers


class ModelFeed:
    """A record from an older epoch than its partition has already shown is ignored.

    Compaction would still keep it as its key's last word, so the key stays in `overwritten` until the
    partition's owner, now or later, has written it again.
    """

    def __init__(self, apply: Callable[[Sequence[Record]], None]) -> None:
        self._apply = apply
        self._epochs: dict[int, bytes] = defaultdict(bytes)
        self.overwritten: dict[int, set[bytes]] = defaultdict(set)
        self.whole: dict[int, bytes] = {}  # the topic id in each partition's last claim

    def is_whole(self, partition: int, topic_id: str) -> bool:
        return self.whole.get(partition) in (topic_id.encode(), b"")  # the first release's claims name none

    async def handle(self, fetched: Fetched) -> None:
        current = [one for tp, records in fetched.items() for one in self._current(tp.partition, records)]
        for start in range(0, len(current), SLICE):
            self._apply(current[start : start + SLICE])
            await asyncio.sleep(0)

    def _current(self, partition: int, records: list[ConsumerRecord]) -> list[Record]:
        current: list[Record] = []
        newest, overwritten = self._epochs[partition], self.overwritten[partition]
        for record in records:
            epoch = record.headers[0][1]
            if epoch < newest:
                overwritten.add(record.key)
                continue
            newest = epoch
            if overwritten:
                overwritten.discard(record.key)
            if record.key == CLAIM:
                self.whole[partition] = dict(record.headers).get("topic", b"")
            else:
                current.append((record.key, record.value))
        self._epochs[partition] = newest
        return current

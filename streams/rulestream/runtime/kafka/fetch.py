"""The event that an agent takes: one fetch from Kafka, in slices."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from itertools import zip_longest

from aiokafka import ConsumerRecord, TopicPartition

from rulestream.runtime.kafka.reader import Fetched
from rulestream.runtime.kafka.sender import Sender

SLICE_BYTES = 8000
SLICE_RECORDS = 600
TURN_SECONDS = 0.004  # an agent lets the others run this often
ROUNDS_YIELDED = 8  # of the event loop; a request to Kafka or the API takes about this many


class Fetch:
    """Iterate over it inside `with`, which passes the outcome to `done`.

    Faust would log an agent's error and go on to the next event, so no error may reach it. Cancelling
    `done` drops the slices that are left.
    """

    def __init__(self, fetched: Fetched, sender: Sender, slice_bytes: int) -> None:
        self._slice_bytes = slice_bytes
        self._fetched = fetched
        self._sender = sender
        self.busy_seconds = 0.0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        failed = isinstance(error, Exception)
        if not self.done.done():
            if isinstance(error, Exception):
                self.done.set_exception(error)
            else:
                self.done.set_result(None)
        return failed

    async def __aiter__(self) -> AsyncIterator[Fetched]:
        turn_ends = time.monotonic() + TURN_SECONDS
        for piece in slices(self._fetched, self._slice_bytes):
            if time.monotonic() > turn_ends:
                for _ in range(ROUNDS_YIELDED):
                    await asyncio.sleep(0)
                turn_ends = time.monotonic() + TURN_SECONDS
            await self._sender.room()  # for each slice, as a short request can have a very long answer
            if self.done.cancelled():
                return
            began = time.perf_counter()
            yield piece
            self.busy_seconds += time.perf_counter() - began


def slices(fetched: Fetched, most_bytes: int) -> Iterator[Fetched]:
    """Cut a fetch into pieces of a few milliseconds' work, taking from each partition in turn."""
    for turn in zip_longest(*(_cut(tp, records, most_bytes) for tp, records in fetched.items())):
        piece: Fetched = {}
        size = 0
        for tp, records, more in filter(None, turn):
            if piece and size + more > most_bytes:
                yield piece
                piece, size = {}, 0
            piece[tp] = records
            size += more
        yield piece


def _cut(
    tp: TopicPartition, records: list[ConsumerRecord], most_bytes: int
) -> Iterator[tuple[TopicPartition, list[ConsumerRecord], int]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += record.serialized_value_size + 16
        if size >= most_bytes or end - start == SLICE_RECORDS or end == len(records):
            yield tp, records[start:end], size
            start = end
            size = 0

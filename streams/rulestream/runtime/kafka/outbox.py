"""Delivers records in order, in batches, without making their sender wait."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from aiokafka import AIOKafkaProducer, TopicPartition

from rulestream.runtime.kafka.private_aiokafka import retry_for_ever
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import BATCH_BYTES

Headers: TypeAlias = Sequence[tuple[str, bytes]]
Records: TypeAlias = Iterable[tuple[bytes | None, bytes | None]]

FULL_BYTES = 32 << 20


def new_producer(kafka: KafkaSettings, **options: Any) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(
        **kafka.connection(),
        enable_idempotence=True,
        compression_type="snappy",  # aiokafka runs lz4 at a level that costs 25 times as much
        max_batch_size=BATCH_BYTES * 19 // 20,  # data that will not compress grows a little
        retry_backoff_ms=25,
        **options,
    )
    retry_for_ever(producer)
    return producer


@dataclass(slots=True)
class Batch:
    builder: Any
    arrivals: list[float] = field(default_factory=list)
    delivered: bool = False


class Outbox:
    """What is added while one request is under way leaves in the next, so an idle worker sends at once.

    A partition's next batch is sent only after the last is acknowledged, and a failure ends `run`:
    no record can overtake one that was lost.
    """

    def __init__(self, producer: AIOKafkaProducer, on_delivery: Callable[[list[float]], None]) -> None:
        self._producer, self._on_delivery = producer, on_delivery
        self._waiting: dict[TopicPartition, deque[Batch]] = {}
        self._newest: dict[TopicPartition, Batch] = {}
        self._bytes = 0
        self._added, self._progress = asyncio.Event(), asyncio.Event()

    def add(
        self, tp: TopicPartition, records: Records, headers: Headers = (), arrivals: Sequence[float] = ()
    ) -> None:
        """Queue some records. `arrivals` goes to `on_delivery` once they are acknowledged."""
        batch = self._newest[tp] if tp in self._waiting else self._open(tp)
        headers, now = list(headers), int(time.time() * 1000)
        self._bytes -= batch.builder.size()
        for key, value in records:
            while batch.builder.append(timestamp=now, key=key, value=value, headers=headers) is None:
                self._bytes += batch.builder.size()
                batch = self._open(tp)
                self._bytes -= batch.builder.size()
        self._bytes += batch.builder.size()
        batch.arrivals += arrivals
        self._added.set()

    def _open(self, tp: TopicPartition) -> Batch:
        batch = self._newest[tp] = Batch(self._producer.create_batch())
        self._waiting.setdefault(tp, deque()).append(batch)
        self._bytes += batch.builder.size()
        return batch

    async def room(self) -> None:
        while self._bytes > FULL_BYTES:
            await self._progress.wait()

    async def flush(self) -> None:
        """Wait until all that has been added by now is acknowledged."""
        for batch in list(self._newest.values()):
            while not batch.delivered:
                await self._progress.wait()

    async def run(self, rest: float = 0) -> None:
        """With some seconds of `rest` after each request, records that can wait share fewer of them."""
        while True:
            await self._added.wait()
            self._added.clear()
            while self._waiting:
                await self._send_oldest()
                if rest and self._bytes < BATCH_BYTES:
                    await asyncio.sleep(rest)

    async def _send_oldest(self) -> None:
        batches = {tp: queue.popleft() for tp, queue in self._waiting.items()}
        self._waiting = {tp: queue for tp, queue in self._waiting.items() if queue}
        size = sum(batch.builder.size() for batch in batches.values())
        send = self._producer.send_batch
        acks = [await send(batch.builder, tp.topic, partition=tp.partition) for tp, batch in batches.items()]
        for ack, batch in zip(acks, batches.values(), strict=True):
            await ack
            self._on_delivery(batch.arrivals)
            batch.delivered, batch.builder = True, None
        self._bytes -= size
        self._progress.set()
        self._progress.clear()

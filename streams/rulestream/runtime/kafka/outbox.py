"""Delivers records in order and in batches. Workers, the client and `send` all write through it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import DefaultPartitioner

from rulestream.runtime.kafka.private_aiokafka import retry_for_ever, wrap_sequence_numbers
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import BATCH_BYTES
from rulestream.runtime.kafka.waiting import Wait, names_of

Headers: TypeAlias = Sequence[tuple[str, bytes]]
Records: TypeAlias = Iterable[tuple[bytes | None, bytes | None]]

FULL_BYTES = 32 << 20


def new_producer(kafka: KafkaSettings, **options: Any) -> AIOKafkaProducer:
    defaults = {
        "enable_idempotence": True,
        "compression_type": None if kafka.compression == "none" else kafka.compression,
        "max_batch_size": BATCH_BYTES * 19 // 20,  # data that will not compress grows a little
        "retry_backoff_ms": 25,
    }
    producer = AIOKafkaProducer(**kafka.connection() | defaults | options)
    retry_for_ever(producer)
    wrap_sequence_numbers(producer)
    return producer


@lru_cache(20_000)
def partition_of_key(topic: str, partitions: int, key: bytes | None) -> TopicPartition:
    """Place a key as Kafka's Java producer does."""
    every = range(partitions)
    return TopicPartition(topic, DefaultPartitioner()(key or b"", every, every))


@dataclass(slots=True)
class _RecordBatch:
    builder: Any
    arrivals: list[float] = field(default_factory=list)
    delivered: bool = False


class Outbox:
    """Add records, and either await `deliver` or keep `run` going in a task.

    A partition's next batch is sent only after the last is acknowledged, and a failure ends the delivery:
    no record can overtake one that was lost.
    """

    def __init__(
        self, producer: AIOKafkaProducer, on_delivery: Callable[[list[float]], None] = lambda _: None
    ) -> None:
        self._producer = producer
        self._on_delivery = on_delivery
        self._waiting: dict[TopicPartition, deque[_RecordBatch]] = {}
        self._newest: dict[TopicPartition, _RecordBatch] = {}
        self._bytes = 0
        self._added = asyncio.Event()
        self._progress = asyncio.Event()
        self.ends: dict[TopicPartition, int] = {}  # the offset after each partition's last delivered record

    @property
    def full(self) -> bool:
        return self._bytes > FULL_BYTES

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

    def _open(self, tp: TopicPartition) -> _RecordBatch:
        batch = self._newest[tp] = _RecordBatch(self._producer.create_batch())
        self._waiting.setdefault(tp, deque()).append(batch)
        self._bytes += batch.builder.size()
        return batch

    async def room(self) -> None:
        while self.full:
            await self._progress.wait()

    async def flush(self) -> None:
        """Wait until all that has been added by now is acknowledged."""
        for batch in list(self._newest.values()):
            while not batch.delivered:
                await self._progress.wait()

    async def deliver(self) -> None:
        """Send all that has been added, and wait for Kafka to acknowledge it."""
        while self._waiting:
            await self._send_oldest()

    async def run(self, rest: float = 0) -> None:
        """Send for ever: at once if idle, and otherwise in the next request.

        With some seconds of `rest` after each request, records that can wait share fewer of them.
        """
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
        with Wait(f"Kafka to acknowledge records on {names_of(batches)}"):
            for ack, (tp, batch) in zip(acks, batches.items(), strict=True):
                self.ends[tp] = (await ack).offset + batch.builder.record_count()
                self._on_delivery(batch.arrivals)
                batch.delivered = True
                batch.builder = None
        self._bytes -= size
        self._progress.set()
        self._progress.clear()

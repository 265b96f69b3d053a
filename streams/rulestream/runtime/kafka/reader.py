"""Reads given partitions from given offsets, a whole fetch at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self, TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from rulestream.runtime.kafka.private_aiokafka import hold_fetches
from rulestream.runtime.kafka.settings import KafkaSettings

Fetched: TypeAlias = dict[TopicPartition, list[ConsumerRecord]]

WAIT_MS, GATHER_BYTES = 250, 64 << 10


class Reader:
    """Sees only committed records. Offsets have gaps, so progress is told by position, never by records."""

    def __init__(
        self, kafka: KafkaSettings, starts: Mapping[TopicPartition, int | None], fetch_bytes: int = 1 << 20
    ) -> None:
        """A start of None, or one that has expired, is the oldest record kept."""
        self._starts = starts
        self._handling = asyncio.Lock()
        self._consumer = AIOKafkaConsumer(
            **kafka.connection(),
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=fetch_bytes,
            fetch_max_bytes=8 * fetch_bytes,
            fetch_max_wait_ms=WAIT_MS,
        )

    async def __aenter__(self) -> Self:
        try:
            await self._consumer.start()
        except BaseException:
            await self._consumer.stop()
            raise
        self._consumer.assign(list(self._starts))
        for tp, offset in self._starts.items():
            if offset is not None:
                self._consumer.seek(tp, offset)
        return self

    async def __aexit__(self, *_: Any) -> None:
        await self._consumer.stop()

    async def fetch(self, timeout_ms: int = 1000) -> Fetched:
        fetched: Fetched = await self._consumer.getmany(timeout_ms=timeout_ms)
        return fetched

    async def follow(self, handle: Callable[[Fetched], Awaitable[None]], gather_ms: int = 0) -> None:
        """Handle each fetch in turn, for ever. At most one more is fetched ahead.

        While records come closer together than `gather_ms`, the broker gathers them for that long. A
        request costs far more than a record, and a loop that is full of requests is slow at every step.
        """
        busy, last = False, 0.0
        while True:
            fetched, now = await self.fetch(4 * gather_ms if busy else 1000), time.monotonic()
            busy, last = sum(map(len, fetched.values())) * gather_ms > 2000 * (now - last), now
            hold_fetches(self._consumer, *((GATHER_BYTES, gather_ms) if busy else (1, WAIT_MS)))
            if fetched:
                async with self._handling:
                    await handle(fetched)

    async def positions(self) -> dict[TopicPartition, int]:
        return {tp: await self._consumer.position(tp) for tp in self._starts}

    async def has_reached(self, ends: Mapping[TopicPartition, int]) -> bool:
        positions = await self.positions()
        return all(positions[tp] >= end for tp, end in ends.items())

    async def handled(self, ends: Mapping[TopicPartition, int]) -> None:
        """Wait until `follow` has handled everything before these offsets."""
        while not await self.has_reached(ends):
            await asyncio.sleep(0.01)
        async with self._handling:
            pass


class Offsets:
    """Asks where partitions begin and end. It has its own connection, as a waiting fetch blocks one."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._consumer = AIOKafkaConsumer(**kafka.connection(), isolation_level="read_committed")

    async def __aenter__(self) -> Self:
        await self._consumer.start()
        return self

    async def __aexit__(self, *_: Any) -> None:
        await self._consumer.stop()

    async def beginnings(self, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        return dict(await self._consumer.beginning_offsets(tps))

    async def ends(self, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        return dict(await self._consumer.end_offsets(tps))


async def read_to_end(kafka: KafkaSettings, tps: list[TopicPartition]) -> AsyncIterator[ConsumerRecord]:
    """Yield the records that these partitions hold now, each partition's in order."""
    async with Offsets(kafka) as offsets, Reader(kafka, dict.fromkeys(tps)) as reader:
        ends = await offsets.ends(tps)
        while not await reader.has_reached(ends):
            for tp, records in (await reader.fetch(timeout_ms=20)).items():
                for record in records:
                    if record.offset < ends[tp]:
                        yield record

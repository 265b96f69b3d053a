"""Reads given partitions from given offsets, a whole fetch at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self, TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from rulestream.runtime.kafka.pacing import Gathering
from rulestream.runtime.kafka.private_aiokafka import fetch_partitions_together, hold_fetches
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.waiting import Wait, names_of

Fetched: TypeAlias = dict[TopicPartition, list[ConsumerRecord]]

WAIT_MS = 1000  # the broker holds a fetch this long if there is nothing to read
GATHER_BYTES = 64 << 10


class Reader:
    """Sees only committed records. Offsets have gaps, so progress is told by position, never by records."""

    def __init__(
        self,
        kafka: KafkaSettings,
        starts: Mapping[TopicPartition, int | None],
        fetch_bytes: int = 1 << 20,
        strict: bool = False,
    ) -> None:
        """A start of None is the oldest record kept.

        So is a position that the partition no longer has, unless the reader is `strict`: then a fetch
        raises OffsetOutOfRangeError.
        """
        self._starts = starts
        self._handling = asyncio.Lock()
        self._consumer = AIOKafkaConsumer(
            **kafka.connection(),
            isolation_level="read_committed",
            auto_offset_reset="none" if strict else "earliest",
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
        fetch_partitions_together(self._consumer)
        self._consumer.assign(list(self._starts))
        for tp, offset in self._starts.items():
            if offset is not None:
                self.seek(tp, offset)
        return self

    async def __aexit__(self, *_: Any) -> None:
        await self._consumer.stop()

    def seek(self, tp: TopicPartition, offset: int) -> None:
        self._consumer.seek(tp, offset)

    async def fetch(self, timeout_ms: int) -> Fetched:
        fetched: Fetched = await self._consumer.getmany(timeout_ms=timeout_ms)
        return fetched

    async def follow(self, handle: Callable[[Fetched], Awaitable[None]], gather: bool = False) -> None:
        """Handle each fetch in turn, for ever. At most one more is fetched ahead.

        With `gather`, the broker holds each fetch for some milliseconds while records come fast.
        """
        gathering = Gathering(time.monotonic())
        hold_ms = 0
        while True:
            fetched = await self.fetch(4 * hold_ms or 60_000)
            if gather:
                hold_ms = gathering.after(sum(map(len, fetched.values())), time.monotonic())
                hold_fetches(self._consumer, *((GATHER_BYTES, hold_ms) if hold_ms else (1, WAIT_MS)))
            if fetched:
                async with self._handling:
                    await handle(fetched)

    async def positions(self) -> dict[TopicPartition, int]:
        return {tp: await self._consumer.position(tp) for tp in self._starts}

    async def has_reached(self, ends: Mapping[TopicPartition, int]) -> bool:
        positions = await self.positions()
        return all(positions[tp] >= end for tp, end in ends.items())

    async def up_to(self, ends: Mapping[TopicPartition, int]) -> AsyncIterator[Fetched]:
        """Yield fetches until these offsets are reached. The last may go beyond them."""
        while True:
            with Wait(f"records from {names_of(ends)}"):
                fetched: Fetched = {}
                while not fetched:
                    if await self.has_reached(ends):
                        return
                    fetched = await self.fetch(timeout_ms=20)
            yield fetched

    async def handled(self, ends: Mapping[TopicPartition, int]) -> None:
        """Wait until `follow` has handled everything before these offsets."""
        while not await self.has_reached(ends):
            await asyncio.sleep(0.01)
        async with self._handling:
            pass


class Offsets:
    """Asks where partitions begin and end. It has its own connection, as a waiting fetch blocks one."""

    def __init__(self, kafka: KafkaSettings, isolation_level: str = "read_committed") -> None:
        """With "read_committed", a partition ends where its first open transaction begins."""
        self._consumer = AIOKafkaConsumer(**kafka.connection(), isolation_level=isolation_level)

    async def __aenter__(self) -> Self:
        await self._consumer.start()
        return self

    async def __aexit__(self, *_: Any) -> None:
        await self._consumer.stop()

    async def beginnings(self, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        with Wait(f"the offsets of {names_of(tps)}"):
            return dict(await self._consumer.beginning_offsets(tps))

    async def ends(self, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        with Wait(f"the offsets of {names_of(tps)}"):
            return dict(await self._consumer.end_offsets(tps))


async def read_to_end(kafka: KafkaSettings, tps: list[TopicPartition]) -> AsyncIterator[ConsumerRecord]:
    """Yield the records that these partitions hold now, each partition's in order."""
    async with Offsets(kafka) as offsets, Reader(kafka, dict.fromkeys(tps)) as reader:
        ends = await offsets.ends(tps)
        async for fetched in reader.up_to(ends):
            for tp, records in fetched.items():
                for record in records:
                    if record.offset < ends[tp]:
                        yield record

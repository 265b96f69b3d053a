"""Reading the recommendations topic, from sync or async code."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from rulestream.answers import Answer
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import admin_client, partition_counts

_decode = msgspec.json.Decoder(Answer).decode


class Answers:
    """Every answer published from the moment this is opened. It joins no group and commits nothing."""

    def __init__(self, kafka: KafkaSettings, connection: dict[str, Any], from_start: bool) -> None:
        self._kafka = kafka
        self._connection = connection
        self._from_start = from_start
        self._fetched: deque[bytes] = deque()

    async def __aenter__(self) -> Self:
        name = "recommendations"
        topic = self._kafka.topic(name)
        async with admin_client(self._kafka) as admin:
            if not (count := (await partition_counts(admin, self._kafka, (name,))).get(name)):
                raise ClusterError(f"there is no topic {topic}: start a worker, or check the topic prefix")
            self._consumer = consumer = AIOKafkaConsumer(
                **self._connection, auto_offset_reset="earliest", enable_auto_commit=False
            )
            try:
                await consumer.start()
                consumer.assign(partitions := [TopicPartition(topic, number) for number in range(count)])
                if not self._from_start:
                    for partition, end in (await consumer.end_offsets(partitions)).items():
                        consumer.seek(partition, end)
            except BaseException:
                await consumer.stop()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._consumer.stop()

    async def apoll(self, timeout: float) -> Answer | None:
        """Return the next answer, or None if none comes in `timeout` seconds."""
        if not self._fetched:
            fetched = await self._consumer.getmany(timeout_ms=timeout * 1000)
            self._fetched.extend(record.value for records in fetched.values() for record in records)
        return _decode(self._fetched.popleft()) if self._fetched else None

    async def __aiter__(self) -> AsyncIterator[Answer]:
        while True:
            if answer := await self.apoll(60):
                yield answer

    def __enter__(self) -> Self:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            return self._runner.run(self.__aenter__())
        except BaseException:
            self._runner.close()
            raise

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self.__aexit__())

    def poll(self, timeout: float) -> Answer | None:
        """Return the next answer, or None if none comes in `timeout` seconds."""
        return _decode(self._fetched.popleft()) if self._fetched else self._runner.run(self.apoll(timeout))

    def __iter__(self) -> Iterator[Answer]:
        while True:
            if answer := self.poll(60):
                yield answer

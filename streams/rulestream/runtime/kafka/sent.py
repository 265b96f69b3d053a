"""The topic in which `send` keeps notes on what it has sent. Only `send` can read a note."""

from collections.abc import AsyncIterator
from dataclasses import replace

from aiokafka import AIOKafkaProducer, TopicPartition

from rulestream.runtime.kafka.private_aiokafka import describe_topics
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics

TOPIC = "sent"
KEEP_DAYS = 3650  # the counts outlast the events, so the notes must too


class SentNotes:
    """Notes hold for one very input topic, so that one that was deleted and made again gets everything."""

    def __init__(self, kafka: KafkaSettings, producer: AIOKafkaProducer) -> None:
        self._kafka = kafka
        self._producer = producer
        self._tp = TopicPartition(kafka.topic(TOPIC), 0)
        self._exists = False

    async def _key(self) -> bytes:
        if not self._exists:
            await ensure_topics(replace(self._kafka, partitions=1, retention_days=KEEP_DAYS), (TOPIC,))
            self._exists = True
        events = self._kafka.topic("events")
        found = await describe_topics(self._producer, [events])
        return found[events].id.encode() if events in found else b""

    async def read(self) -> AsyncIterator[bytes]:
        key = await self._key()
        async for record in read_to_end(self._kafka, [self._tp]):
            if record.key == key:
                yield record.value

    async def append(self, note: bytes) -> None:
        await self._producer.send_and_wait(self._tp.topic, note, await self._key(), partition=0)

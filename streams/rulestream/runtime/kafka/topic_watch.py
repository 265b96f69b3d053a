"""Notices that a topic was deleted, made again or given more partitions under a running worker."""

import asyncio
import time
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer, errors

from rulestream.runtime.kafka.private_aiokafka import TopicState, describe_topics
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import INPUTS, TOPICS, ensure_topics
from rulestream.runtime.kafka.waiting import Wait

CHECK_SECONDS = 2.0
GRACE_SECONDS = 15.0  # whoever deleted an input topic may be about to create it with settings of their own


class TopicChangedError(Exception):
    """The worker must start again from what the topics are now."""


class TopicWatch:
    def __init__(self, kafka: KafkaSettings, producer: AIOKafkaProducer, inputs: Iterable[str]) -> None:
        self._kafka = kafka
        self._producer = producer
        self._ours = {kafka.topic(name): name for name in TOPICS}
        self._inputs = set(inputs)
        self._topics = sorted({*self._ours, *self._inputs})
        self._missing: dict[str, tuple[float, Wait]] = {}  # since when
        self.known: dict[str, TopicState] = {}  # as of the last `refresh`; only an input can be absent

    async def refresh(self) -> bool:
        """Take the topics as they are now, check the new ones, and say whether any has changed."""
        found = await self._find_all()
        while set(self._topics) - self._inputs - set(found):  # a broker does not know a new topic yet
            await asyncio.sleep(0.05)
            found = await self._find_all()
        changed = bool(self.known) and found != self.known
        if changed:
            new = [self._ours[t] for t in found if t in self._ours and found[t] != self.known.get(t)]
            await self._ensure(new)
        self.known = found
        return changed

    async def keep_checking(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            self._compare(self._topics, await self._find_all())

    async def check(self, topic: str) -> None:
        self._compare([topic], await self._describe([topic]))

    def _compare(self, topics: list[str], found: dict[str, TopicState]) -> None:
        for topic in topics:
            before, now = self.known.get(topic), found.get(topic)
            if now == before:
                continue
            if now is None:
                raise TopicChangedError(f"{topic} was deleted")
            if before is None or before.id != now.id:
                raise TopicChangedError(f"{topic} was deleted and made again")
            raise TopicChangedError(f"{topic} now has {now.partitions} partitions")

    async def _find_all(self) -> dict[str, TopicState]:
        """Describe the topics, after creating those of ours that are missing."""
        found = await self._describe(self._topics)
        for topic in self._topics:
            if topic in found and topic in self._missing:
                self._missing.pop(topic)[1].end()
            elif topic not in found and topic not in self._missing:
                self._missing[topic] = time.monotonic(), Wait(f"the topic {topic} to be created")
        due = [
            name
            for topic, (since, _) in self._missing.items()
            if (name := self._ours.get(topic))
            and (name not in INPUTS or time.monotonic() - since > GRACE_SECONDS)
        ]
        await self._ensure(due)
        return await self._describe(self._topics) if due else found

    async def _ensure(self, names: list[str]) -> None:
        if names:
            await ensure_topics(self._kafka, tuple(names))

    async def _describe(self, topics: list[str]) -> dict[str, TopicState]:
        with Wait(f"Kafka at {self._kafka.broker} to answer"):
            while True:
                try:
                    return await describe_topics(self._producer, topics)
                except errors.KafkaError as error:
                    if not error.retriable:
                        raise
                await asyncio.sleep(0.5)

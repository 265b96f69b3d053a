"""Keeps this worker's model up with the model topic, and knows when it is whole."""

import asyncio

from aiokafka import TopicPartition

from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.waiting import Wait


class ModelCopy:
    def __init__(self, kafka: KafkaSettings, feed: ModelFeed, offsets: Offsets) -> None:
        self._topic = kafka.topic("model")
        self._tps = [TopicPartition(self._topic, partition) for partition in range(kafka.partitions)]
        self._offsets = offsets
        self._topic_id: str | None = None
        self.feed = feed
        self.reader = Reader(kafka, dict.fromkeys(self._tps))
        self.loaded = False  # from when it first catches up, through every rebalance

    async def follow(self) -> None:
        await self.reader.follow(self.feed.handle)

    async def catch_up(self, topic_id: str) -> None:
        """Wait until every partition's owner has published it whole, and this copy has read all that."""
        if self._topic_id not in (None, topic_id):
            self.feed.whole.clear()
            for tp in self._tps:
                self.reader.seek(tp, 0)
        self._topic_id = topic_id
        with Wait(f"the model, from {self._topic}"):
            while not all(self.feed.is_whole(tp.partition, topic_id) for tp in self._tps):
                await asyncio.sleep(0.01)
            await self.reader.handled(await self._offsets.ends(self._tps))
        self.loaded = True

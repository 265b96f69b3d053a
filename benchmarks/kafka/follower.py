"""A worker's copy of the model and nothing else: it follows the model topic until it is killed."""

import sys

import uvloop

from rulestream.model.model import Model
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.reader import Reader
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Settings
from tests.chaos.checks import partitions


async def follow(broker, prefix):
    kafka = KafkaSettings(broker=broker, topic_prefix=prefix)
    async with Reader(kafka, dict.fromkeys(partitions(kafka, "model"))) as reader:
        await reader.follow(ModelFeed(Model(Settings()).apply).handle)


if __name__ == "__main__":
    uvloop.run(follow(*sys.argv[1:3]))

"""The parts of a worker that last from one assignment to the next."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from aiokafka import AIOKafkaProducer

from rulestream.runtime.kafka.agents import declare_agents
from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.inputs import InputTopic, input_topics
from rulestream.runtime.kafka.model_copy import ModelCopy
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.ownership import Ownership
from rulestream.runtime.kafka.private_aiokafka import abandon, describe_topics
from rulestream.runtime.kafka.reader import Offsets
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.topic_watch import TopicWatch
from rulestream.runtime.kafka.waiting import Wait
from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine


@dataclass
class Services:
    kafka: KafkaSettings
    settings: WorkerSettings
    app: App
    engine: Engine
    metrics: Metrics
    sender: Sender
    publisher: AIOKafkaProducer  # for events that come over HTTP
    offsets: Offsets
    high_water: Offsets  # its ends include open transactions
    topics: TopicWatch
    model: ModelCopy
    owned: Ownership
    inputs: dict[str, InputTopic]


async def start_services(
    kafka: KafkaSettings,
    settings: WorkerSettings,
    engine: Engine,
    metrics: Metrics,
    inherited: dict[str, str],
    stack: AsyncExitStack,
) -> Services:
    """Connect to Kafka, but do not join the group yet. Closing `stack` disconnects.

    `inherited` has the input topics of the deployment whose backup was restored here, with their short names.
    """
    inputs = input_topics(kafka, settings, engine.settings.field)
    with Wait(f"connections to Kafka at {kafka.broker}"):
        urgent, bulk, publisher = producers = [new_producer(kafka) for _ in range(3)]
        for producer in producers:
            stack.push_async_callback(abandon, producer)
            await producer.start()
        offsets = await stack.enter_async_context(Offsets(kafka))
        high_water = await stack.enter_async_context(Offsets(kafka, "read_uncommitted"))
        model = ModelCopy(kafka, ModelFeed(metrics.timed("model", engine.model.apply)), offsets)
        await stack.enter_async_context(model.reader)
    app = App(kafka, settings)
    sender = Sender(kafka, metrics, urgent, bulk)
    owned = Ownership(kafka, app, engine, sender, offsets)
    for topic in await describe_topics(publisher, list(inherited)) if inherited else ():
        inputs[topic] = replace(inputs[kafka.topic(inherited[topic])], routed={})
    topics = TopicWatch(kafka, publisher, inputs)
    declare_agents(app, engine, sender, inputs, owned.shards)
    stack.callback(owned.close_tables)
    stack.push_async_callback(owned.close_writers)
    return Services(
        kafka,
        settings,
        app,
        engine,
        metrics,
        sender,
        publisher,
        offsets,
        high_water,
        topics,
        model,
        owned,
        inputs,
    )

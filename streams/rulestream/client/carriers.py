"""The two ways by which buffered events leave: through Kafka, or through the HTTP API."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TypeAlias

import msgspec
from aiokafka import errors

from rulestream.client.http import Server
from rulestream.runtime.kafka.outbox import Outbox, new_producer, partition_of_key
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.settings import KafkaSettings

Message: TypeAlias = tuple[bytes | None, bytes]  # a key and an event's JSON
# It returns the places of the messages that were refused for good, each with the reason.
Deliver: TypeAlias = Callable[[list[Message]], Awaitable[dict[int, str]]]
Carrier: TypeAlias = Callable[[], AbstractAsyncContextManager[Deliver]]

CONNECT_SECONDS = 10.0


class TooLargeError(Exception):
    """The messages must be sent in smaller rounds. The text names the limit."""


@asynccontextmanager
async def by_kafka(kafka: KafkaSettings) -> AsyncIterator[Deliver]:
    topic = kafka.topic("events")
    # aiokafka logs every retry, and at its own pace it would flood the site's log in an outage.
    producer = new_producer(kafka, retry_backoff_ms=1000, compression_type=None)

    async def deliver(messages: list[Message]) -> dict[int, str]:
        partitions = len(await producer.partitions_for(topic))
        outbox = Outbox(producer)
        for key, value in messages:
            outbox.add(partition_of_key(topic, partitions, key), [(key, value)])
        try:
            await outbox.deliver()
        except errors.MessageSizeTooLargeError:
            raise TooLargeError("the topic's max.message.bytes") from None
        return {}

    try:
        await asyncio.wait_for(producer.start(), CONNECT_SECONDS)
        yield deliver
    finally:
        await abandon(producer)


@asynccontextmanager
async def by_http(server: Server) -> AsyncIterator[Deliver]:
    async def deliver(messages: list[Message]) -> dict[int, str]:
        body = b"[%b]" % b",".join(value for _, value in messages)
        async with session.post(f"{server.url}/v1/events", data=body, allow_redirects=False) as response:
            if response.status == 413:
                raise TooLargeError("the server's --max-body-kb")
            told = await response.read()
        if response.status not in (202, 207, 400):
            raise ConnectionError(f"{response.status} {told[:200]!r}")
        reply = msgspec.json.decode(told)
        if response.status == 400 and "refused" not in reply:
            raise ConnectionError(reply["message"])
        return {one["index"]: one["cause"] for one in reply.get("refused", ())}

    async with server.session() as session:
        yield deliver

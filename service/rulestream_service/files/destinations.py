"""The two ways in which `send` reaches a deployment: through Kafka, and over HTTP."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from rulestream.runtime.kafka.outbox import Outbox, new_producer, partition_of_key
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.sent import SentNotes
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.stages.stage import origin_headers
from rulestream_service.remote import RemoteError, RemoteSettings, calling

ACK_SECONDS = 45  # an idempotent producer would retry for ever
AGAIN = "Run the same command again: nothing counts twice"


class Message(NamedTuple):
    key: bytes | None
    value: bytes
    origin: bytes | None  # the value of its ORIGIN_HEADER


class Destination(Protocol):
    def notes(self) -> AsyncIterator[bytes]: ...

    async def deliver(self, note: bytes | None, messages: Sequence[Message]) -> None:
        """Store the note, and only then the events, in order. Return once all are acknowledged."""


class ThroughKafka:
    def __init__(self, kafka: KafkaSettings, partitions: int, producer: AIOKafkaProducer) -> None:
        self._topic = kafka.topic("events")
        self._partitions = partitions
        self._outbox = Outbox(producer)
        self._notes = SentNotes(kafka, producer)

    def notes(self) -> AsyncIterator[bytes]:
        return self._notes.read()

    async def deliver(self, note: bytes | None, messages: Sequence[Message]) -> None:
        for key, value, origin in messages:
            tp = partition_of_key(self._topic, self._partitions, key)
            self._outbox.add(tp, [(key, value)], origin_headers(origin))
        async with asyncio.timeout(ACK_SECONDS):
            if note:
                await self._notes.append(note)
            await self._outbox.deliver()


@asynccontextmanager
async def through_kafka(kafka: KafkaSettings, partitions: int) -> AsyncIterator[Destination]:
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry
    producer = new_producer(kafka)
    try:
        await producer.start()
        yield ThroughKafka(kafka, partitions, producer)
    except (KafkaError, TimeoutError) as error:
        cause = str(error) or f"no reply for {ACK_SECONDS} s"
        raise ClusterError(f"Kafka at {kafka.broker} failed: {cause}. {AGAIN}") from None
    finally:
        await abandon(producer)


class OverHttp:
    def __init__(self, remote: RemoteSettings) -> None:
        self._remote = remote

    async def notes(self) -> AsyncIterator[bytes]:
        async with calling(self._remote, "/v1/sent") as stream:
            while size := int.from_bytes(await stream.readexactly(4)):
                yield await stream.readexactly(size)

    async def deliver(self, note: bytes | None, messages: Sequence[Message]) -> None:
        events = [
            (key and key.decode(), msgspec.Raw(value), origin and origin.decode())
            for key, value, origin in messages
        ]
        try:
            await self._post(msgspec.json.encode({"note": note, "events": events}))
        except RemoteError as error:
            if error.status != 413 or len(messages) + bool(note) < 2:
                raise RemoteError(f"{error.message}. {AGAIN}") from None
            half = 0 if note else len(messages) // 2
            await self.deliver(note, messages[:half])
            await self.deliver(None, messages[half:])

    async def _post(self, body: bytes) -> None:
        """A round may be posted twice, as its origins tell the repeats."""
        deadline = time.monotonic() + ACK_SECONDS
        while True:
            try:
                async with calling(self._remote, "/v1/sent", body):
                    return
            except RemoteError as error:
                if error.status not in (429, 503) or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(1)

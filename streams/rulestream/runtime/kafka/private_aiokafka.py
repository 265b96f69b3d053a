"""Every use of aiokafka's private parts. Its version is pinned for their sake."""

import math
from io import BytesIO
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.protocol import types as wire
from aiokafka.protocol.api import Request, RequestStruct, Response


def retry_for_ever(producer: AIOKafkaProducer) -> None:
    """Even an idempotent producer gives up on a batch whose partition is long without a leader."""
    producer._message_accumulator._batch_ttl = math.inf


def hold_fetches(consumer: AIOKafkaConsumer, until_bytes: int, at_most_ms: int) -> None:
    """Change how long the broker holds the coming fetches."""
    consumer._fetcher._fetch_min_bytes, consumer._fetcher._fetch_max_wait_ms = until_bytes, at_most_ms


async def abandon(producer: AIOKafkaProducer) -> None:
    """Close a producer at once. Its `stop` would wait for a broker that may be gone."""
    producer._closed = True
    if task := producer._sender.sender_task:
        task.cancel()
    await producer.client.close()


async def still_in(member: AIOKafkaConsumer, generation: int) -> bool:
    """Ask the group's coordinator whether this generation is still the newest."""
    coordinator = member._coordinator
    return coordinator.generation == generation and bool(await coordinator._do_heartbeat())


async def poll(member: AIOKafkaConsumer) -> None:
    """Show that a member that never fetches is alive, and raise any error its coordinator is parked on."""
    with member._subscription.fetch_context():
        member._coordinator.check_errors()


class _Uuid(wire.AbstractType[bytes]):  # type: ignore[misc]
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(16)


_TEXT, _INTS, _TAGS = wire.CompactString("utf-8"), wire.CompactArray(wire.Int32), wire.TaggedFields


def _schema(**fields: Any) -> Any:
    return wire.Schema(*fields.items(), ("tags", _TAGS))


class _MetadataResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    _PARTITION = _schema(
        error=wire.Int16,
        index=wire.Int32,
        leader=wire.Int32,
        epoch=wire.Int32,
        all=_INTS,
        isr=_INTS,
        off=_INTS,
    )
    _TOPIC = _schema(
        error=wire.Int16,
        name=_TEXT,
        id=_Uuid,
        internal=wire.Boolean,
        partitions=wire.CompactArray(_PARTITION),
        rights=wire.Int32,
    )
    SCHEMA = _schema(
        throttle=wire.Int32,
        brokers=wire.CompactArray(_schema(id=wire.Int32, host=_TEXT, port=wire.Int32, rack=_TEXT)),
        cluster=_TEXT,
        controller=wire.Int32,
        topics=wire.CompactArray(_TOPIC),
        rights=wire.Int32,
    )


class _MetadataStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _MetadataResponse
    SCHEMA = _schema(
        topics=wire.CompactArray(_schema(id=_Uuid, name=_TEXT)),
        create=wire.Boolean,
        cluster_rights=wire.Boolean,
        topic_rights=wire.Boolean,
    )


class _MetadataRequest(Request[_MetadataStruct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self.topics = topics

    def build(self, struct: Any) -> Any:
        return struct([(bytes(16), topic, {}) for topic in self.topics], False, False, False, {})


async def topic_ids(producer: AIOKafkaProducer, topics: list[str]) -> dict[str, str]:
    """A topic that is deleted and made again starts its offsets anew; only its id tells."""
    response = await producer.client.send(producer.client.get_random_node(), _MetadataRequest(topics))
    for error, name, *_ in response.topics:
        if error:
            raise errors.for_code(error)(name)
    return {name: identity.hex() for _error, name, identity, *_ in response.topics}

"""Every use of aiokafka's private parts. Its version is pinned for their sake."""

import math
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import aiokafka.client
import aiokafka.conn
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, OffsetAndMetadata, TopicPartition, errors
from aiokafka.protocol import types as wire
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from xxhash import xxh3_128_hexdigest


def retry_for_ever(producer: AIOKafkaProducer) -> None:
    """Even an idempotent producer gives up on a batch whose partition is long without a leader."""
    producer._message_accumulator._batch_ttl = math.inf


def wrap_sequence_numbers(producer: AIOKafkaProducer) -> None:
    """After 2**31 - 1, a partition's next sequence number is 0. aiokafka's would be negative, and refused."""
    numbers = producer._txn_manager._sequence_numbers

    def increment(tp: TopicPartition, records: int) -> None:
        numbers[tp] = (numbers[tp] + records) % 2**31

    producer._txn_manager.increment_sequence_number = increment


def notice_refused_tokens() -> None:
    """For the whole process. A broker answers a bad token with its reason, which aiokafka takes for a yes."""
    aiokafka.conn.OAuthAuthenticator = _TokenLogin


class _TokenLogin(aiokafka.conn.OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        if self._token_sent and payload:
            self._sasl_oauth_token_provider.refused(payload.decode(errors="replace"))
        return await super().step(payload)


def never_auto_create_topics() -> None:
    """For the whole process. A broker may make any topic that is asked after, with its own defaults."""
    aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


def fetch_partitions_together(consumer: AIOKafkaConsumer) -> None:
    """While records lie untaken, aiokafka would start a long poll on the idle partitions alone."""
    consumer._fetcher._prefetch_backoff = consumer._fetcher._fetcher_timeout = 3600.0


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


async def committed(
    member: AIOKafkaConsumer, tps: list[TopicPartition]
) -> dict[TopicPartition, OffsetAndMetadata]:
    """Return the commits that exist, with the metadata that `member.committed` leaves out."""
    return dict(await member._coordinator.fetch_committed_offsets(tps))


async def refresh_metadata(member: AIOKafkaConsumer) -> None:
    """The group's leader starts a rebalance when it sees that a topic's partitions have changed."""
    await member._client.force_metadata_update()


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


class TopicState(NamedTuple):
    id: str  # a topic that is deleted and made again starts its offsets anew; only this tells
    partitions: int


def stand_in_id(topic: str) -> str:
    """For brokers that give topics no ids. On those, a topic that was made again passes for the old one."""
    return xxh3_128_hexdigest(topic.encode())


async def describe_topics(producer: AIOKafkaProducer, topics: list[str]) -> dict[str, TopicState]:
    """Describe those of the topics that exist."""
    ask = partial(producer.client.send, producer.client.get_random_node())
    try:
        response = await ask(_MetadataRequest(topics))
        described = [(code, name, id, partitions) for code, name, id, _, partitions, *_ in response.topics]
    except NotImplementedError:  # the broker lacks Metadata v10, which came with Kafka 2.8
        response = await ask(MetadataRequest(topics, allow_auto_topic_creation=False))
        described = [(code, name, b"", partitions) for code, name, *_, partitions in response.topics]
    found = {}
    for code, name, id, partitions in described:
        if not code:
            found[name] = TopicState(id.hex() if any(id) else stand_in_id(name), len(partitions))
        elif errors.for_code(code) is not errors.UnknownTopicOrPartitionError:
            raise errors.for_code(code)(name)
    return found

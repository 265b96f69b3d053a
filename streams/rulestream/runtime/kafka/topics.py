"""The topics: what they are, and creating the missing ones."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from rulestream.events import EventType
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topic_checks import DAY_MS, Needs, check_topics
from rulestream.runtime.kafka.waiting import Wait

# Each input topic, with the type of the events on it that state none.
INPUTS: dict[str, EventType | None] = {
    "events": None,
    "clicks": "click",
    "session-closes": "session_close",
    "ratings": "rating",
}
STAGES = ("visit", "count")  # each has a log, named after it, and a changelog
COMPACTED = ("related", "model", "visit-changelog", "count-changelog", "deployment")
CO_PARTITIONED = (*STAGES, *COMPACTED, "recommendations", "rejected")
TOPICS = (*INPUTS, *CO_PARTITIONED)

TOMBSTONE_DAYS = 2  # how long a deletion stays readable; a local copy older than this must be wiped
BATCH_BYTES = 1_000_000  # the largest batch a worker sends; Kafka's default limit is a little higher
CONNECT_SECONDS = 10


@asynccontextmanager
async def admin_client(kafka: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**kafka.connection())
    try:
        try:
            with Wait(f"a connection to Kafka at {kafka.broker}"):
                await asyncio.wait_for(admin.start(), CONNECT_SECONDS)
        except (errors.KafkaError, OSError) as error:
            raise ClusterError(_why_not_connected(kafka, error)) from None
        yield admin
    except errors.KafkaError as error:
        raise ClusterError(f"Kafka at {kafka.broker} failed: {error}") from None
    finally:
        await admin.close()


def _why_not_connected(kafka: KafkaSettings, error: Exception) -> str:
    if kafka.tokens and kafka.tokens.failure:
        return kafka.tokens.failure
    if isinstance(error, errors.BrokerResponseError):
        return f"Kafka at {kafka.broker} refused the login: {error}"
    return f"cannot reach Kafka at {kafka.broker}: check --broker, and the TLS and SASL settings"


async def ensure_topics(kafka: KafkaSettings, names: tuple[str, ...] = TOPICS) -> dict[str, int]:
    """Create those of the named topics that are missing, check all, and return their partition counts."""
    async with admin_client(kafka) as admin:
        with Wait(f"Kafka to create and describe the topics that start with {kafka.topic('')}"):
            replicas = kafka.replication_factor or min(3, len((await admin.describe_cluster())["brokers"]))
            existing = set(await admin.list_topics())
            if missing := [name for name in names if kafka.topic(name) not in existing]:
                await _create(admin, kafka, missing, replicas)
            needs = {kafka.topic(name): _needs(kafka, name, replicas) for name in names}
            partitions = await check_topics(admin, needs)
    return {name: partitions[kafka.topic(name)] for name in names}


def _needs(kafka: KafkaSettings, name: str, replicas: int) -> Needs:
    return Needs(
        partitions=kafka.partitions if name in CO_PARTITIONED else None,
        replicas=replicas,
        cleanup_policy="compact" if name in COMPACTED else "delete" if name in STAGES else None,
        batch_bytes=BATCH_BYTES if name in CO_PARTITIONED else None,
        is_input=name in INPUTS,
    )


async def partition_counts(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: tuple[str, ...]
) -> dict[str, int]:
    """Count the partitions of those named topics that exist."""
    found = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    return {name: count for name in names if (count := found.get(kafka.topic(name)))}


def _configuration(kafka: KafkaSettings, name: str, replicas: int) -> dict[str, str]:
    config: dict[str, object] = {"min.insync.replicas": 2 if replicas > 2 else 1, "segment.ms": DAY_MS}
    if name in COMPACTED:
        config |= {
            "cleanup.policy": "compact",
            "max.compaction.lag.ms": DAY_MS,
            "delete.retention.ms": TOMBSTONE_DAYS * DAY_MS,
            "segment.bytes": 64 << 20,  # the newest segment is never compacted, yet a new worker reads it
        }
    else:
        config |= {"cleanup.policy": "delete", "retention.ms": int(kafka.retention_days * DAY_MS)}
    for key, value in sorted(kafka.topic_config.items(), key=lambda pair: ":" in pair[0]):  # one topic's win
        only, _, key = key.rpartition(":")
        if only in ("", name):
            config[key] = value
    return {key: str(value) for key, value in config.items() if value != ""}


async def _create(admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str], replicas: int) -> None:
    topics = [
        NewTopic(kafka.topic(name), kafka.partitions, replicas, None, _configuration(kafka, name, replicas))
        for name in names
    ]
    for topic, code, message in (await admin.create_topics(topics)).topic_errors:
        if errors.for_code(code) not in (errors.NoError, errors.TopicAlreadyExistsError):
            unfit = errors.for_code(code) in (errors.InvalidConfigurationError, errors.PolicyViolationError)
            hint = ". --topic-config NAME=VALUE changes a setting, and NAME= leaves it out" * unfit
            raise ClusterError(f"cannot create the topic {topic}: {message}" + hint)

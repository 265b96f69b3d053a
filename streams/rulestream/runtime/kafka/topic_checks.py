"""Refuses topics that cannot work, and warns of those that put events or privacy at risk."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from rulestream.runtime.kafka.settings import ClusterError

APPEAR_SECONDS = 60  # for a new topic to become known to every broker
DAY_MS = 86_400_000
CHECKED = (
    "cleanup.policy",
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "max.message.bytes",
    "min.insync.replicas",
)

log = logging.getLogger(__name__)


class Needs(NamedTuple):
    """What is asked of a topic. None means that anything will do."""

    partitions: int | None
    replicas: int
    cleanup_policy: str | None
    batch_bytes: int | None
    is_input: bool


async def check_topics(admin: AIOKafkaAdminClient, needs: Mapping[str, Needs]) -> dict[str, int]:
    """Wait until the topics can be described, check them, and return their partition counts."""
    deadline = time.monotonic() + APPEAR_SECONDS
    while True:
        partitions = {topic["topic"]: topic["partitions"] for topic in await admin.describe_topics()}
        configs = await _configs(admin, needs)
        if not (missing := [topic for topic in needs if not partitions.get(topic) or topic not in configs]):
            break
        if time.monotonic() > deadline:
            raise ClusterError(f"Kafka does not list {', '.join(missing)}: may this user Describe it?")
        await asyncio.sleep(0.05)
    for topic, need in needs.items():
        _refuse_if_unfit(topic, need, len(partitions[topic]), configs[topic])
        for risk in _risks(need, partitions[topic], configs[topic]):
            log.warning("%s %s", topic, risk)
    return {topic: len(partitions[topic]) for topic in needs}


async def _configs(admin: AIOKafkaAdminClient, needs: Mapping[str, Needs]) -> dict[str, dict[str, str]]:
    """Return the settings of the topics that exist. Only those of our own topics have to be readable."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic, dict.fromkeys(CHECKED)) for topic in needs]
    configs = {}
    for response in await admin.describe_configs(resources):
        for code, _message, _kind, topic, entries in response.resources:
            error = errors.for_code(code)
            if error is errors.UnknownTopicOrPartitionError:
                continue
            if code and needs[topic].partitions:
                raise ClusterError(
                    f"cannot check the settings of {topic} ({error.__name__}): "
                    "this user needs the DescribeConfigs right on it"
                )
            configs[topic] = {key: value for key, value, *_ in entries if value is not None}
    return configs


def _refuse_if_unfit(topic: str, need: Needs, partitions: int, config: dict[str, str]) -> None:
    """A compacted log would lose events, and an expiring changelog would lose state."""
    if need.partitions not in (None, partitions):
        raise ClusterError(
            f"{topic} has {partitions} partitions, but --partitions is {need.partitions}. "
            "State is sharded by that number: keep it, or back up and restore under another --topic-prefix"
        )
    policy = config.get("cleanup.policy")
    if need.cleanup_policy not in (None, policy):
        raise ClusterError(f"{topic} has cleanup.policy={policy}, but it must be {need.cleanup_policy}")
    limit = config.get("max.message.bytes")
    if limit and need.batch_bytes and int(limit) < need.batch_bytes:
        raise ClusterError(
            f"{topic} has max.message.bytes={limit}, but it must be at least {need.batch_bytes}"
        )


def _risks(need: Needs, partitions: list[dict[str, Any]], config: dict[str, str]) -> list[str]:
    risks = []
    replicas = min(len(partition["replicas"]) for partition in partitions)
    if replicas < need.replicas:
        risks.append(
            f"has a replication factor of {replicas}, not {need.replicas}, so losing a broker may lose "
            "records. A client may have created it by writing to it"
        )
    elif replicas > 2 and config.get("min.insync.replicas") == "1":
        risks.append("has min.insync.replicas=1, so losing a broker may lose acknowledged records")
    if need.is_input and "compact" in config.get("cleanup.policy", ""):
        risks.append("is compacted, so a visitor's events may be deleted before they are read")
    if need.cleanup_policy == "compact":
        if int(config.get("max.compaction.lag.ms", 0)) > 30 * DAY_MS:
            risks.append("has a max.compaction.lag.ms over 30 days, so forgotten users may stay in it")
        if int(config.get("delete.retention.ms", DAY_MS)) < DAY_MS:
            risks.append("has a delete.retention.ms under a day, so a stopped worker may miss deletions")
    return risks

"""The topic that holds what all workers must agree on: the shared settings, and what a restore left."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition, errors

from rulestream.formats import Format, Record
from rulestream.runtime.kafka.changelog import read_compacted
from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.reader import Offsets
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.settings import SettingError, Settings
from rulestream.stages.deployment import CHOSEN_FORMAT, Chosen, applied, changes_by, merged
from rulestream.stages.engine import Engine
from rulestream.stages.skipping import Skip

TOPIC = "deployment"  # only its first partition is used
SETTING = b"setting "  # + its name
RESTORE = b"restore"
RESTORE_FORMAT = Format("record of a restore")
POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


class Restore(msgspec.Struct):
    checksum: bytes  # of the backup
    finished: bool
    inherited: dict[str, str] = {}  # the earlier deployment's input topics: each one's short name by its full
    skip: Skip | None = None


class Deployment(NamedTuple):
    chosen: Chosen
    restore: Restore | None


def _partition(kafka: KafkaSettings) -> TopicPartition:
    return TopicPartition(kafka.topic(TOPIC), 0)


async def read_deployment(kafka: KafkaSettings) -> Deployment:
    rows = await read_compacted(kafka, _partition(kafka))
    chosen: Chosen = {}
    for key, value in rows.items():
        if key.startswith(SETTING):
            chosen |= CHOSEN_FORMAT.unpack(value, Chosen)
    return Deployment(chosen, RESTORE_FORMAT.unpack(rows[RESTORE], Restore) if RESTORE in rows else None)


async def write_deployment(kafka: KafkaSettings, chosen: Chosen, restore: Restore | None = None) -> None:
    """Each setting has a key of its own, so that workers that start together lose none of each other's."""
    records: list[Record] = [
        (SETTING + name.encode(), CHOSEN_FORMAT.pack({name: one})) for name, one in chosen.items()
    ]
    if restore:
        records.append((RESTORE, RESTORE_FORMAT.pack(restore)))
    if not records:
        return
    producer = new_producer(kafka)
    try:
        await producer.start()
        for key, value in records:
            await producer.send_and_wait(kafka.topic(TOPIC), value, key, partition=0)
    finally:
        await abandon(producer)


async def join_deployment(kafka: KafkaSettings, own: Settings, given: Collection[str]) -> Deployment:
    """Publish the shared settings that this worker changes, and return what it must run by."""
    chosen, restore = await read_deployment(kafka)
    if restore and not restore.finished:
        raise ClusterError(
            f"a restore into {kafka.topic('*')} has not finished: wait for it, or run it again"
        )
    changes = changes_by(own, given, chosen)
    await write_deployment(kafka, changes)
    return Deployment(chosen | changes, restore)


async def follow_deployment(
    kafka: KafkaSettings, engine: Engine, restore: Restore | None, offsets: Offsets
) -> None:
    """Take up what later workers change. If the topic is deleted, write back what it had."""
    seen = None
    while True:
        with suppress(errors.KafkaError):  # the worker's watch tells of those
            if (ends := await offsets.ends([_partition(kafka)])) != seen:
                stored, last_restore = await read_deployment(kafka)
                if last_restore not in (restore, None):
                    raise ClusterError(f"a restore into {kafka.topic('*')} began after this worker started")
                chosen = merged(engine.chosen, stored)
                lost = {name: chosen[name] for name in chosen.keys() - stored.keys()}
                await write_deployment(kafka, lost, None if last_restore else restore)
                _take_up(engine, chosen)
                seen = ends
        await asyncio.sleep(POLL_SECONDS)


def _take_up(engine: Engine, chosen: Chosen) -> None:
    try:
        settings = applied(engine.settings, chosen)
    except SettingError as error:
        log.error("the deployment's settings cannot go together: %s", error)
        return
    if settings != engine.settings:
        changed = [
            name for name in chosen if getattr(settings, name, None) != getattr(engine.settings, name, None)
        ]
        log.warning("another worker has changed the deployment's settings: %s", ", ".join(changed))
        engine.configure(chosen)

"""Restores a backup into a cluster's topics. Its workers then publish the model from the tables."""

from collections.abc import Iterable
from contextlib import AsyncExitStack

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from rulestream.runtime.backup import places
from rulestream.runtime.backup.file import BackupError, BackupFile, Frame, Place
from rulestream.runtime.backup.resharding import Resharder
from rulestream.runtime.kafka.deployment import Restore, read_deployment, write_deployment
from rulestream.runtime.kafka.model_feed import stamp
from rulestream.runtime.kafka.outbox import Outbox, new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon, describe_topics
from rulestream.runtime.kafka.reader import Offsets
from rulestream.runtime.kafka.sent import SentNotes
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.shard import NEXT_OFFSET, PROGRESS
from rulestream.runtime.kafka.topics import STAGES, admin_client, ensure_topics
from rulestream.runtime.kafka.upgrade import group_members
from rulestream.stages.skipping import Skip

TOPICS = {
    "visit": "visit-changelog",
    "count": "count-changelog",
    "model": "model",
    "to visit": "visit",
    "to count": "count",
}


async def restore_cluster(
    backup: BackupFile, frames: Iterable[Frame], kafka: KafkaSettings, skip: Skip | None
) -> tuple[list[Place], int]:
    """Return the places from which the workers will read on, and how many records have expired there."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(admin_client(kafka))
        offsets = await stack.enter_async_context(Offsets(kafka, "read_uncommitted"))
        stack.push_async_callback(abandon, producer := new_producer(kafka))
        await producer.start()
        if await group_members(admin, kafka):
            raise BackupError(
                f"workers are running with --topic-prefix {kafka.topic_prefix}, so it is not empty"
            )
        await _refuse_unless_empty(backup, kafka, producer, offsets)
        found = await places.still_there(producer, backup.about.places)
        if skip and not found:
            raise BackupError(
                "there is nothing to skip: this Kafka has no input topic that the backup was reading"
            )
        await ensure_topics(kafka)
        await write_deployment(kafka, {}, Restore(backup.checksum, finished=False))
        await _write_state(frames, kafka, producer, offsets)
        await places.commit(kafka, found)
        inherited = {one.topic: one.kind for one in found if one.kind and one.topic != kafka.topic(one.kind)}
        if skip:
            skip = msgspec.structs.replace(skip, ends=await places.ends_by_source(offsets, found))
        await write_deployment(kafka, backup.about.chosen, Restore(backup.checksum, True, inherited, skip))
        return found, await places.expired(offsets, found)


async def _refuse_unless_empty(
    backup: BackupFile, kafka: KafkaSettings, producer: AIOKafkaProducer, offsets: Offsets
) -> None:
    """The same restore may have been interrupted: it writes the same rows again."""
    found = await describe_topics(producer, [*map(kafka.topic, (*TOPICS.values(), "deployment"))])
    tps = [TopicPartition(topic, p) for topic, state in found.items() for p in range(state.partitions)]
    used = [tp.topic for tp, end in (await offsets.ends(tps) if tps else {}).items() if end]
    if kafka.topic("deployment") in used:
        restore = (await read_deployment(kafka)).restore
        if restore and restore.checksum == backup.checksum and not restore.finished:
            return
    if used:
        raise BackupError(
            f"{min(used)} is not empty: restore under a new --topic-prefix, or delete its topics"
        )


async def _write_state(
    frames: Iterable[Frame], kafka: KafkaSettings, producer: AIOKafkaProducer, offsets: Offsets
) -> None:
    outbox = Outbox(producer)
    sent = SentNotes(kafka, producer)
    for stage in STAGES:
        # Each stage begins after the packets of an interrupted restore.
        logs = [TopicPartition(kafka.topic(stage), partition) for partition in range(kafka.partitions)]
        for tp, end in (await offsets.ends(logs)).items():
            outbox.add(
                TopicPartition(kafka.topic(TOPICS[stage]), tp.partition), [(NEXT_OFFSET, PROGRESS.pack(end))]
            )
    for section, partition, rows in Resharder(kafka.partitions).shares(frames):
        if section == "sent":
            for _, note in rows:
                await sent.append(note)
        elif rows:
            tp = TopicPartition(kafka.topic(TOPICS[section]), partition)
            outbox.add(
                tp, [(key or None, value) for key, value in rows], stamp(0) if section == "model" else ()
            )
        if outbox.full:
            await outbox.deliver()
    await outbox.deliver()

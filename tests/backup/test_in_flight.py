"""A cluster is caught in the middle of its work, backed up from a real broker, and sharded anew."""

import asyncio
import random
from collections import defaultdict

import pytest
from aiokafka import TopicPartition

from rulestream.model.records import PATCH, WEIGHTS
from rulestream.runtime.backup.file import BackupFile
from rulestream.runtime.backup.resharding import Resharder
from rulestream.runtime.kafka.outbox import Outbox, new_producer
from rulestream.runtime.kafka.shard import NEXT_OFFSET, PROGRESS
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.runtime.local import LocalRuntime, apply_changes
from rulestream.settings import Settings
from rulestream.stages.stage import Output
from tests.backup.commands import run
from tests.runtime.cluster import NOW, Cluster
from tests.runtime.test_crashes import counts, traffic, without_crashes
from tests.workers import cluster_flags

SETTINGS = Settings(sources=())


def caught_at_work(events, rng, last="visit"):
    """Every task checkpoints at its own moment, and then works on."""
    cluster = Cluster(SETTINGS, 2, events, rng)

    def work(steps):
        for _ in range(steps):
            cluster.step(rng.choice([*cluster.tasks, *cluster.tasks[1:]]))

    work(90)
    for task in sorted(cluster.tasks, key=lambda task: (task[0] == last, rng.random())):
        cluster.checkpoint(task)
        work(20)
    cluster.deliver(("route", 0))
    assert cluster.read["route", 0] < len(events)
    return cluster


async def write_topics(kafka, cluster):
    await ensure_topics(kafka)
    async with new_producer(kafka) as producer:
        outbox = Outbox(producer)
        for name, partition in cluster.stages:
            rows = [
                *cluster.tables[name, partition].items(),
                (NEXT_OFFSET, PROGRESS.pack(cluster.saved[name, partition])),
            ]
            outbox.add(TopicPartition(kafka.topic(f"{name}-changelog"), partition), rows)
            outbox.add(
                TopicPartition(kafka.topic(name), partition),
                [(None, one) for one in cluster.logs[name, partition]],
            )
        outbox.add(TopicPartition(kafka.topic("model"), 0), [(WEIGHTS, b"trained"), (PATCH, b"stale")])
        await outbox.deliver()


def restored_counts(backup, partitions, unread):
    runtime, out, tables = LocalRuntime(SETTINGS, partitions), Output(), defaultdict(list)
    for section, partition, rows in Resharder(partitions).shares(backup.frames()):
        if section.startswith("to "):
            getattr(out, section.removeprefix("to ")).extend((partition, packet) for _, packet in rows)
        else:
            tables[section, partition] += rows
    assert out.visit and out.count
    assert tables["model", 0] == [(WEIGHTS, b"trained")]
    for partition, stages in enumerate(runtime.stages):
        for name, stage in stages.items():
            stage.restore(tables[name, partition])
    runtime.engine.route.process("events/0", unread, None, NOW, out)
    runtime.settle(NOW, out)
    rows = {}
    for partition in range(partitions):
        apply_changes(rows, [*tables["count", partition], *runtime.changes(partition, "count")])
    return counts(rows.items())


@pytest.mark.parametrize("seed", range(2))
def test_every_event_counts_once_under_any_number_of_partitions(kafka, tmp_path, seed):
    events = traffic(rng := random.Random(seed), 900, ids=False)
    cluster = caught_at_work(events, rng)
    asyncio.run(write_topics(kafka, cluster))
    run("backup", *cluster_flags(kafka), tmp_path / "file")
    expected, unread = without_crashes(events).counts(), cluster.input[cluster.saved["route", 0] :]
    for partitions in (1, 5):
        assert restored_counts(BackupFile(tmp_path / "file"), partitions, unread) == expected


def test_checkpoints_that_would_count_twice_are_refused(kafka, tmp_path):
    cluster = caught_at_work(traffic(rng := random.Random(0), 900), rng, last="count")
    asyncio.run(write_topics(kafka, cluster))
    assert "start one" in run("backup", *cluster_flags(kafka), tmp_path / "file", fails=True)

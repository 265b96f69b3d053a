"""What must hold once the workers have caught up."""

import asyncio
import subprocess
from datetime import datetime

import msgspec
from aiokafka import TopicPartition

from rulestream.model.records import ITEM
from rulestream.runtime.kafka.changelog import read_compacted, read_table
from rulestream.runtime.kafka.reader import Offsets, read_to_end
from rulestream.runtime.kafka.shard import NEXT_OFFSET, PROGRESS
from rulestream.settings import Settings
from rulestream.stages.count.lines import count_lines
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output
from tests.workers import RULESTREAM, Tail, cluster_flags, until


class Heard(msgspec.Struct):
    user: str
    time: datetime


def partitions(kafka, name):
    return [TopicPartition(kafka.topic(name), partition) for partition in range(kafka.partitions)]


def wait_for_answers(kafka, expected):
    """Raise unless every event is answered. Return how many answers there were."""
    missing, total, decode = set(expected), 0, msgspec.json.Decoder(Heard).decode

    def all_answered():
        nonlocal total
        heard = [decode(message.value()) for message in tail.poll()]
        missing.difference_update((answer.user, answer.time.timestamp()) for answer in heard)
        total += len(heard)
        return not missing and not heard

    with Tail(kafka) as tail:
        until(all_answered, every=0)
    return total


async def _all_checkpointed(kafka, stage):
    async with Offsets(kafka) as offsets:
        ends = await offsets.ends(partitions(kafka, stage))
    tables = await asyncio.gather(
        *(read_compacted(kafka, tp) for tp in partitions(kafka, f"{stage}-changelog"))
    )
    saved = [PROGRESS.unpack(t[NEXT_OFFSET]) if NEXT_OFFSET in t else 0 for t in tables]
    return saved == [ends[tp] for tp in partitions(kafka, stage)]


def wait_for_checkpoints(kafka):
    for stage in ("visit", "count"):
        until(lambda stage=stage: asyncio.run(_all_checkpointed(kafka, stage)), every=0.5)


def printed_counts(*arguments):
    command = [*RULESTREAM, "counts", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines(keepends=True)


def stored_counts(kafka):
    return printed_counts(*cluster_flags(kafka))


async def _replay_count_log(kafka):
    engine, tps = Engine(Settings(), kafka.partitions), partitions(kafka, "count")
    stages = [engine.adopt(tp.partition)["count"] for tp in tps]
    async for record in read_to_end(kafka, tps):
        stages[record.partition].process([record.value], Output())
    return [row for stage in stages for row in stage.changes(Output()) if row[1]]


def counts_of_count_log(kafka):
    return list(count_lines(asyncio.run(_replay_count_log(kafka))))


def _articles(rows):
    return {line for line in count_lines(row for row in rows if row[0][:1] == ITEM) if b'"item"' in line}


def model_is_current(kafka):
    """Whether each article's last record in the model topic, which compaction keeps, has its true support."""
    tables = [asyncio.run(read_compacted(kafka, tp)) for tp in partitions(kafka, "model")]
    published = _articles(row for table in tables for row in table.items())
    return published == _articles(read_table(kafka, "count"))

"""What must hold once the workers have caught up."""

import asyncio
import math
import re
import subprocess
from datetime import datetime

import msgspec
from aiokafka import TopicPartition

from rulestream.formats import key_of, stored_key
from rulestream.model.records import ITEM, LISTING, LISTING_FORMAT, Listing
from rulestream.runtime.kafka.changelog import OURS, read_compacted, read_table
from rulestream.runtime.kafka.reader import Offsets, read_to_end
from rulestream.runtime.kafka.shard import NEXT_OFFSET, PROGRESS
from rulestream.runtime.kafka.topics import STAGES, admin_client, partition_counts
from rulestream.settings import Settings
from rulestream.stages.count.lines import count_lines
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output
from tests.workers import RULESTREAM, Tail, cluster_flags, until


class Heard(msgspec.Struct):
    time: datetime


def partitions(kafka, name):
    return [TopicPartition(kafka.topic(name), partition) for partition in range(kafka.partitions)]


def tables(kafka, name):
    async def read():
        return await asyncio.gather(*(read_compacted(kafka, tp) for tp in partitions(kafka, name)))

    return asyncio.run(read())


async def _ends(kafka, tps):
    async with Offsets(kafka) as offsets:
        return await offsets.ends(tps)


def wait_until_routed(kafka):
    """Wait until the group has committed the whole input topic, and return its partitions."""

    async def wait():
        async with admin_client(kafka) as admin, asyncio.timeout(120):
            count = (await partition_counts(admin, kafka, ("events",)))["events"]
            ends = await _ends(kafka, [TopicPartition(kafka.topic("events"), p) for p in range(count)])
            while True:
                commits = await admin.list_consumer_group_offsets(kafka.topic_prefix, partitions=list(ends))
                if {tp: commit.offset for tp, commit in commits.items()} == ends:
                    return list(ends)
                await asyncio.sleep(0.2)

    return asyncio.run(wait())


def wait_for_answers(kafka, sent_at):
    """Raise unless every event is answered. Return the number of answers, and the longest wait for one."""
    missing = dict(sent_at)
    total = longest = 0
    decode = msgspec.json.Decoder(Heard).decode

    def all_answered():
        nonlocal total, longest
        messages = tail.poll()
        for message in messages:
            if sent := missing.pop(decode(message.value()).time.timestamp(), None):
                longest = max(longest, message.timestamp()[1] / 1000 - sent)
        total += len(messages)
        return not missing and not messages

    with Tail(kafka) as tail:
        until(all_answered, every=0)
    return total, longest


def wait_for_checkpoints(kafka):
    def all_checkpointed(stage):
        ends = asyncio.run(_ends(kafka, partitions(kafka, stage)))
        saved = [table.get(NEXT_OFFSET) for table in tables(kafka, f"{stage}-changelog")]
        return [row and PROGRESS.unpack(row) for row in saved] == [
            ends[tp] for tp in partitions(kafka, stage)
        ]

    for stage in STAGES:
        until(lambda stage=stage: all_checkpointed(stage), every=1)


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


def is_from_tables(key):
    """What is fitted or passing has a key of one byte, and no table holds it."""
    return len(key) > 1 and not key.startswith(OURS)


def published_model(kafka):
    """Return each key's last record, which is what compaction keeps."""
    return {
        key: value for table in tables(kafka, "model") for key, value in table.items() if is_from_tables(key)
    }


def _implied_model(kafka):
    engine, out = Engine(Settings(), kafka.partitions), Output()
    stored = {name: tables(kafka, f"{name}-changelog") for name in STAGES}
    for partition in range(kafka.partitions):
        for name, stage in engine.adopt(partition).items():
            stage.restore(row for row in stored[name][partition].items() if not row[0].startswith(OURS))
            stage.republish(list(stage.model_keys()), out)
    return {key: value for key, value in out.model if value is not None and is_from_tables(key)}


def _comparable(model):
    """An item's row is compared by its own counts, as the order of its rules follows the clock."""
    own_counts = {line for line in count_lines(model.items()) if b'"item"' in line}
    return own_counts | {row for row in model.items() if row[0][:1] != ITEM}


def model_differences(kafka):
    """Return the records in which the model topic differs from what the tables imply."""
    return _comparable(published_model(kafka)) ^ _comparable(_implied_model(kafka))


def wrongly_listed(kafka, available):
    model = published_model(kafka)

    def on_offer(item):
        return LISTING_FORMAT.unpack(model[stored_key(LISTING, key_of(item))], Listing).until > -math.inf

    return [item for item in available if on_offer(item) != available[item]]


def still_stored(kafka, forgotten):
    """Return the forgotten users whose id, or whose device's, is still in Visit's table."""
    names = (re.findall(rb"shopper-\d+-\d+", value) for _, value in read_table(kafka, "visit"))
    return {name.decode() for some in names for name in some} & forgotten


def compacted_share(kafka):
    """Return how much of Count's changelog compaction has removed."""

    async def measure():
        tps = partitions(kafka, "count-changelog")
        written = sum((await _ends(kafka, tps)).values())
        return 1 - sum([1 async for _ in read_to_end(kafka, tps)]) / written

    return asyncio.run(measure())

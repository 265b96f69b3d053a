"""The changelogs, which hold the true copy of every table."""

import asyncio
from collections.abc import Iterator, Mapping

from aiokafka import TopicPartition

from rulestream.formats import Record
from rulestream.runtime.kafka.outbox import Outbox, new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import admin_client, partition_counts
from rulestream.runtime.kafka.waiting import TRANSACTION_COORDINATOR, Wait

OURS = b"\x00"  # rows whose key starts so belong to the runtime, not to the stage
TRANSACTION_MS = 600_000  # an overloaded worker is slow to write, and a successor need not wait this out
ROWS_PER_BATCH = 250  # more would hold up the answers, here and in the broker


class LostChangelogError(ClusterError):
    def __init__(self, topic: str) -> None:
        super().__init__(
            f"{topic} was deleted, and with it what was learned. Restore a backup under another "
            "--topic-prefix, or delete all topics with this one to start afresh"
        )


class ChangelogWriter:
    """The one writer of a partition's changelogs: `fence` makes Kafka refuse every earlier one."""

    def __init__(self, kafka: KafkaSettings, partition: int) -> None:
        self._producer = new_producer(
            kafka,
            transactional_id=kafka.topic(f"checkpoint-{partition}"),
            transaction_timeout_ms=TRANSACTION_MS,
        )

    async def fence(self) -> None:
        await self._producer.start()

    async def close(self) -> None:
        await abandon(self._producer)

    async def write(self, rows: Mapping[TopicPartition, list[Record]]) -> dict[TopicPartition, int]:
        """Write all rows or none, and return the offset after each changelog's last row."""
        await self._producer.begin_transaction()
        outbox = Outbox(self._producer)
        for start in range(0, max(map(len, rows.values())), ROWS_PER_BATCH):
            for tp, records in rows.items():
                if some := records[start : start + ROWS_PER_BATCH]:
                    outbox.add(tp, some)
            await outbox.deliver()
        with Wait(TRANSACTION_COORDINATOR):
            await self._producer.commit_transaction()
        return outbox.ends


def read_table(kafka: KafkaSettings, stage: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield a stage's rows as of their last checkpoint, holding one partition in memory at a time."""
    name = f"{stage}-changelog"
    for partition in range(asyncio.run(_partitions(kafka, name))):
        rows = asyncio.run(read_compacted(kafka, TopicPartition(kafka.topic(name), partition)))
        yield from ((key, value) for key, value in rows.items() if not key.startswith(OURS))


async def _partitions(kafka: KafkaSettings, name: str) -> int:
    async with admin_client(kafka) as admin:
        if not (found := await partition_counts(admin, kafka, (name,))):
            raise ClusterError(f"there is no topic {kafka.topic(name)}: has a worker run with this prefix?")
    return found[name]


async def read_compacted(kafka: KafkaSettings, tp: TopicPartition) -> dict[bytes, bytes]:
    rows = {record.key: record.value async for record in read_to_end(kafka, [tp])}
    return {key: value for key, value in rows.items() if value is not None}

"""The changelogs, which hold the true copy of every table."""

import asyncio
import time
from collections.abc import Iterator, Mapping

from aiokafka import TopicPartition

from rulestream.formats import Record
from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import admin_client, partition_counts

OURS = b"\x00"  # rows whose key starts so belong to the runtime, not to the stage
TRANSACTION_MS = 600_000  # an overloaded worker is slow to write, and a successor need not wait this out
ROWS_PER_BATCH = 250  # more would hold up the answers, here and in the broker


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
        ends = {tp: await self._send(tp, records) for tp, records in rows.items()}
        await self._producer.commit_transaction()
        return ends

    async def _send(self, tp: TopicPartition, records: list[Record]) -> int:
        sent, now = 0, int(time.time() * 1000)
        while True:
            batch = self._producer.create_batch()
            for key, value in records[sent : sent + ROWS_PER_BATCH]:
                if batch.append(timestamp=now, key=key, value=value) is None:
                    break
            sent += batch.record_count()
            written = await (await self._producer.send_batch(batch, tp.topic, partition=tp.partition))
            if sent == len(records):
                return int(written.offset + batch.record_count())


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

"""Sends a stage's output to the topics."""

import asyncio

from aiokafka import AIOKafkaProducer, ConsumerRecord, TopicPartition

from rulestream.formats import Record
from rulestream.runtime.kafka.awaited import Awaited
from rulestream.runtime.kafka.model_feed import stamp
from rulestream.runtime.kafka.outbox import Outbox
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import CO_PARTITIONED
from rulestream.runtime.metrics import Metrics
from rulestream.stages.stage import MAX_RECORD_BYTES, Output, Rejection, by_partition


class Sender:
    """Two outboxes, so that an answer never queues behind counts and rules."""

    def __init__(
        self, kafka: KafkaSettings, metrics: Metrics, urgent: AIOKafkaProducer, bulk: AIOKafkaProducer
    ) -> None:
        self._metrics = metrics
        self.urgent, self.bulk = Outbox(urgent, metrics.answered), Outbox(bulk, metrics.answered)
        self.awaited = Awaited()
        self._tps = {
            name: [TopicPartition(kafka.topic(name), partition) for partition in range(kafka.partitions)]
            for name in CO_PARTITIONED
        }

    def send(self, out: Output, partition: int = 0, epoch: int = 0) -> None:
        """Queue all of `out`. A stage gives its partition and its owner's epoch; Route needs neither."""
        if out.answers:
            self.urgent.add(self._tps["recommendations"][partition], out.answers, arrivals=out.arrivals)
            self.awaited.offer(out)
        if out.visit:
            self._scatter(self.urgent, "visit", out.visit)
        if out.count:
            self._scatter(self.bulk, "count", out.count)
        if out.model:
            self.bulk.add(self._tps["model"][partition], out.model, stamp(epoch))
        if out.related:
            self.bulk.add(self._tps["related"][partition], out.related)
        for rejection in out.rejected:
            self._reject(rejection)
        self._metrics.observe(out)

    def send_claim(self, claim: Record, partition: int, epoch: int, topic_id: str) -> None:
        self.bulk.add(self._tps["model"][partition], [claim], stamp(epoch, topic_id))

    def _scatter(self, outbox: Outbox, topic: str, records: list[tuple[int, bytes]]) -> None:
        for partition, values in by_partition(records).items():
            outbox.add(self._tps[topic][partition], [(None, value) for value in values])

    def _reject(self, rejection: Rejection) -> None:
        """Pass a record on unchanged, unless it is so large that the broker might refuse it."""
        record: ConsumerRecord = rejection.record
        key, value, headers = record.key, record.value, list(record.headers)
        size = sum(len(part or b"") + 10 for pair in [(key, value), *headers] for part in pair)
        if size > MAX_RECORD_BYTES:
            key, value = key and key[:1000], value and value[:1000]
            headers = [("rulestream-truncated", b"true")]
        about = {
            "cause": rejection.error.cause,
            "reason": str(rejection.error),
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
        }
        headers += [
            (f"rulestream-{name}", str(fact).encode(errors="replace")) for name, fact in about.items()
        ]
        tps = self._tps["rejected"]
        self.bulk.add(tps[record.partition % len(tps)], [(key, value)], headers)

    async def room(self) -> None:
        await self.urgent.room()
        await self.bulk.room()

    async def flush(self) -> None:
        await asyncio.gather(self.urgent.flush(), self.bulk.flush())

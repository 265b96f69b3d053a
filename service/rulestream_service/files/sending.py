"""Produces a history to the input topic, leaving out what was sent before."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.partitioner import DefaultPartitioner

from rulestream.events import LATEST_TIME, BadEventError, EventDecoder, record_key
from rulestream.formats import VERSION
from rulestream.runtime.kafka.private_aiokafka import topic_ids
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.stages.stage import ORIGIN_HEADER
from rulestream_service.files.ledger import TOPIC, Ledger, counts_once

ROUND = 5000  # events between flushes, when no rate is set
PACING_SECONDS = 0.01
BATCH_BYTES = 512 * 1024
ACK_SECONDS = 45  # an idempotent producer would retry for ever
STOP_SECONDS = 2

Message = tuple[bytes | None, bytes, list[tuple[str, bytes]], int]  # key, value, headers, receipt or 0


def messages(ledger: Ledger, backfill: bool) -> Iterator[Message]:
    """Yield what the ledger lacks. The header covers events that an interruption left with no receipt."""
    history = ledger.history
    decode = EventDecoder(history.settings).decode
    for row, sent, receipt in zip(history.rows("Sending"), ledger.sent, ledger.receipts, strict=True):
        if sent:
            continue
        try:
            event = decode(row.value)
        except BadEventError as error:
            history.refuse([(row, error)])
            continue
        headers = [(ORIGIN_HEADER, b"%b:%d" % (ledger.name, row.offset))] if counts_once(event) else []
        if event.time is None:
            event.time = row.timestamp / 1000
        if isinstance(event.expires, float):
            event.expires = min(event.expires, LATEST_TIME)  # or the year 9999 would pass for milliseconds
        if backfill:
            event.respond = False
        if not (backfill and event.type == "request"):
            yield record_key(event), msgspec.json.encode(event), headers, receipt


class Batches:
    """At most one batch of a partition is in flight, so a failure leaves no gap for later rows to hide."""

    def __init__(self, producer: Any, kafka: KafkaSettings, partitions: int, topic_id: bytes) -> None:
        self._producer, self._kafka, self._topic_id = producer, kafka, topic_id
        self._open: dict[int, Any] = {}
        self._in_flight: list[asyncio.Future[Any]] = []
        self._open_receipts: list[int] = []
        self._in_flight_receipts: list[int] = []
        every, choose = list(range(partitions)), DefaultPartitioner()
        self._partition = lru_cache(100_000)(lambda key: choose(key or b"", every, every))

    def add(self, key: bytes | None, value: bytes, headers: list[tuple[str, bytes]], receipt: int) -> bool:
        """Return False if the batch is full."""
        partition = self._partition(key)
        if (batch := self._open.get(partition)) is None:
            batch = self._open[partition] = self._producer.create_batch()
        if batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
            return False
        if receipt:
            self._open_receipts.append(receipt)
        return True

    async def flush(self) -> None:
        """Wait for the last round, then send its receipts and this round's events."""
        await self.acknowledged()
        if self._in_flight_receipts:
            value = VERSION + np.array(self._in_flight_receipts, "<u8").tobytes()
            self._in_flight.append(
                await self._producer.send(self._kafka.topic(TOPIC), value, self._topic_id, partition=0)
            )
        self._in_flight_receipts, self._open_receipts = self._open_receipts, []
        for partition, batch in self._open.items():
            self._in_flight.append(
                await self._producer.send_batch(batch, self._kafka.topic("events"), partition=partition)
            )
        self._open.clear()
        await asyncio.sleep(0)

    async def acknowledged(self) -> None:
        await asyncio.wait_for(asyncio.gather(*self._in_flight), ACK_SECONDS)
        self._in_flight.clear()


async def produce(
    kafka: KafkaSettings, partitions: int, ledger: Ledger, backfill: bool, rate: float | None
) -> int:
    """Send the new events, at most `rate` a second, and return their number once all are acknowledged."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry
    producer = AIOKafkaProducer(
        **kafka.connection(), enable_idempotence=True, compression_type="snappy", max_batch_size=BATCH_BYTES
    )
    per_round = min(max(1, int(rate * PACING_SECONDS)), ROUND) if rate else ROUND
    try:
        await producer.start()
        # Receipts hold for this very topic, so that one that was deleted and made again gets everything.
        (topic_id,) = map(str.encode, (await topic_ids(producer, [kafka.topic("events")])).values())
        await ledger.look_up(kafka, topic_id)
        batches, sent, due = Batches(producer, kafka, partitions, topic_id), 0, 0.0
        for message in messages(ledger, backfill):
            if rate and not sent % per_round:
                await asyncio.sleep(due - time.monotonic())
                due = max(due, time.monotonic() - PACING_SECONDS) + per_round / rate  # no burst after a stall
            if not batches.add(*message):
                await batches.flush()
                batches.add(*message)
            sent += 1
            if not sent % per_round:
                await batches.flush()
        await batches.flush()
        await batches.flush()  # the last receipts
        await batches.acknowledged()
    except (KafkaError, TimeoutError) as error:
        cause = str(error) or f"no reply for {ACK_SECONDS} s"
        raise ClusterError(
            f"Kafka at {kafka.broker} failed: {cause}. Run the same command again: nothing counts twice"
        ) from None
    finally:
        with suppress(TimeoutError):
            await asyncio.wait_for(producer.stop(), STOP_SECONDS)
    return sent

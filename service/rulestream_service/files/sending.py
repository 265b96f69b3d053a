"""Produces a history to the input topic, so that sending it again counts nothing twice."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.partitioner import DefaultPartitioner
from xxhash import xxh3_128

from rulestream.events import LATEST_TIME, BadEventError, EventDecoder
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.stages.stage import ORIGIN_HEADER
from rulestream_service.files.columns import FACTS
from rulestream_service.files.history import History

ROUND = 5000  # events between flushes, when no rate is set
PACING_SECONDS = 0.01
BATCH_BYTES = 512 * 1024
ACK_SECONDS = 45  # an idempotent producer would retry for ever
STOP_SECONDS = 2

Message = tuple[bytes, bytes, list[tuple[str, bytes]]]  # key, value, headers


def fingerprint(history: History) -> bytes:
    """Name exactly these events in this order, whatever files and flags they came from."""
    digest = xxh3_128()
    for row in history.rows("Checking"):
        digest.update(b"%f %b\n" % (row.timestamp, row.value))
    return digest.hexdigest().encode()


def messages(history: History, backfill: bool) -> Iterator[Message]:
    decode, name = EventDecoder(history.settings).decode, fingerprint(history)
    # Ratings that one --max-rating refused must not pass for sent under the next.
    rated = b"%b-%g" % (name, history.settings.max_rating)
    for row in history.rows("Sending"):
        try:
            event = decode(row.value)
        except BadEventError as error:
            history.refuse([(row, error)])
            continue
        # Setting a fact twice is harmless, and a stock list may well return to what it said last week.
        once = event.type != "request" and not (event.type in FACTS and event.time is None)
        if event.time is None:
            event.time = row.timestamp / 1000
        if isinstance(event.expires, float):
            event.expires = min(event.expires, LATEST_TIME)  # or the year 9999 would pass for milliseconds
        if backfill:
            event.respond = False
        key = event.item if event.type == "item" else event.user or event.session
        origin = b"%b:%d" % (rated if event.type == "rating" else name, row.offset)
        if not (backfill and event.type == "request"):
            yield (key or "").encode(), msgspec.json.encode(event), [(ORIGIN_HEADER, origin)] if once else []


class Batches:
    """At most one batch of a partition is in flight, so a failure leaves no gap for later rows to hide."""

    def __init__(self, producer: Any, topic: str, partitions: int) -> None:
        self._producer, self._topic = producer, topic
        self._open: dict[int, Any] = {}
        self._in_flight: dict[int, asyncio.Future[Any]] = {}
        every, choose = list(range(partitions)), DefaultPartitioner()
        self._partition = lru_cache(100_000)(lambda key: choose(key, every, every))

    def add(self, key: bytes, value: bytes, headers: list[tuple[str, bytes]]) -> bool:
        """Return False if the batch is full."""
        partition = self._partition(key)
        if (batch := self._open.get(partition)) is None:
            batch = self._open[partition] = self._producer.create_batch()
        return batch.append(timestamp=None, key=key or None, value=value, headers=headers) is not None

    async def flush(self) -> None:
        await self.acknowledged()
        for partition, batch in self._open.items():
            self._in_flight[partition] = await self._producer.send_batch(
                batch, self._topic, partition=partition
            )
        self._open.clear()
        await asyncio.sleep(0)

    async def acknowledged(self) -> None:
        await asyncio.wait_for(asyncio.gather(*self._in_flight.values()), ACK_SECONDS)
        self._in_flight.clear()


async def produce(
    kafka: KafkaSettings, partitions: int, outgoing: Iterable[Message], rate: float | None
) -> int:
    """Send the messages, at most `rate` a second, and return their number once all are acknowledged."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry
    producer = AIOKafkaProducer(
        **kafka.connection(), enable_idempotence=True, compression_type="snappy", max_batch_size=BATCH_BYTES
    )
    batches, sent = Batches(producer, kafka.topic("events"), partitions), 0
    per_round = min(max(1, int(rate * PACING_SECONDS)), ROUND) if rate else ROUND
    try:
        await producer.start()
        due = 0.0
        for message in outgoing:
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

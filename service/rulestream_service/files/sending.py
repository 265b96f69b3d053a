"""Produces a history to the input topic, leaving out what was sent before."""

import asyncio
import logging
import time
from collections.abc import Iterator

import msgspec
import numpy as np
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from rulestream.events import LATEST_TIME, BadEventError, EventDecoder, record_key
from rulestream.runtime.kafka.outbox import Outbox, new_producer, partition_of_key
from rulestream.runtime.kafka.private_aiokafka import abandon, topic_ids
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.stages.stage import ORIGIN_HEADER
from rulestream_service.files.ledger import RECEIPTS, TOPIC, Ledger, counts_once

ROUND = 5000  # events between flushes, when no rate is set
PACING_SECONDS = 0.01
ACK_SECONDS = 45  # an idempotent producer would retry for ever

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


async def produce(
    kafka: KafkaSettings, partitions: int, ledger: Ledger, backfill: bool, rate: float | None
) -> int:
    """Send the new events, at most `rate` a second, and return their number once all are acknowledged."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry
    producer = new_producer(kafka)
    outbox = Outbox(producer)
    topic = kafka.topic("events")
    per_round = min(max(1, int(rate * PACING_SECONDS)), ROUND) if rate else ROUND
    receipts: list[int] = []

    async def end_round() -> None:
        """Once Kafka has a round's events, its receipts leave with the next round."""
        await asyncio.wait_for(outbox.deliver(), ACK_SECONDS)
        if receipts:
            value = RECEIPTS.version + np.array(receipts, "<u8").tobytes()
            outbox.add(TopicPartition(kafka.topic(TOPIC), 0), [(topic_id, value)])
            receipts.clear()

    try:
        await producer.start()
        # Receipts hold for this very topic, so that one that was deleted and made again gets everything.
        topic_id = (await topic_ids(producer, [topic]))[topic].encode()
        await ledger.look_up(kafka, topic_id)
        sent, due = 0, 0.0
        for key, value, headers, receipt in messages(ledger, backfill):
            if rate and not sent % per_round:
                await asyncio.sleep(due - time.monotonic())
                due = max(due, time.monotonic() - PACING_SECONDS) + per_round / rate  # no burst after a stall
            outbox.add(partition_of_key(topic, partitions, key), [(key, value)], headers)
            if receipt:
                receipts.append(receipt)
            sent += 1
            if not sent % per_round or outbox.full:
                await end_round()
        await end_round()
        await end_round()  # the last receipts
    except (KafkaError, TimeoutError) as error:
        cause = str(error) or f"no reply for {ACK_SECONDS} s"
        raise ClusterError(
            f"Kafka at {kafka.broker} failed: {cause}. Run the same command again: nothing counts twice"
        ) from None
    finally:
        await abandon(producer)
    return sent

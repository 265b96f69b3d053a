"""The generated shop as endless live traffic."""

import asyncio
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from rulestream.client import Client, KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream_service.demo.shop import Event, Shop

STEP = 0.01


def paced(shop: Shop, rate: float) -> Iterator[list[Event]]:
    """Yield the catalogue, then whichever events have fallen due. After a stall it does not catch up."""
    yield shop.catalogue()
    events, last, due = shop.events(), time.monotonic(), 0.0
    while True:
        now = time.monotonic()
        due, last = due + rate * min(now - last, 0.25), now
        yield list(islice(events, int(due)))
        due %= 1


def send_to_kafka(shop: Shop, rate: float, kafka: KafkaSettings) -> None:
    """Send until SIGTERM or SIGINT."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Client(kafka) as client:
        asyncio.run(ensure_topics(kafka, ("events",)))
        for events in paced(shop, rate):
            for event in events:
                client.send(event)
            time.sleep(STEP)

"""A steady stream of shop events, written to Kafka and to a file alike."""

import threading
import time
from itertools import chain

import msgspec
from confluent_kafka import Producer

from rulestream_service.demo.shop import Shop

START = 1_700_000_000


class Load(threading.Thread):
    """Clicks, ratings and closes, keyed by visitor. Every other one has no id, so only the marks guard it."""

    def __init__(self, kafka, path, rate, seed):
        super().__init__(daemon=True)
        self._kafka, self._path, self._rate, self._shop = kafka, path, rate, Shop(seed)
        self._stopping, self._failures = threading.Event(), []
        self._producer = Producer(
            {"bootstrap.servers": kafka.broker, "enable.idempotence": True, "linger.ms": 200, "log_level": 0}
        )
        self.expected = set()  # (user, time) of each event that is owed an answer

    def run(self):
        began = time.monotonic()
        with self._path.open("wb") as file:
            for number, event in enumerate(chain(self._shop.catalogue(), self._shop.events())):
                if self._stopping.wait(max(0, began + number / self._rate - time.monotonic())):
                    return
                event |= {"time": START + number} | ({"id": f"e{number}"} if number % 2 else {})
                file.write((value := msgspec.json.encode(event)) + b"\n")
                key = event.get("user") or event["item"]
                self._producer.produce(self._kafka.topic("events"), value, key, on_delivery=self._delivered)
                self._producer.poll(0)
                if "user" in event:
                    self.expected.add((event["user"], event["time"]))

    def _delivered(self, error, _):
        if error:
            self._failures.append(error)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        assert not self._producer.flush(120) and not self._failures, self._failures

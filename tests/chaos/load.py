"""A steady stream of events, written to Kafka and to a file alike."""

import threading
import time
from contextlib import contextmanager

import msgspec
from confluent_kafka import Producer

from tests.chaos.story import story


class Load(threading.Thread):
    def __init__(self, kafka, path, rate, seed, by_device=False):
        """Events are keyed by user, so a login may overtake its anonymous clicks, unless `by_device`."""
        super().__init__(daemon=True)
        self._kafka, self._path, self._rate, self._seed = kafka, path, rate, seed
        self._key_fields = ("session", "user", "item") if by_device else ("user", "session", "item")
        self._stopping = threading.Event()
        self._sending = threading.Lock()
        self._failures = []
        self._producer = self._connect()
        self.sent_at = {}  # for each event that is owed an answer, by its own time
        self.available = {}  # by item, as last announced
        self.forgotten = set()

    def _connect(self):
        config = {"bootstrap.servers": self._kafka.broker, "enable.idempotence": True, "log_level": 0}
        return Producer(config | {"linger.ms": 200})

    def run(self):
        due = time.monotonic()
        with self._path.open("wb") as file:
            for event in story(self._seed):
                due = max(due, time.monotonic() - 1) + 1 / self._rate
                if self._stopping.wait(max(0, due - time.monotonic())):
                    return
                value = msgspec.json.encode(event)
                key = next(event[field] for field in self._key_fields if field in event)
                with self._sending:
                    self._producer.produce(
                        self._kafka.topic("events"), value, key, on_delivery=self._delivered
                    )
                    self._producer.poll(0)
                file.write(value + b"\n")
                self._note(event)

    def _note(self, event):
        if event["type"] == "item":
            self.available[event["item"]] = event.get("available", True)
        else:
            self.sent_at[event["time"]] = time.time()
        if event["type"] == "forget":
            self.forgotten.add(event["user"])

    def _delivered(self, error, _):
        if error:
            self._failures.append(error)

    def _flush(self):
        assert not self._producer.flush(120) and not self._failures, self._failures

    @contextmanager
    def paused(self):
        """It goes on with a new producer, which knows nothing of what the topic was."""
        with self._sending:
            self._flush()
            yield
            self._producer = self._connect()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        self._flush()

"""Real `rulestream worker` processes, and the two ends of their topics."""

import asyncio
import functools
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

import msgspec
from aiokafka.admin import NewTopic
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from rulestream.runtime.kafka.reader import WAIT_MS
from rulestream.runtime.kafka.topics import admin_client, ensure_topics
from rulestream.runtime.kernels import warm_up
from tests.broker import free_port

compile_once = functools.cache(warm_up)  # or a worker would take longer to start than a test waits

RULESTREAM = [sys.executable, "-m", "rulestream_service"]


def until(condition, seconds=120, every=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition.__qualname__}")
        time.sleep(every)
    return value


def click(user, item, **more):
    return {"type": "click", "user": user, "item": item, **more}


def cluster_flags(kafka):
    return [
        "--broker",
        kafka.broker,
        "--topic-prefix",
        kafka.topic_prefix,
        f"--partitions={kafka.partitions}",
    ]


def administer(kafka, call):
    async def run():
        async with admin_client(kafka) as admin:
            return await call(admin)

    return asyncio.run(run())


def topic_exists(kafka, name):
    return kafka.topic(name) in administer(kafka, lambda admin: admin.list_topics())


def create_topic(kafka, name, partitions, **config):
    topic = NewTopic(kafka.topic(name), partitions, 1, topic_configs=config)
    administer(kafka, lambda admin: admin.create_topics([topic]))
    until(lambda: topic_exists(kafka, name))


def delete_topic(kafka, name):
    """A running worker may have made it again by the time this returns."""
    administer(kafka, lambda admin: admin.delete_topics([kafka.topic(name)]))


@contextmanager
def frozen(*workers):
    """Inside, no fetch of theirs is still waiting at the broker."""
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(WAIT_MS / 1000 + 0.3)
        yield
    finally:
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)


class Worker:
    def __init__(self, kafka, folder, *flags, program=RULESTREAM):
        self.folder, self.port, self.metrics_port = Path(folder), free_port(), free_port()
        self.log = self.folder.with_name(self.folder.name + ".log")
        own = [f"--data-dir={folder}", f"--port={self.port}", f"--metrics-port={self.metrics_port}"]
        self._own = ["worker", *cluster_flags(kafka), *own]
        self.configure(*flags, program=program)

    def configure(self, *flags, program=RULESTREAM):
        """Choose what the next start runs."""
        self._command = [*program, *self._own, *map(str, flags)]

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"{self.log}:\n{self.log.read_text()[-6000:]}", file=sys.stderr)

    def start(self):
        compile_once()
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        return self

    def kill(self, wipe=False):
        self.process.kill()
        self.process.wait()
        if wipe:
            shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def get(self, path):
        """Return a page of the metrics port, or None if it fails."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=10) as page:
                return page.read().decode()
        except OSError:
            return None

    def is_ready(self):
        assert self.process.poll() is None, f"the worker ended:\n{self.log.read_text()[-3000:]}"
        return self.get("/readyz") is not None

    def wait_ready(self, seconds=120):
        until(self.is_ready, seconds)
        return self

    def wait_for_log(self, text, seconds=60):
        until(lambda: text in self.log.read_text(), seconds)

    def metrics(self):
        """Return the samples, under names such as "events_total/click"."""
        return {
            "/".join([sample.name.removeprefix("rulestream_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(until(lambda: self.get("/metrics")))
            for sample in family.samples
        }


def produce(kafka, events, topic="events", key=None, **config):
    """Send dicts as JSON and anything else as it is, as a site would, with librdkafka."""
    producer, failures = Producer({"bootstrap.servers": kafka.broker, "log_level": 0, **config}), []
    for number, event in enumerate(events, 1):
        value = msgspec.json.encode(event) if isinstance(event, dict) else event
        report = lambda error, _: error and failures.append(error)  # noqa: E731
        producer.produce(kafka.topic(topic), value, key and key(event), on_delivery=report)
        if number % 20_000 == 0:
            producer.flush()
    assert not producer.flush(60) and not failures, failures


class Tail:
    """Reads a topic."""

    def __init__(self, kafka, topic="recommendations", from_start=True):
        config = {"bootstrap.servers": kafka.broker, "group.id": uuid.uuid4().hex, "log_level": 0}
        self.consumer = Consumer(config | {"enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
        asyncio.run(ensure_topics(kafka, (topic,)))
        tps = [TopicPartition(kafka.topic(topic), p, OFFSET_BEGINNING) for p in range(kafka.partitions)]
        for tp in () if from_start else tps:
            tp.offset = self.consumer.get_watermark_offsets(tp)[1]
        self.consumer.assign(tps)
        self.answers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def poll(self, seconds=0.05):
        return [message for message in self.consumer.consume(10_000, seconds) if not message.error()]

    def messages(self, count):
        found = []
        until(lambda: found.extend(self.poll()) or len(found) >= count, every=0)
        return found

    def answer(self, event, seconds=120):
        """Wait for the answer to the event with this id."""

        def arrived():
            answers = [msgspec.json.decode(message.value()) for message in self.poll()]
            self.answers.update((answer["event"], answer) for answer in answers)
            return self.answers.get(event)

        return self.answers.get(event) or until(arrived, seconds, every=0)

"""Starts workers and peers, drives them, and reads their meters."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.traffic import visitor
from rulestream.runtime.kafka.settings import KafkaSettings
from tests.workers import Worker, produce, until


def fresh_topics(broker, **settings):
    return KafkaSettings(broker=broker, topic_prefix=f"bench-{uuid.uuid4().hex[:8]}", **settings)


@contextmanager
def workers(kafka, count=1, *flags):
    """Yield workers that have shared out the partitions."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        group = [stack.enter_context(Worker(kafka, f"{folder}/{n}", *flags)) for n in range(count)]
        share = kafka.partitions // count
        until(lambda: all(w.is_ready() and w.metrics()["table_rows/partitions"] == share for w in group))
        yield group


@contextmanager
def peer(name, kafka):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", f"benchmarks.kafka.{name}", kafka.broker, kafka.topic_prefix, folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()


def cpu_seconds(process):
    """User and system time of all its threads. This works until the process has been waited for."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process, kind="VmRSS"):
    """`VmHWM` is the peak."""
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{kind}:")[1].split()[0]) / 1024


def meters(group):
    total = Counter()
    for worker in group:
        total.update(worker.metrics() | {"cpu": cpu_seconds(worker.process)})
    total["events"] = sum(count for name, count in total.items() if name.startswith("events_total/"))
    return total


def send(kafka, events, rate=None):
    """Produce events keyed by visitor: all at once, or at so many a second."""

    def paced():
        began = time.monotonic()
        for number, event in enumerate(events):
            if (early := began + number / rate - time.monotonic()) > 0:
                time.sleep(early)
            yield event

    produce(kafka, paced() if rate else events, key=visitor, **{"enable.idempotence": True})


def drive(kafka, group, events, rate=None):
    """Send events, wait until they are taken in and their rules are mined, and return the meters' rise."""
    before = meters(group)
    send(kafka, events, rate)

    def settled():
        now = meters(group)
        behind = now["table_rows/unmined_articles"] + now["lag_records/count"] + now["lag_records/model"]
        return now["events"] - before["events"] >= len(events) and not behind

    until(settled, 1800, every=0.25)
    rise = meters(group)
    rise.subtract(before)
    return rise


def hit_rate(rise):
    return (
        sum(count for meter, count in rise.items() if meter.startswith("hits_total/"))
        / rise["predictions_total"]
    )


def quantile(rise, histogram, share):
    """The upper bound of the bucket that holds this quantile."""
    buckets = {
        float(name.split("/")[1]): n for name, n in rise.items() if name.startswith(f"{histogram}_bucket/")
    }
    return min(bound for bound, count in buckets.items() if count >= share * buckets[float("inf")])

"""Moves a deployment under load: from `serve` to a few partitions, then to more, then to `serve` again."""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream_service.demo.shop import Shop
from tests.backup.commands import counts_in, run
from tests.broker import any_broker
from tests.chaos.checks import wait_for_checkpoints
from tests.servers import Server, call, items_of
from tests.site import parse_counts
from tests.workers import RULESTREAM, Worker, cluster_flags, until

# The counts of a replay are the same only while no row has to drop a rule.
UNCAPPED = ["--max-heads=100000", "--max-support=100000000"]
POSTS_A_SECOND = 10


class Site(threading.Thread):
    """Posts a shop's events to whichever server is in front, and keeps them in a file."""

    def __init__(self, path, rate):
        super().__init__(daemon=True)
        shop = Shop(0)
        self._events, self._path, self._rate = chain(shop.catalogue(), shop.events()), path, rate
        self._lock, self._time = threading.Lock(), time.time() - 600
        self.front, self.users, self.count, self.failure = None, {}, 0, None

    def run(self):
        while not self.failure:
            time.sleep(1 / POSTS_A_SECOND)
            with self._lock:
                if self.front:
                    self._post(list(islice(self._events, self._rate // POSTS_A_SECOND)))

    def _post(self, events):
        for event in events:
            self.count += 1
            event["time"] = self._time + self.count / 1000
            self.users[event.get("user")] = None
        with self._path.open("a") as file:
            file.writelines(json.dumps(event) + "\n" for event in events)
        if (reply := call(self.front, "/v1/events", events))[0] != 202:
            self.failure = reply

    def post_to(self, server):
        with self._lock:
            self.front = server
        assert not self.failure, self.failure

    def lists(self, server):
        users = list(filter(None, self.users))[-100:]
        return [items_of(call(server, "/v1/recommend", {"user": user})[1]) for user in users]


def shared(before, after):
    """The share of entries that are in both of a user's lists."""
    both = sum(len(set(one) & set(other)) for one, other in zip(before, after, strict=True))
    return both / sum(map(len, before))


def command(*arguments):
    subprocess.run([*RULESTREAM, *map(str, arguments)], check=True, capture_output=True)


@contextmanager
def stopwatch(laps):
    began = time.monotonic()
    yield
    laps.append(time.monotonic() - began)


def settled(kafka, worker):
    until(lambda: not any(lag for name, lag in worker.metrics().items() if name.startswith("lag")), every=0.5)
    wait_for_checkpoints(kafka)


def moves(kafka, more, folder, rate, seconds, do=command):
    """Return each move's pause and share of entries kept, the counts that differ, and the events sent."""
    site, larger = (
        Site(folder / "events.jsonl", rate),
        replace(kafka, topic_prefix=kafka.topic_prefix + "-more", partitions=more),
    )
    pauses, kept, file = [], [], folder / "backup"
    site.start()
    with ExitStack() as stack:
        first = stack.enter_context(Server(folder / "first", *UNCAPPED)).wait_ready()
        site.post_to(first)
        until(lambda: len(site.users) > 20)  # the catalogue comes first
        time.sleep(seconds)
        site.post_to(None)  # `serve` has no log to read on in, so its posts must wait
        time.sleep(3)  # not needed for a move: it lets the last weights out, to compare the lists
        before = site.lists(first)
        with stopwatch(pauses):
            do("backup", "--url", f"http://127.0.0.1:{first.port}", file)
            do("restore", file, *cluster_flags(kafka))
            few = stack.enter_context(Worker(kafka, folder / "few", "--checkpoint-seconds=1")).wait_ready()
        first.kill()
        kept.append(shared(before, site.lists(few)))

        site.post_to(few)
        time.sleep(seconds)
        do("backup", *cluster_flags(kafka), file)
        do("restore", file, *cluster_flags(larger))
        many = stack.enter_context(Worker(larger, folder / "many", "--checkpoint-seconds=1")).wait_ready()
        site.post_to(None)  # not needed either: only to compare the lists
        settled(kafka, few)
        settled(larger, many)
        kept.append(shared(site.lists(few), site.lists(many)))
        pauses.append(0.0)
        few.kill()

        site.post_to(many)
        time.sleep(seconds)
        site.post_to(None)
        with stopwatch(pauses):
            settled(larger, many)
            do("backup", "--url", f"http://127.0.0.1:{many.port}", file)
            do("restore", file, "--data-dir", folder / "last")
            last = stack.enter_context(Server(folder / "last")).wait_ready()
        kept.append(shared(site.lists(many), site.lists(last)))
        many.kill()
        site.post_to(last)
        time.sleep(seconds / 2)
        site.post_to(None)
    site.failure = "it is over"
    found = counts_in(folder / "last")
    lines = run("counts", folder / "events.jsonl", *UNCAPPED).splitlines()
    expected = parse_counts(line for line in lines if line.startswith("{"))
    differing = [key for key in found | expected if found.get(key) != expected.get(key)]
    return list(zip(pauses, kept, strict=True)), differing, site.count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="events a second")
    parser.add_argument("--seconds", type=float, default=20, help="of load between two moves")
    given = parser.parse_args()
    with any_broker() as broker, tempfile.TemporaryDirectory() as folder:
        kafka = KafkaSettings(broker=broker, topic_prefix=f"moves-{uuid.uuid4().hex[:8]}", partitions=4)
        steps, differing, events = moves(kafka, 16, Path(folder), given.rate, given.seconds)
    print("| Move | Posts wait, seconds | Entries kept in the lists |\n|---|---|---|")
    for name, (pause, kept) in zip(
        ["`serve` to 4 partitions", "4 to 16", "16 to `serve`"], steps, strict=True
    ):
        print(f"| {name} | {pause:.1f} | {kept:.1%} |")
    print(f"\n{events:,} events; {len(differing):,} lines of counts differ from a replay")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())

"""Backup, restore and export of a large state: their time, and their memory."""

import os
import random
import subprocess
import tempfile
import time
import uuid
from collections import deque
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import msgspec

from benchmarks import traffic
from benchmarks.report import arguments, print_table
from rulestream.runtime.folder import NAME, save
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.runtime.store import Store
from rulestream.settings import Settings
from tests.broker import any_broker
from tests.workers import RULESTREAM

CLICKS = 4  # for each visitor
SAVED_AT_ONCE = 50_000


def clicks(first, last, size, began):
    """Each visitor meets an article of their own number, so that there are as many articles."""
    chance = random.Random(first)
    for user in range(first, last):
        items = [user, *(int(size * chance.random() ** 2) for _ in range(CLICKS - 1))]
        for n, item in enumerate(items):
            click = {"type": "click", "user": f"user-{user}", "item": f"sku-{item}", "respond": False}
            yield Line(CLICKS * user + n, 1000 * (began + 600 * user / size), msgspec.json.encode(click))


def build(data_dir, size):
    local, began = LocalRuntime(Settings(sources=())), traffic.START
    local.engine.recommender.lead(False)
    local.model_changes = {}
    with closing(Store(data_dir / NAME)) as store:
        for first in range(0, size, SAVED_AT_ONCE):
            deque(local.replay(clicks(first, min(first + SAVED_AT_ONCE, size), size, began)), 0)
            save(local, store)


def measured(*arguments):
    """Run a command. Return its seconds, its CPU seconds and its peak memory in MB."""
    began = time.monotonic()
    process = subprocess.Popen([*RULESTREAM, *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    size = arguments(__doc__, size=100_000).size
    with any_broker() as broker, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        building = get_context("spawn").Process(target=build, args=(folder / "first", size))
        building.start()
        building.join()
        file = folder / "backup"
        cluster = ["--broker", broker, "--topic-prefix", f"moving-{uuid.uuid4().hex[:8]}"]
        export = ["export", "--data-dir", folder / "first", "--min-visitors=1", "--out"]
        runs = {
            "`backup --data-dir`": measured("backup", "--data-dir", folder / "first", file),
            "`restore --data-dir`": measured("restore", file, "--data-dir", folder / "second"),
            "`restore --broker`, 16 partitions": measured("restore", file, *cluster, "--partitions=16"),
            "`backup --broker`": measured("backup", *cluster, folder / "again"),
            "`export` to CSV": measured(*export, folder / "lists.csv"),
        }
        print(f"{size:,} articles and as many visitors; the file has {file.stat().st_size / 1e6:,.0f} MB\n")
    rows = [[name, f"{wall:.1f}", f"{cpu:.1f}", f"{peak:,.0f}"] for name, (wall, cpu, peak) in runs.items()]
    print_table(["Command", "Seconds", "CPU seconds", "Peak MB"], rows)
    print(
        f"`export`, with its start and loading: {size / runs['`export` to CSV'][1]:,.0f} lists a CPU-second"
    )


if __name__ == "__main__":
    main()

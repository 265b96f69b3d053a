"""The file commands on a small and a ten times larger history."""

import csv
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from benchmarks import traffic
from benchmarks.report import arguments, print_table
from tests.broker import any_broker
from tests.workers import RULESTREAM

SIZES = (50_000, 500_000)


def clicks_of(sessions, count):
    """Return (user, item, time) for visits that overlap."""
    clicks = []
    for n, session in enumerate(sessions, 1):
        clicks += [(n, int(item), 1_700_000_000 + 5 * n + 30 * p) for p, item in enumerate(session)]
        if len(clicks) >= count:
            break
    return sorted(clicks, key=lambda click: click[2])[:count]


def as_json(click, **more):
    return msgspec.json.encode(dict(zip(("user", "item", "time"), click, strict=True), type="click", **more))


def write(folder, clicks):
    (folder / "clicks.jsonl").write_bytes(b"\n".join(map(as_json, clicks)))
    with (folder / "clicks.csv").open("w", newline="") as file:  # by item, so that it needs sorting
        csv.writer(file).writerows([("userId", "itemId", "timestamp"), *sorted(clicks, key=lambda c: c[1])])


def write_for_miners(folder, clicks):
    baskets = defaultdict(list)
    for user, item, _ in clicks:
        baskets[user].append(item)
    (folder / "baskets.txt").write_text("".join(" ".join(map(str, b)) + "\n" for b in baskets.values()))
    with (folder / "table.csv").open("w", newline="") as file:
        rows = [
            (item % 7, item % 11, user % 5, at % 13, item % 7 > user % 5) for user, item, at in clicks[::10]
        ]
        csv.writer(file).writerows([("a", "b", "c", "d", "label"), *rows])


def run(folder, command):
    """Return a command's seconds, start-up included."""
    began, words = time.perf_counter(), [*RULESTREAM, *command.split()]
    with open(folder / "out", "wb") as out:
        subprocess.run(words, cwd=folder, check=True, stdout=out, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def time_commands(sessions, broker):
    runs = defaultdict(list)
    for size in (SIZES[0] // 10, *SIZES):  # the first round only compiles kernels
        clicks = clicks_of(sessions, size)
        target = Counter(item for _, item, _ in clicks).most_common(1)[0][0]
        commands = {
            "replay clicks.jsonl": "",
            "replay clicks.csv": "",
            "counts clicks.jsonl": "",
            "send clicks.jsonl": f"--broker {broker} --topic-prefix bench-files",
            "evaluate clicks.jsonl --no-each-source": "",
            "mine asarm baskets.txt": f"--target {target}",
            "mine families baskets.txt --min-support 0.1%": "--min-confidence 0.2",
            "classify table.csv --method cmar": "",
        }
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), clicks)
            write_for_miners(Path(folder), clicks)
            for command, flags in commands.items():
                runs[command].append(run(Path(folder), f"{command} {flags}"))
    rows = [[f"`{command}`", *(f"{seconds:.1f}" for seconds in each[1:])] for command, each in runs.items()]
    print_table(["Command", *(f"Seconds, {size:,} clicks" for size in SIZES)], rows)


def main():
    with any_broker() as broker:
        time_commands(list(traffic.sessions(arguments(__doc__).data)), broker)


if __name__ == "__main__":
    main()

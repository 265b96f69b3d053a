"""Events a second in `replay`: of clicks, of single purchases and of baskets of about ten."""

import shlex
import subprocess
import tempfile
import time
from itertools import chain, islice
from pathlib import Path

import msgspec

from benchmarks import quality_logs, traffic
from benchmarks.report import arguments, at_least, print_marks
from tests.workers import RULESTREAM

CLICKS, GENERATED_LINES, CUSTOMERS = 500_000, 200_000, 10_000


def generated_orders(size):
    items = islice(chain.from_iterable(traffic.generated_sessions()), GENERATED_LINES)
    for n, basket in enumerate(zip(*[items] * size, strict=False)):
        about = {"user": f"u{n % CUSTOMERS}", "time": traffic.START + 60 * n}
        yield {"type": "click", "action": "purchase", "items": basket, **about}


def orders(data, name, size):
    """Purchases get no answer, as in a backfill. A public set has a request for each customer among them."""
    events = quality_logs.LOG_SETS[name](data / name, True) if data else generated_orders(size)
    for event in events:
        asks = bool(event.pop("groups", None) and event.pop("wanted"))
        yield event | {"respond": asks}


def events_a_second(command, file):
    """By the clock, start-up included."""
    began = time.perf_counter()
    subprocess.run([*command, "replay", file, "--out", "/dev/null"], check=True, stderr=subprocess.DEVNULL)
    return file.read_bytes().count(b"\n") / (time.perf_counter() - began)


def main():
    """`--beside` is another Rulestream's command, such as an earlier release's, to time on the same files."""
    given = arguments(__doc__, beside="")
    clicks = (click | {"id": None} for click in traffic.clicks(given.data, CLICKS))
    workloads = {
        "clicks, each answered": (clicks, 25_000),
        "single purchases": (orders(given.data, "amazon-beauty", 1), 12_000),
        "baskets of about ten": (orders(given.data, "complete-journey", 10), 4000),
    }
    marks = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "events.jsonl")
        for name, (events, mark) in workloads.items():
            file.write_bytes(msgspec.json.Encoder().encode_lines(events))
            rate = events_a_second(RULESTREAM, file)
            other = given.beside and f"{events_a_second(shlex.split(given.beside), file):,.0f}"
            marks.append(at_least(f"`replay` of {name}, a second", rate, mark, beside=other))
    return marks


if __name__ == "__main__":
    print_marks(main())

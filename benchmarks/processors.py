"""What the image's portable kernels cost, beside those compiled for this very processor. It needs x86-64-v3.

The first run compiles the kernels for each level, which takes some minutes.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import msgspec

from benchmarks import traffic
from benchmarks.report import arguments, print_table
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from tests.broker import CACHE

LEVELS = ("native", "x86-64-v3", "generic")
BATCH, ROUNDS = 500, 3


def events_a_cpu_second(events):
    warm_up()
    runtime, began = LocalRuntime(Settings()), time.process_time()
    for start in range(0, len(events), BATCH):
        batch = events[start : start + BATCH]
        runtime.feed(map(msgspec.json.encode, batch), float(batch[-1]["time"]))
    return len(events) / (time.process_time() - began)


def measure(level, loads):
    """numba reads its variables when it is imported, so each level needs a new process."""
    env = {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": f"{CACHE}/kernels/{level}"}
    with (
        patch.dict(os.environ, {} if level == "native" else env),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return list(pool.map(events_a_cpu_second, loads))


def main():
    data = arguments(__doc__).data
    loads = traffic.clicks(data, 60_000), traffic.ratings(data, 6_000)
    rounds = [{level: measure(level, loads) for level in LEVELS} for _ in range(ROUNDS)]
    best = {level: [max(one[level][load] for one in rounds) for load in range(2)] for level in LEVELS}
    rows = [
        [
            level,
            *(f"{rate:,.0f} ({rate / full:.0%})" for rate, full in zip(rates, best["native"], strict=True)),
        ]
        for level, rates in best.items()
    ]
    print_table(["Kernels", "Clicks a CPU-second", "Ratings a CPU-second"], rows)


if __name__ == "__main__":
    main()

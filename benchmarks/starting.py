"""Seconds to start: once with no kernel compiled, and otherwise the median of five."""

import os
import subprocess
import tempfile
import time
from statistics import median

from benchmarks.kafka import rig
from benchmarks.report import at_most, print_marks
from tests.broker import any_broker
from tests.workers import RULESTREAM, until


def seconds(action, before=lambda: None):
    def once():
        before()
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return median(once() for _ in range(5))


def command(*words):
    return lambda: subprocess.run([*RULESTREAM, *words], capture_output=True, check=True)


def first_demo():
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        environment = os.environ | {"NUMBA_CACHE_DIR": empty}
        subprocess.run([*RULESTREAM, "demo"], env=environment, capture_output=True, check=True)
        return time.perf_counter() - began


def main():
    with any_broker() as broker, rig.workers(rig.fresh_topics(broker)) as [worker]:
        ready = seconds(lambda: until(worker.start().is_ready, every=0.05), worker.stop)
    return [
        at_most("The first `demo`, which compiles, seconds", first_demo(), 40),
        at_most("`--help`, seconds", seconds(command("--help")), 0.5, ".2f"),
        at_most("A worker's start, seconds", ready, 3, ".1f"),
    ]


if __name__ == "__main__":
    print_marks(main())

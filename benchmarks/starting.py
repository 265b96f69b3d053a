"""Seconds to start, with the kernels already compiled. Each is the median of five."""

import subprocess
import time
from statistics import median

from benchmarks.kafka import rig
from benchmarks.report import print_table
from tests.broker import any_broker
from tests.workers import RULESTREAM, until

CLICK = b'{"type": "click", "user": "u", "item": "a"}'


def seconds(action, before=lambda: None):
    def once():
        before()
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return median(once() for _ in range(5))


def command(*words):
    return lambda: subprocess.run([*RULESTREAM, *words], input=CLICK, capture_output=True, check=True)


def main():
    times = {"`--help`": seconds(command("--help")), "`replay` of one click": seconds(command("replay", "-"))}
    with any_broker() as broker, rig.workers(rig.fresh_topics(broker)) as [worker]:
        times["A worker, until ready"] = seconds(
            lambda: until(worker.start().is_ready, every=0.05), worker.stop
        )
    print_table(["Start", "Seconds"], [[name, f"{took:.2f}"] for name, took in times.items()])
    return list(times.values())


if __name__ == "__main__":
    main()

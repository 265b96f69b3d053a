"""Runs the headline benchmarks on one broker, and sets their figures beside the project's marks."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import growth, http_cost, latency, peers, replaying, starting, throughput
from benchmarks.kafka import ratings
from benchmarks.report import print_marks
from tests.broker import any_broker

HEADLINES = (http_cost, latency, ratings, replaying, starting, throughput, peers, growth)


def run(module):
    """Each gets a process of its own, so that none inherits another's garbage."""
    print(f"## {module.__doc__.splitlines()[0]}\n", flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        marks = process.submit(module.main).result()
    print_marks(marks)
    return marks


def main():
    with any_broker() as os.environ["KAFKA_BOOTSTRAP"]:
        marks = [mark for module in HEADLINES for mark in run(module)]
    print("## Headlines\n")
    print_marks(marks)


if __name__ == "__main__":
    main()

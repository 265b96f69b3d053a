"""A worker's memory and start with --size titled articles of five more attributes. Try 1000000."""

import numpy as np

from benchmarks.catalogue import announcements
from benchmarks.kafka import rig
from benchmarks.kafka.capacity import peak, seconds
from benchmarks.report import arguments, print_table
from tests.broker import any_broker
from tests.workers import until

AT_ONCE, VISITS = 100_000, 10_000


def visits(size, random):
    for user, start in enumerate(random.integers(size, size=VISITS).tolist()):
        for step in range(4):
            yield {"type": "click", "user": f"u{user}", "item": f"sku-{(start + 997 * step) % size}"}


def main():
    size, random = arguments(__doc__, size=100_000).size, np.random.default_rng(0)
    with any_broker() as broker, rig.workers(kafka := rig.fresh_topics(broker)) as [worker]:
        for first in range(0, size, AT_ONCE):
            rig.drive(kafka, [worker], list(announcements(first, min(first + AT_ONCE, size), random)))
        rig.drive(kafka, [worker], list(visits(size, random)))
        held = worker.metrics()
        assert held["table_rows/listings"] == held["table_rows/model_articles"] == size
        rows = [["Peak memory while learning", peak(worker)], ["SIGTERM to exit", seconds(worker.stop)]]
        rows.append(["Ready, from its own disk", seconds(lambda: until(worker.start().is_ready, 600))])
        rows.append(["Peak memory after that", peak(worker)])
    print_table(["One worker with every partition", f"{size:,} titled articles"], rows)


if __name__ == "__main__":
    main()

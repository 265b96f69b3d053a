"""Ratings answered per CPU-second through real Kafka, by a worker that holds a million of them."""

import time

from benchmarks.kafka import rig
from benchmarks.rating_data import START, generate
from benchmarks.report import at_least, print_marks, print_table
from tests.broker import any_broker
from tests.workers import until

LOADED, MEASURED, PACE = 1_000_000, 10_000, 500


def is_quiet(worker):
    before = rig.cpu_seconds(worker.process)
    time.sleep(3)
    return rig.cpu_seconds(worker.process) - before < 0.15


def main():
    columns = (column.tolist() for column in generate(LOADED + 2 * MEASURED))
    events = [
        {"type": "rating", "user": f"u{user}", "item": str(item), "rating": value, "time": START + n}
        for n, (user, item, value) in enumerate(zip(*columns, strict=True))
    ]
    phases = {
        "loading, unanswered": ([event | {"respond": False} for event in events[:LOADED]], None),
        "answered, all at once": (events[LOADED:-MEASURED], None),
        f"answered, at {PACE} a second": (events[-MEASURED:], PACE),
    }
    rows, speeds = [], []
    with any_broker() as broker, rig.workers(kafka := rig.fresh_topics(broker)) as group:
        for name, (some, rate) in phases.items():
            until(lambda: is_quiet(group[0]))  # or this phase would pay for the last one's fits and sweeps
            rise = rig.drive(kafka, group, some, rate)
            misses = sum(count for meter, count in rise.items() if meter.startswith("budget_misses"))
            figures = (len(some) / rise["cpu"], rise["answers_total"], rise["ranker_total/lessons"], misses)
            speeds.append(figures[0])
            rows.append([name, *(f"{figure:,.0f}" for figure in (*figures, rig.memory_mb(group[0].process)))])
    print_table(["Ratings", "Per CPU-second", "Answers", "Lessons", "Budget misses", "Memory, MB"], rows)
    return [
        at_least(f"Answered ratings per CPU-second, at {PACE} a second", speeds[2], 2000),
        at_least("Answered ratings per CPU-second, under backlog", speeds[1], 5000),
    ]


if __name__ == "__main__":
    print_marks(main())

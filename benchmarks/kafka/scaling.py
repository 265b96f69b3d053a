"""CPU for each click under backlog, with 1, 2 and 4 workers."""

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from tests.broker import any_broker

CLICKS = 120_000


def main():
    clicks, rows = traffic.clicks(arguments(__doc__).data, CLICKS), []
    with any_broker() as broker:
        for count in (1, 2, 4):
            with rig.workers(kafka := rig.fresh_topics(broker), count) as group:
                rise = rig.drive(kafka, group, clicks)
            rows.append(
                [
                    count,
                    f"{1e6 * rise['cpu'] / len(clicks):.0f}",
                    f"{rise['rows_total/mined'] / len(clicks):.2f}",
                ]
            )
    print_table(["Workers", "CPU µs a click, all workers", "Re-mines a click"], rows)


if __name__ == "__main__":
    main()

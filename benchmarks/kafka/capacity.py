"""Memory, start-up and failover with --size articles of 20 heads each and as many visitors. Try 1000000."""

import random
import time

from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from tests.broker import any_broker
from tests.workers import Tail, Worker, produce, until

BASKET = 5  # each article is in five baskets, with four others in each


def baskets(size):
    chance = random.Random(0)
    columns = [chance.sample(range(size), size) for _ in range(BASKET)]
    return [
        {"type": "click", "user": f"visitor-{n}", "items": [f"sku-{i}" for i in items], "respond": False}
        for n, items in enumerate(zip(*columns, strict=True))
    ]


def seconds(call):
    began = time.monotonic()
    call()
    return f"{time.monotonic() - began:.1f} s"


def peak(worker):
    return f"{rig.memory_mb(worker.process, 'VmHWM'):,.0f} MB"


def failover(kafka, survivor):
    """From kill -9 of one of two workers until every partition answers again."""
    with Worker(kafka, survivor.folder.with_name("second")) as victim, Tail(kafka) as tail:
        victim.wait_ready()
        until(lambda: survivor.is_ready() and survivor.metrics().get("lag_records/count-changelog") == 0)
        victim.kill()
        requests = [{"type": "request", "user": f"visitor-{n}", "id": str(n)} for n in range(100)]
        return seconds(lambda: (produce(kafka, requests), [tail.answer(one["id"]) for one in requests]))


def main():
    size, rows = arguments(__doc__, size=100_000).size, []
    with any_broker() as broker, rig.workers(kafka := rig.fresh_topics(broker)) as [worker]:
        worker.stop()
        rows.append(["Ready, with no data", seconds(lambda: worker.start().wait_ready())])
        rig.drive(kafka, [worker], baskets(size))
        held = worker.metrics()
        assert held["table_rows/articles"] == held["table_rows/visitors"] == size
        rows += [["Peak memory while learning", peak(worker)], ["SIGTERM to exit", seconds(worker.stop)]]
        rows.append(["Ready, from its own disk", seconds(lambda: worker.start().wait_ready())])
        worker.kill(wipe=not worker.stop())
        rows.append(["Ready, from an empty disk", seconds(lambda: worker.start().wait_ready())])
        rows.append(["Peak memory after that", peak(worker)])
        rows.append(["Answers again after kill -9 of one worker of two", failover(kafka, worker)])
    print_table(["One worker with every partition", f"{size:,} articles and visitors"], rows)


if __name__ == "__main__":
    main()

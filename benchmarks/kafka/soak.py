"""A worker's memory over --events clicks with endless new visitors and articles. Try 10000000."""

import random

from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from tests.broker import any_broker

STEPS = 10


def clicks(start, stop, chance):
    """Every fourth click brings a new visitor, and every eighth a new article. One in 50 is answered."""
    return [
        {
            "type": "click",
            "user": f"visitor-{n // 4}",
            "item": f"sku-{n // 8 - int(chance.expovariate(1 / 200))}",
            "respond": n % 50 == 0,
        }
        for n in range(start, stop)
    ]


def main():
    events, chance, rows = arguments(__doc__, events=1_000_000).events, random.Random(0), []
    cap, step = events // 50, events // STEPS
    caps = [f"--max-articles={cap}", f"--max-visitors={cap}"]
    with any_broker() as broker, rig.workers(kafka := rig.fresh_topics(broker), 1, *caps) as [worker]:
        for done in range(step, events + 1, step):
            rig.drive(kafka, [worker], clicks(done - step, done, chance))
            held = [
                worker.metrics()[f"table_rows/{name}"] for name in ("visitors", "articles", "model_articles")
            ]
            rows.append([f"{figure:,.0f}" for figure in (done, *held, rig.memory_mb(worker.process))])
    print_table([f"Events (caps of {cap:,})", "Visitors", "Articles", "In the model", "Memory, MB"], rows)


if __name__ == "__main__":
    main()

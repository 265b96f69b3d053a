"""Records per worker CPU-second from an existing topic, in which nine of ten are not about us.

The tenth is a view, or in the `shop` mix also a cart, an order, a refund, a rating or a login.
"""

from itertools import product

from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from tests.broker import any_broker
from tests.inputs.services import SCHEMAS, serving
from tests.inputs.topics import fill
from tests.inputs.writers import WRITERS, traffic, with_noise, written
from tests.workers import until

EVENTS_A_VISIT = 6


def _as_view(event, number):
    who = {name: event[name] for name in ("user", "session", "time", "id") if name in event}
    return who | {"type": "click", "action": "view", "item": event.get("item", f"item{number % 2000}")}


def measure(broker, registry, way, mix, size):
    kafka = rig.fresh_topics(broker)
    topic = f"theirs-{kafka.topic_prefix}"
    visits = size // 10 // EVENTS_A_VISIT
    events = traffic(visits=visits, users=visits // 2, items=2000)
    if mix == "views":
        events = [_as_view(event, n) for n, event in enumerate(events)]
    records = written(way, with_noise(events, each=9))
    fill(kafka, topic, [], kafka.partitions)
    with rig.workers(
        kafka, 1, f"--input={topic}={WRITERS[way][1]}", f"--schema-registry={registry}"
    ) as group:
        before = rig.meters(group)
        fill(kafka, topic, records, keys=(event["session"] for event in with_noise(events, each=9)))

        def settled():
            now = rig.meters(group)
            return now["events"] >= len(events) and not now["table_rows/unmined_articles"] and now

        spent = until(settled, 600, every=1)["cpu"] - before["cpu"]
    return [way, mix, f"{sum(map(len, records)) / len(records):,.0f}", f"{len(records) / spent:,.0f}"]


def main():
    given = arguments(__doc__, size=200_000, formats="segment,avro,tsv,snowplow,ga4", mixes="views,shop")
    with any_broker() as broker, serving(SCHEMAS) as registry:
        cases = product(given.formats.split(","), given.mixes.split(","))
        rows = [measure(broker, registry.url, way, mix, given.size) for way, mix in cases]
    print_table(["Written as", "Events", "Bytes a record", "Records a CPU-second"], rows)


if __name__ == "__main__":
    main()

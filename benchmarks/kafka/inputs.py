"""Records per worker CPU-second from an existing topic, in which nine of ten are not about us."""

from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from tests.broker import any_broker
from tests.inputs.services import SCHEMAS, serving
from tests.inputs.topics import fill
from tests.inputs.writers import WRITERS, traffic, with_noise, written
from tests.workers import until

EVENTS_A_VISIT = 6


def measure(broker, registry, way, size):
    kafka = rig.fresh_topics(broker)
    topic = f"theirs-{kafka.topic_prefix}"
    visits = size // 10 // EVENTS_A_VISIT
    events = traffic(visits=visits, users=visits // 2, items=2000)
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

        spent = until(settled, 600, every=0.25)["cpu"] - before["cpu"]
    return [way, f"{sum(map(len, records)) / len(records):,.0f}", f"{len(records) / spent:,.0f}"]


def main():
    given = arguments(__doc__, size=300_000, formats="segment,avro,tsv,snowplow,ga4")
    with any_broker() as broker, serving(SCHEMAS) as registry:
        rows = [measure(broker, registry.url, way, given.size) for way in given.formats.split(",")]
    print_table(["Written as", "Bytes a record", "Records a CPU-second"], rows)


if __name__ == "__main__":
    main()

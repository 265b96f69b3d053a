"""What following the model costs a worker for each click of a cluster that keeps up with 5,000 a second."""

import asyncio
import time

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from rulestream.model.model import Model
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.settings import Settings
from rulestream.stages.count.publishing import WHOLE_EVERY
from tests.broker import any_broker
from tests.chaos.checks import partitions
from tests.workers import until

RATE, WARM = 5000, 100_000


async def ends(kafka):
    async with Offsets(kafka) as offsets:
        return await offsets.ends(partitions(kafka, "model"))


def once_published_whole(kafka):
    """Wait out the sweep that follows a run, and return the model topic's ends."""

    def settled():
        before = asyncio.run(ends(kafka))
        time.sleep(3)
        after = asyncio.run(ends(kafka))
        return sum(after.values()) - sum(before.values()) < 4 * kafka.partitions and after

    return until(settled)


async def follow(kafka, starts, stops):
    """Return the CPU seconds and the bytes of a stretch of the model topic, read all at once."""
    feed, size = ModelFeed(Model(Settings()).apply), 0
    async with Reader(kafka, dict.fromkeys(starts)) as reader:
        async for fetched in reader.up_to(starts):
            await feed.handle(
                {tp: [r for r in records if r.offset < starts[tp]] for tp, records in fetched.items()}
            )
    async with Reader(kafka, starts) as reader:
        began = time.process_time()
        async for fetched in reader.up_to(stops):
            await feed.handle(fetched)
            size += sum(record.serialized_value_size for records in fetched.values() for record in records)
        return time.process_time() - began, size


def main():
    """By default it runs for one period of whole rows. A shorter run pays for them too, and so overstates."""
    given = arguments(__doc__, seconds=WHOLE_EVERY)
    clicks = traffic.clicks(given.data, WARM + int(RATE * given.seconds))
    timed = clicks[WARM:]
    with any_broker() as broker, rig.workers(kafka := rig.fresh_topics(broker)) as group:
        with rig.peer("follower", kafka) as follower:
            rig.drive(kafka, group, [click | {"respond": False} for click in clicks[:WARM]])
            starts = once_published_whole(kafka)
            before = rig.cpu_seconds(follower)
            rise = rig.drive(kafka, group, timed, RATE)
            stops = once_published_whole(kafka)
            live = 1e6 * (rig.cpu_seconds(follower) - before) / len(timed)
        seconds, size = asyncio.run(follow(kafka, starts, stops))
    each = 1e6 * seconds / len(timed)
    print_table(
        [f"{len(timed):,} clicks at {RATE:,} a second", "Figure"],
        [
            ["CPU µs a click, to fetch and apply what they published", f"{each:.2f}"],
            ["Ceiling, at which that would take a whole core", f"{1e6 / each:,.0f} clicks a second"],
            ["CPU µs a click while following live, with the fixed cost of each fetch", f"{live:.2f}"],
            ["Bytes a click", f"{size / len(timed):,.0f}"],
            ["Re-mines a click", f"{rise['rows_total/mined'] / len(timed):.2f}"],
            ["Ticks that shed re-mining", f"{rise['budget_misses_total/sequence']:,.0f}"],
            ["Live hit rate", f"{rig.hit_rate(rise):.1%}"],
        ],
    )
    return each


if __name__ == "__main__":
    main()

"""CPU for each click with 1, 2 and 4 workers, and the share that each pays for its copy of the model."""

import asyncio
import time

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from rulestream.model.model import Model
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.settings import Settings
from tests.broker import any_broker
from tests.chaos.checks import partitions

CLICKS = 120_000


async def follow_model(kafka):
    """Return the CPU seconds that it takes to fetch, decode and apply the whole model topic."""
    tps, feed = partitions(kafka, "model"), ModelFeed(Model(Settings()).apply)
    async with Offsets(kafka) as offsets, Reader(kafka, dict.fromkeys(tps)) as reader:
        ends, began = await offsets.ends(tps), time.process_time()
        while not await reader.has_reached(ends):
            await feed.handle(await reader.fetch())
        return time.process_time() - began


def main():
    clicks, rows = traffic.clicks(arguments(__doc__).data, CLICKS), []
    with any_broker() as broker:
        for count in (1, 2, 4):
            with rig.workers(kafka := rig.fresh_topics(broker), count) as group:
                rise = rig.drive(kafka, group, clicks)
            total, model = (
                1e6 * cpu / len(clicks) for cpu in (rise["cpu"], asyncio.run(follow_model(kafka)))
            )
            figures = [f"{total:.0f}", f"{model:.1f}", f"{count * model / total:.0%}", f"{1e6 / model:,.0f}"]
            rows.append([count, *figures, f"{rise['rows_total/mined'] / len(clicks):.2f}"])
    header = ["Workers", "CPU µs a click, all workers", "Model µs a click, each worker", "Model's share"]
    print_table([*header, "Ceiling, clicks a second", "Re-mines a click"], rows)
    print("At the ceiling, following the model would take a worker's whole core.")


if __name__ == "__main__":
    main()

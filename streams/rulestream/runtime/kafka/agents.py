"""The three Faust agents, and the RocksDB tables that two of them keep.

An agent's event is a whole fetch. A stage works on its rows in memory, and each checkpoint (`shard.py`)
writes those that changed to its table and to that table's changelog.
"""

from collections.abc import Mapping
from contextlib import ExitStack

import faust

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.fetch import Fetch
from rulestream.runtime.kafka.inputs import InputTopic
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.shard import Shard
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output


def declare_agents(
    app: App, engine: Engine, sender: Sender, inputs: Mapping[str, InputTopic], shards: Mapping[int, Shard]
) -> None:
    @app.faust.agent(app.topic(*inputs), name="route")
    async def route(fetches: faust.StreamT[Fetch]) -> None:
        """Check events, and send each to the partition of its visitor or item. It keeps no table."""
        async for fetch in fetches:
            with fetch:
                async for piece in fetch:
                    out = Output()
                    for tp, records in piece.items():
                        inputs[tp.topic].route(engine.route, tp, records, out)
                    sender.send(out)
                    for tp, records in piece.items():
                        inputs[tp.topic].routed[tp] = records[-1].offset + 1

    app.declare_table("visit")  # sessions, ratings and profiles, by visitor

    @app.faust.agent(app.topic(app.kafka.topic("visit")), name="visit")
    async def visit(fetches: faust.StreamT[Fetch]) -> None:
        """Update each event's visitor, answer it, and tell Count what was observed."""
        async for fetch in fetches:
            with fetch:
                async for piece in fetch:
                    with ExitStack() as advancing:
                        begun = []
                        for tp, records in piece.items():
                            out = advancing.enter_context(shards[tp.partition].advancing("visit", records))
                            engine.visits[tp.partition].begin([record.value for record in records], out)
                            begun.append((engine.visits[tp.partition], out))
                        for stage, out in begun:
                            stage.finish(out)

    app.declare_table("count")  # support counts and the catalogue, by item

    @app.faust.agent(app.topic(app.kafka.topic("count")), name="count")
    async def count(fetches: faust.StreamT[Fetch]) -> None:
        """Add observations to the items' rows. The shard's next tick publishes their rules."""
        async for fetch in fetches:
            with fetch:
                async for piece in fetch:
                    for tp, records in piece.items():
                        with shards[tp.partition].advancing("count", records) as out:
                            engine.counts[tp.partition].process([record.value for record in records], out)

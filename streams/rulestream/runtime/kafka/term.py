"""A worker's work from one assignment of partitions to the next rebalance."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.ownership import Ownership
from rulestream.runtime.kafka.pacing import Backlog, slices
from rulestream.runtime.kafka.reader import Fetched, Offsets, Reader
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.shard import Shard
from rulestream.runtime.kafka.topics import INPUTS, STAGES
from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output

TICK_SECONDS = 1 / 16
GATHER_MS = 3  # the most that an event waits for company, and only under load
FETCH_BYTES = 128 << 10  # for each partition; it bounds the work in hand
SWEEP_SECONDS = 600  # long enough for a partition to come back after a rolling restart
SWEEP_EVERY = 3600

log = logging.getLogger(__name__)


@dataclass
class Parts:
    """What lasts from term to term."""

    kafka: KafkaSettings
    settings: WorkerSettings
    app: App
    engine: Engine
    metrics: Metrics
    sender: Sender
    offsets: Offsets
    feed: ModelFeed
    owned: Ownership


class Term:
    def __init__(self, parts: Parts, generation: int) -> None:
        self._parts, self._generation = parts, generation
        self.partitions = [tp.partition for tp in parts.app.active("visit")]
        self._standbys = [tp.partition for tp in parts.app.standby("visit-changelog")]
        self._types = {tp: kind for name, kind in INPUTS.items() for tp in parts.app.active(name)}
        self._topic_ids: dict[str, str] = {}
        self._routed: dict[TopicPartition, int] = {}
        self._backlog = Backlog()
        self._saving: asyncio.Future[None] | None = None
        self.readers: list[Reader] = []
        self.serving = False

    async def run(self, topic_ids: dict[str, str], model_caught_up: Coroutine[Any, Any, None]) -> None:
        """Recover, then serve until cancelled."""
        parts, self._topic_ids = self._parts, topic_ids
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(model_caught_up)
            tasks.create_task(parts.owned.take(self.partitions, self._generation, topic_ids))
        committed = await parts.app.member.committed_offsets(list(self._types))
        async with asyncio.TaskGroup() as tasks:
            # A reader for each topic, so that a busy one's many fetches do not also ask after the idle ones.
            for name in INPUTS:
                starts = {tp: committed[tp] for tp in parts.app.active(name)}
                tasks.create_task(self._feed(name, starts, self._route))
            for name in STAGES:
                tasks.create_task(self._feed(name, self._starts(name), partial(self._process, name)))
            tasks.create_task(parts.owned.follow_standbys(self._standbys, topic_ids, self.readers))
            for loop in (self._tick, self._checkpoint_in_turn, self._commit_often, self._sweep):
                tasks.create_task(loop())
            self._backlog.presume(time.monotonic())
            self.serving = True
            log.info("serving partitions %s, standing by for %s", self.partitions, self._standbys)

    async def finish(self) -> None:
        """Save what a cancelled `run` has done, so that the next owner repeats none of it."""
        if self.serving:
            self.serving = False
            saves = [self._commit(), *map(self._parts.owned.checkpoint, self.partitions)]
            for failure in filter(None, await asyncio.gather(*saves, return_exceptions=True)):
                if not isinstance(failure, errors.KafkaError):
                    raise failure
                log.warning("a last checkpoint failed, so its events will be read again: %r", failure)

    async def abort(self) -> None:
        self.serving = False
        if self._saving:
            self._saving.cancel()
            await asyncio.gather(self._saving, return_exceptions=True)

    def _starts(self, name: str) -> dict[TopicPartition, int]:
        """A stage resumes from the offset in its own checkpoint."""
        shards, topic = self._parts.owned.shards, self._parts.kafka.topic(name)
        return {TopicPartition(topic, p): shards[p].offsets[name] for p in self.partitions}

    async def _report_expiry(self, starts: Mapping[TopicPartition, int | None]) -> None:
        for tp, oldest in (await self._parts.offsets.beginnings(list(starts))).items():
            if (start := starts[tp]) is not None and oldest > start:
                log.error("%d records of %s/%d expired before they were read", oldest - start, *tp)
                self._parts.metrics.tally["expired", tp.topic] += oldest - start

    async def _feed(
        self,
        name: str,
        starts: Mapping[TopicPartition, int | None],
        steps: Callable[[Fetched], Iterator[None]],
    ) -> None:
        """Hand each fetch to its agent, as one event."""

        async def handle(fetched: Fetched) -> None:
            await self._parts.sender.room()
            self._backlog.begin(name, time.monotonic())
            await self._parts.app.run(next(iter(fetched)), steps(fetched))
            self._backlog.end(name, time.monotonic())

        if starts:
            await self._report_expiry(starts)
            async with Reader(self._parts.kafka, starts, FETCH_BYTES) as reader:
                self.readers.append(reader)
                await reader.follow(handle, GATHER_MS if name in INPUTS else 0)

    def _route(self, fetched: Fetched) -> Iterator[None]:
        route = self._parts.metrics.timed("route", self._parts.engine.route.process)
        for tp, records in slices(fetched):
            out, source = Output(), f"{self._topic_ids[tp.topic]}/{tp.partition}"
            route(source, records, self._types[tp], time.time(), out)
            self._parts.sender.send(out)
            self._routed[tp] = records[-1].offset + 1
            yield

    def _process(self, name: str, fetched: Fetched) -> Iterator[None]:
        process = self._parts.metrics.timed(name, Shard.process)
        for tp, records in slices(fetched):
            process(self._parts.owned.shards[tp.partition], name, records)
            yield

    async def _tick(self) -> None:
        """Shards tick in turn, so that their work never adds up to one long pause."""
        parts, due = self._parts, time.monotonic()
        tick = parts.metrics.timed("mining", Shard.tick)
        for shard in cycle(parts.owned.shards.values()):
            due = max(due + TICK_SECONDS / len(self.partitions), time.monotonic() - TICK_SECONDS)
            await asyncio.sleep(max(0, due - time.monotonic()))
            await parts.sender.room()
            if time.monotonic() - due > parts.settings.session_timeout / 2:
                await parts.owned.confirm(self._generation)  # after a freeze, publish nothing on trust
            if keys := parts.feed.overwritten.pop(shard.partition, None):
                shard.republish(keys)
            tick(shard, self._backlog.effort(time.monotonic()))

    async def _checkpoint_in_turn(self) -> None:
        for partition in cycle(self.partitions):
            await asyncio.sleep(self._parts.settings.checkpoint_seconds / len(self.partitions))
            self._saving = asyncio.ensure_future(self._parts.owned.checkpoint(partition))
            await asyncio.shield(self._saving)  # a rebalance lets it finish

    async def _commit_often(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._commit()

    async def _commit(self) -> None:
        """Route has no table. It commits the offsets whose output Kafka has acknowledged."""
        if routed := dict(self._routed):
            await self._parts.sender.flush()
            with suppress(errors.CommitFailedError, errors.IllegalStateError):  # a rebalance is under way
                await self._parts.app.member.commit_offsets(routed)
                self._routed = dict(self._routed.items() - routed.items())

    async def _sweep(self) -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        while True:
            await self._parts.owned.sweep(self.partitions + self._standbys)
            await asyncio.sleep(SWEEP_EVERY)

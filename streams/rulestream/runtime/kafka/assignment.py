"""A worker's work from one assignment of partitions to the next rebalance."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from itertools import cycle
from typing import Any

from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.fetch import Fetch
from rulestream.runtime.kafka.pacing import Backlog
from rulestream.runtime.kafka.reader import Fetched, Reader
from rulestream.runtime.kafka.services import Services
from rulestream.runtime.kafka.shard import Shard
from rulestream.runtime.kafka.topics import STAGES

TICK_SECONDS = 1 / 16
GATHER_MS = 3  # the most that an event waits for company, and only under load
FETCH_BYTES = 128 << 10  # for each partition; it bounds the work in hand
SWEEP_SECONDS = 600  # long enough for a partition to come back after a rolling restart
SWEEP_EVERY = 3600

log = logging.getLogger(__name__)


class Assignment:
    def __init__(self, services: Services, generation: int) -> None:
        self._services, self._generation = services, generation
        self.partitions = [tp.partition for tp in services.app.active(services.kafka.topic("visit"))]
        self._standbys = [
            tp.partition for tp in services.app.standby(services.kafka.topic("visit-changelog"))
        ]
        self._backlog = Backlog()
        self._saving: asyncio.Future[None] | None = None
        self.readers: list[Reader] = []
        self.serving = False

    async def run(self, topic_ids: dict[str, str], model_caught_up: Coroutine[Any, Any, None]) -> None:
        """Recover, then serve until cancelled."""
        services = self._services
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(model_caught_up)
            tasks.create_task(services.owned.take(self.partitions, self._generation, topic_ids))
        async with asyncio.TaskGroup() as tasks:
            # A reader for each topic, so that a busy one's many fetches do not also ask after the idle ones.
            for name, topic in services.inputs.items():
                topic.id = topic_ids[name]
                topic.routed.clear()
                committed = await services.app.member.committed_offsets(services.app.active(name))
                tasks.create_task(self._feed("route", committed))
            for name in STAGES:
                tasks.create_task(self._feed(name, self._starts(name)))
            tasks.create_task(services.owned.follow_standbys(self._standbys, topic_ids, self.readers))
            for loop in (self._tick, self._checkpoint_in_turn, self._commit_often, self._sweep):
                tasks.create_task(loop())
            self._backlog.presume(time.monotonic())
            self.serving = True
            log.info("serving partitions %s, standing by for %s", self.partitions, self._standbys)

    async def finish(self) -> None:
        """Save what a cancelled `run` has done, so that the next owner repeats none of it."""
        if self.serving:
            self.serving = False
            saves = [self._commit(), *map(self._services.owned.checkpoint, self.partitions)]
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
        shards, topic = self._services.owned.shards, self._services.kafka.topic(name)
        return {TopicPartition(topic, p): shards[p].offsets[name] for p in self.partitions}

    async def _report_expiry(self, starts: Mapping[TopicPartition, int | None]) -> None:
        for tp, oldest in (await self._services.offsets.beginnings(list(starts))).items():
            if (start := starts[tp]) is not None and oldest > start:
                log.error("%d records of %s/%d expired before they were read", oldest - start, *tp)
                self._services.metrics.tally["expired", tp.topic] += oldest - start

    async def _feed(self, agent: str, starts: Mapping[TopicPartition, int | None]) -> None:
        """Hand each fetch of one topic to its agent, as one event."""
        services = self._services

        async def handle(fetched: Fetched) -> None:
            tp = next(iter(fetched))
            fetch = Fetch(fetched, services.sender)
            self._backlog.begin(tp.topic, time.monotonic())
            try:
                await services.app.member.feed(tp, fetch)
                await fetch.done
            finally:
                fetch.done.cancel()
            self._backlog.end(tp.topic, time.monotonic())
            services.metrics.tally["busy_seconds", agent] += fetch.busy_seconds

        if starts:
            await self._report_expiry(starts)
            async with Reader(services.kafka, starts, FETCH_BYTES) as reader:
                self.readers.append(reader)
                await reader.follow(handle, GATHER_MS if agent == "route" else 0)

    async def _tick(self) -> None:
        """Shards tick in turn, so that their work never adds up to one long pause."""
        services, due = self._services, time.monotonic()
        tick = services.metrics.timed("mining", Shard.tick)
        for shard in cycle(services.owned.shards.values()):
            due = max(due + TICK_SECONDS / len(self.partitions), time.monotonic() - TICK_SECONDS)
            await asyncio.sleep(max(0, due - time.monotonic()))
            await services.sender.room()
            if time.monotonic() - due > services.settings.session_timeout / 2:
                await services.owned.confirm(self._generation)  # after a freeze, publish nothing on trust
            if keys := services.feed.overwritten.pop(shard.partition, None):
                shard.republish(keys)
            tick(shard, self._backlog.effort(time.monotonic()))

    async def _checkpoint_in_turn(self) -> None:
        for partition in cycle(self.partitions):
            await asyncio.sleep(self._services.settings.checkpoint_seconds / len(self.partitions))
            self._saving = asyncio.ensure_future(self._services.owned.checkpoint(partition))
            await asyncio.shield(self._saving)  # a rebalance lets it finish

    async def _commit_often(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._commit()

    async def _commit(self) -> None:
        """Route has no table. It commits the offsets whose output Kafka has acknowledged."""
        inputs = self._services.inputs
        if routed := {tp: at for topic in inputs.values() for tp, at in topic.routed.items()}:
            await self._services.sender.flush()
            with suppress(errors.CommitFailedError, errors.IllegalStateError):  # a rebalance is under way
                await self._services.app.member.commit_offsets(routed)
                for topic in inputs.values():
                    topic.routed = dict(topic.routed.items() - routed.items())

    async def _sweep(self) -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        while True:
            await self._services.owned.sweep(self.partitions + self._standbys)
            await asyncio.sleep(SWEEP_EVERY)

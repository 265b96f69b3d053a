"""Reads the input topics and the stages' logs, and hands each fetch to its agent."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.commits import Commits, report_expired
from rulestream.runtime.kafka.fetch import SLICE_BYTES, Fetch
from rulestream.runtime.kafka.pacing import Backlog
from rulestream.runtime.kafka.reader import Fetched, Reader
from rulestream.runtime.kafka.services import Services

FETCH_BYTES = 128 << 10  # for each partition; it bounds the work in hand
# Others' records are long, and few become events. In our own measures they would come a few at a time.
FOREIGN_FETCH_BYTES = 1 << 20
FOREIGN_SLICE_BYTES = 400_000
PAUSE_SECONDS = 0.1  # too short for a topic to be deleted, made again, and filled up to a reader's place

log = logging.getLogger(__name__)


class Feeds:
    """Each topic has a reader, so that a busy one's many fetches do not also ask after the idle ones."""

    def __init__(self, services: Services, commits: Commits) -> None:
        self._services = services
        self._commits = commits
        self.backlog = Backlog()
        self.readers: list[Reader] = []

    async def feed_route(self, topic: str, starts: Mapping[TopicPartition, int]) -> None:
        await self._feed("route", topic, starts, self._commits.skip)

    async def feed_stage(self, stage: str) -> None:
        """A stage resumes from the offset in its own checkpoint."""
        shards = self._services.owned.shards
        topic = self._services.kafka.topic(stage)

        def skip(tp: TopicPartition, offset: int, expired: int) -> None:
            shards[tp.partition].offsets[stage] = offset
            report_expired(self._services.metrics, {tp: expired} if expired else {})

        starts = {TopicPartition(topic, p): shard.offsets[stage] for p, shard in shards.items()}
        await self._feed(stage, topic, starts, skip)

    async def _feed(
        self,
        agent: str,
        topic: str,
        starts: Mapping[TopicPartition, int],
        skip: Callable[[TopicPartition, int, int], None],
    ) -> None:
        last_fetch = 0.0
        foreign = agent == "route" and self._services.inputs[topic].foreign
        fetch_bytes = FOREIGN_FETCH_BYTES if foreign else FETCH_BYTES

        async def handle(fetched: Fetched) -> None:
            nonlocal last_fetch
            pause = time.monotonic() - last_fetch
            last_fetch += pause
            # A fetch names its topic but not that topic's id, which Route puts on every event.
            if agent == "route" and pause > PAUSE_SECONDS:
                await self._services.topics.check(topic)
            if agent == "route":
                await self._services.inputs[topic].load_schemas(fetched, self._services.metrics)
            await self._hand_over(agent, fetched, FOREIGN_SLICE_BYTES if foreign else SLICE_BYTES)

        if not starts:
            return
        async with Reader(self._services.kafka, starts, fetch_bytes, strict=True) as reader:
            self.readers.append(reader)
            while True:
                with suppress(errors.OffsetOutOfRangeError):
                    await reader.follow(handle, gather=agent == "route")
                for tp, (offset, expired) in (await self._gaps(topic, await reader.positions())).items():
                    reader.seek(tp, offset)
                    skip(tp, offset, expired)

    async def _gaps(
        self, topic: str, positions: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, tuple[int, int]]:
        """For each position that the topic does not have, return where to go on and how many expired."""
        beginnings = await self._services.offsets.beginnings(list(positions))
        ends = await self._services.high_water.ends(list(positions))
        await self._services.topics.check(topic)  # so those offsets are of the topic that we were reading
        gaps = {}
        for tp, position in positions.items():
            if position < beginnings[tp]:
                gaps[tp] = beginnings[tp], beginnings[tp] - position
            elif position > ends[tp]:
                log.error("Kafka has lost the end of %s/%d, from offset %d to %d", *tp, ends[tp], position)
                gaps[tp] = beginnings[tp], 0
        return gaps

    async def _hand_over(self, agent: str, fetched: Fetched, slice_bytes: int) -> None:
        tp = next(iter(fetched))
        fetch = Fetch(fetched, self._services.sender, slice_bytes)
        self.backlog.begin(tp.topic, time.monotonic())
        try:
            await self._services.app.member.feed(tp, fetch)
            await fetch.done
        finally:
            fetch.done.cancel()
        self.backlog.end(tp.topic, time.monotonic())
        self._services.metrics.tally["busy_seconds", agent] += fetch.busy_seconds

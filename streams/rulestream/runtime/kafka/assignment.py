"""A worker's work from one assignment of partitions to the next rebalance."""

import asyncio
import logging
import time
from itertools import cycle

from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.commits import Commits
from rulestream.runtime.kafka.feeds import Feeds
from rulestream.runtime.kafka.private_aiokafka import TopicState
from rulestream.runtime.kafka.services import Services
from rulestream.runtime.kafka.ticking import keep_ticking
from rulestream.runtime.kafka.topics import STAGES

SAVE_SECONDS = 10  # for the last checkpoint before a rebalance or a stop
SWEEP_SECONDS = 600  # long enough for a partition to come back after a rolling restart
SWEEP_EVERY = 3600

log = logging.getLogger(__name__)


class Assignment:
    def __init__(self, services: Services, generation: int) -> None:
        self._services = services
        self._generation = generation
        app, topic = services.app, services.kafka.topic
        self.partitions = [tp.partition for tp in app.active(topic("visit"))]
        self._standbys = [tp.partition for tp in app.standby(topic("visit-changelog"))]
        self._commits = Commits(services)
        self.feeds = Feeds(services, self._commits)
        self._saving: asyncio.Future[None] | None = None
        self.serving = False

    async def run(self) -> None:
        """Recover, then serve until cancelled or a topic changes."""
        services = self._services
        if await services.topics.refresh():
            await services.app.member.refresh_metadata()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(services.topics.keep_checking())
            tasks.create_task(self._recover_and_serve())

    async def _recover_and_serve(self) -> None:
        services = self._services
        topic_ids = {topic: state.id for topic, state in services.topics.known.items()}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(services.model.catch_up(topic_ids[services.kafka.topic("model")]))
            tasks.create_task(services.owned.take(self.partitions, self._generation, topic_ids))
        starts = {}
        for name, topic in services.inputs.items():
            topic.routed = {}
            topic.first_seen = topic.first_seen or services.topics.known.get(name, TopicState("", 0))
            if tps := self._input_partitions(name):
                starts[name] = await self._commits.starts(name, tps)
        async with asyncio.TaskGroup() as tasks:
            for name in starts:
                tasks.create_task(self.feeds.feed_route(name, starts[name]))
            for stage in STAGES:
                tasks.create_task(self.feeds.feed_stage(stage))
            tasks.create_task(services.owned.follow_standbys(self._standbys, topic_ids, self.feeds.readers))
            tasks.create_task(keep_ticking(services, self.feeds.backlog, self._generation))
            for loop in (self._checkpoint_in_turn, self._commit_often, self._sweep):
                tasks.create_task(loop())
            self.feeds.backlog.presume(time.monotonic())
            self.serving = True
            log.info("serving partitions %s, standing by for %s", self.partitions, self._standbys)

    def _input_partitions(self, topic: str) -> list[TopicPartition]:
        """Until the next rebalance, the group may assign partitions that have been deleted."""
        state = self._services.topics.known.get(topic)
        return [tp for tp in self._services.app.active(topic) if state and tp.partition < state.partitions]

    async def finish(self) -> None:
        """Save what an ended `run` has done, so that nobody repeats it."""
        if self.serving:
            self.serving = False
            try:
                await asyncio.wait_for(self._save(), SAVE_SECONDS)
            except TimeoutError:
                log.warning("the last checkpoint took too long, so its events will be read again")
        await self.abort()

    async def _save(self) -> None:
        saves = [self._commits.commit(), *map(self._services.owned.checkpoint, self.partitions)]
        for failure in filter(None, await asyncio.gather(*saves, return_exceptions=True)):
            if not isinstance(failure, errors.KafkaError):
                raise failure
            log.warning("a last checkpoint failed, so its events will be read again: %r", failure)

    async def abort(self) -> None:
        self.serving = False
        if self._saving:
            self._saving.cancel()
            await asyncio.gather(self._saving, return_exceptions=True)

    async def _checkpoint_in_turn(self) -> None:
        for partition in cycle(self.partitions):
            await asyncio.sleep(self._services.settings.checkpoint_seconds / len(self.partitions))
            self._saving = asyncio.ensure_future(self._services.owned.checkpoint(partition))
            await asyncio.shield(self._saving)  # a rebalance lets it finish

    async def _commit_often(self) -> None:
        while True:
            await self._commits.commit()
            await asyncio.sleep(1)

    async def _sweep(self) -> None:
        await asyncio.sleep(SWEEP_SECONDS)
        while True:
            await self._services.owned.sweep(self.partitions + self._standbys)
            await asyncio.sleep(SWEEP_EVERY)

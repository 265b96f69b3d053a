"""A worker: it joins the group, serves the partitions it is given, and leaves cleanly."""

import asyncio
import gc
import logging
import time
from collections import Counter
from collections.abc import Coroutine, Iterable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition, errors
from yarl import URL

from rulestream.runtime.kafka.agents import declare_agents
from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.assignment import Assignment
from rulestream.runtime.kafka.health import Health
from rulestream.runtime.kafka.inputs import input_topics
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.ownership import Ownership
from rulestream.runtime.kafka.private_aiokafka import abandon, topic_ids
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.services import Services
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.tables import lock_folder
from rulestream.runtime.kafka.topics import TOPICS, ensure_topics
from rulestream.runtime.local import warm_up
from rulestream.runtime.metrics import Metrics
from rulestream.settings import Settings
from rulestream.stages.engine import Engine

SAVE_SECONDS = 10  # for the last checkpoint before a rebalance or a stop
PUBLISH_SECONDS = 10
WATCH_SECONDS = 2
YOUNG_OBJECTS = 5000  # few enough to be collected within a millisecond
BULK_REST = 0.04
MAX_FAILURES = 5  # in a row, not counting those of reaching Kafka

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, kafka: KafkaSettings, worker: WorkerSettings) -> None:
        self.kafka, self.settings = kafka, worker
        self.engine = Engine(settings, kafka.partitions)
        self.metrics = Metrics()
        self.health = Health()
        self.can_answer = False  # from when the model first catches up, through every rebalance
        self._assignment: Assignment | None = None
        self._serving: asyncio.Task[None] | None = None
        self._owners: dict[int, str] = {}
        self._url = str(URL(worker.url))  # as Faust spells it
        self._publisher: AIOKafkaProducer | None = None
        self._rebalancing = asyncio.Lock()
        self._stopping = asyncio.Event()

    @property
    def healthy(self) -> bool:
        return self.health.fault is None

    @property
    def ready(self) -> bool:
        """Whether the tables and the model have caught up, and events are being served."""
        return self._assignment is not None and self._assignment.serving

    def owner_url(self, partition: int) -> str | None:
        """Where the owner of a visitor partition can be asked, unless that is us or nobody."""
        url = self._owners.get(partition)
        return None if url == self._url else url

    async def publish(self, records: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Write (key, JSON) pairs to the events topic, and return once Kafka has them."""
        if self._publisher is None:
            raise ClusterError("this worker is still starting")
        try:
            async with asyncio.timeout(PUBLISH_SECONDS):
                topic, send = self.kafka.topic("events"), self._publisher.send
                await asyncio.gather(*[await send(topic, value, key) for key, value in records])
        except (errors.KafkaError, TimeoutError) as error:
            raise ClusterError(f"Kafka did not acknowledge the events: {error!r}") from None

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        """Serve until `stop` is called, or anything fails. Then the process must end: Faust's tasks stay."""
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.TaskGroup() as self._tasks:
                    living = self._tasks.create_task(self._live(stack))
                    await self._stopping.wait()
                    await self._revoked()
                    living.cancel()
            except ExceptionGroup as group:
                self._assignment = self._serving = None  # so that nothing more is saved
                self.stop()
                raise _first(group) from None

    async def _live(self, stack: AsyncExitStack) -> None:
        stack.enter_context(lock_folder(Path(self.settings.data_dir)))
        await ensure_topics(self.kafka)
        await asyncio.to_thread(warm_up)  # compiling inside the group would stall the answers
        gc.freeze()  # or each full collection would stop the answers to walk through numba and Faust
        gc.set_threshold(YOUNG_OBJECTS)
        async with asyncio.TaskGroup() as loops:
            for loop in await self._start(stack):
                loops.create_task(loop)

    async def _start(self, stack: AsyncExitStack) -> list[Coroutine[Any, Any, None]]:
        kafka = self.kafka
        urgent, bulk, publisher = producers = [new_producer(kafka) for _ in range(3)]
        for producer in producers:
            stack.push_async_callback(abandon, producer)
            await producer.start()
        self._publisher = publisher
        offsets = await stack.enter_async_context(Offsets(kafka))
        self._model_tps = [TopicPartition(kafka.topic("model"), p) for p in range(kafka.partitions)]
        self._model = await stack.enter_async_context(Reader(kafka, dict.fromkeys(self._model_tps)))
        app, feed = App(kafka, self.settings), ModelFeed(self.metrics.timed("model", self.engine.model.apply))
        sender = Sender(kafka, self.metrics, urgent, bulk)
        owned = Ownership(kafka, app, self.engine, sender, offsets)
        inputs = input_topics(kafka)
        declare_agents(app, self.engine, sender, inputs, owned.shards)
        self._services = Services(
            kafka, self.settings, app, self.engine, self.metrics, sender, offsets, feed, owned, inputs
        )
        app.member.revoked, app.member.assigned = self._revoked, self._assigned
        stack.callback(owned.close_tables)
        stack.push_async_callback(owned.close_writers)
        await app.faust.start()
        stack.push_async_callback(self._leave)
        return [
            sender.urgent.run(),
            sender.bulk.run(BULK_REST),
            self._model.follow(feed.handle),
            self._watch(),
        ]

    async def _leave(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._services.app.member.leave(), 2)

    def _assigned(self, generation: int) -> None:
        self._owners = self._services.app.owner_urls()
        if not self._stopping.is_set():
            self._serving = self._tasks.create_task(self._serve(generation))

    async def _revoked(self) -> None:
        async with self._rebalancing:
            if self._serving:
                self._serving.cancel()
                await asyncio.wait([self._serving])
            if assignment := self._assignment:
                try:
                    await asyncio.wait_for(assignment.finish(), SAVE_SECONDS)
                except TimeoutError:
                    log.warning("the last checkpoint took too long, so its events will be read again")
                await assignment.abort()
            self._serving = self._assignment = None

    async def _serve(self, generation: int) -> None:
        """If Kafka fails us or another worker fences us, start again from the last checkpoints."""
        failures = 0
        while True:
            self._assignment, began = Assignment(self._services, generation), time.monotonic()
            try:
                ids = await topic_ids(
                    self._publisher, list({*map(self.kafka.topic, TOPICS), *self._services.inputs})
                )
                await self._assignment.run(ids, self._model_caught_up())
            except* errors.KafkaError as group:
                error = _first(group)
                failures = 0 if time.monotonic() - began > 300 else failures + (not error.retriable)
                if failures > MAX_FAILURES:
                    raise ClusterError(f"Kafka keeps failing this worker: {error!r}") from None
                log.warning("starting again from the last checkpoints after %r", error)
            await self._assignment.abort()
            await asyncio.sleep(1)

    async def _model_caught_up(self) -> None:
        await self._model.handled(await self._services.offsets.ends(self._model_tps))
        self.can_answer = True

    async def _watch(self) -> None:
        while True:
            await self._services.app.member.poll()
            self.metrics.sizes(self.engine)
            try:
                await asyncio.wait_for(self._measure_lag(), 3 * WATCH_SECONDS)
            except (errors.KafkaError, TimeoutError):
                self.health.kafka_is_down()
            await asyncio.sleep(WATCH_SECONDS)

    async def _measure_lag(self) -> None:
        readers = [self._model, *(self._assignment.readers if self._assignment and self.ready else ())]
        positions = {tp: at for reader in readers for tp, at in (await reader.positions()).items()}
        ends = await self._services.offsets.ends(list(positions))
        self.health.check(time.monotonic(), self._assignment is not None, positions, ends)
        lag: Counter[str] = Counter()
        for tp, position in positions.items():
            lag[tp.topic.removeprefix(self.kafka.topic(""))] += max(0, ends[tp] - position)
        self.metrics.lag = lag


def _first(error: BaseException) -> Any:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

"""A worker: it joins the group, serves the partitions it is given, and leaves cleanly."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer, errors
from yarl import URL

from rulestream.answers import amended
from rulestream.events import Event, record_key
from rulestream.runtime.backup.file import Frame
from rulestream.runtime.backup.from_kafka import clear_scratch, cluster_frames
from rulestream.runtime.kafka.assignment import Assignment
from rulestream.runtime.kafka.awaited import with_an_id
from rulestream.runtime.kafka.deployment import follow_deployment, join_deployment
from rulestream.runtime.kafka.health import Health
from rulestream.runtime.kafka.private_aiokafka import never_auto_create_topics
from rulestream.runtime.kafka.sent import SentNotes
from rulestream.runtime.kafka.served import ServedLists
from rulestream.runtime.kafka.services import Services, start_services
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.tables import lock_folder
from rulestream.runtime.kafka.topic_watch import TopicChangedError
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.runtime.kafka.upgrade import earlier_owners
from rulestream.runtime.kafka.waiting import Wait
from rulestream.runtime.kafka.watch import Watch
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.metrics import Metrics
from rulestream.settings import SettingError, Settings
from rulestream.stages.deployment import unusual
from rulestream.stages.engine import Engine
from rulestream.stages.stage import origin_headers

PUBLISH_SECONDS = 10
WATCH_SECONDS = 2
YOUNG_OBJECTS = 5000  # few enough to be collected within a millisecond
BULK_REST = 0.04
MAX_FAILURES = 5  # in a row, not counting those of reaching Kafka

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self,
        settings: Settings,
        kafka: KafkaSettings,
        worker: WorkerSettings,
        given: Collection[str] | None = None,
    ) -> None:
        """`given` names the shared settings that replace the deployment's. Default: all unusual ones."""
        self._given = unusual(settings) if given is None else given
        self.kafka, self.settings = kafka, worker
        self.engine = Engine(settings, kafka.partitions)
        self.metrics = Metrics()
        self.health = Health()
        self.logs_lists = worker.log_lists
        self.sent: SentNotes
        self._services: Services
        self._served: ServedLists
        self._awaits_upgrade = False
        self._joining: Wait | None = None
        self._assignment: Assignment | None = None
        self._serving: asyncio.Task[None] | None = None
        self._owners: dict[int, str] = {}
        self.url = str(URL(worker.url))  # as Faust spells it
        self._publisher: AIOKafkaProducer | None = None
        self._rebalancing = asyncio.Lock()
        self._stopping = asyncio.Event()

    @property
    def healthy(self) -> bool:
        return self.health.fault is None

    @property
    def kafka_down(self) -> bool:
        return self.health.kafka_down

    @property
    def ready(self) -> bool:
        """Whether events are being served: by this worker or, during an upgrade, by those it waits for."""
        if self._awaits_upgrade:
            return self.can_answer
        return self._assignment is not None and self._assignment.serving

    @property
    def can_answer(self) -> bool:
        return self._publisher is not None and self._services.model.loaded

    def owner_url(self, partition: int) -> str | None:
        """Where the owner of a visitor partition can be asked, unless that is us or nobody."""
        url = self._owners.get(partition)
        return None if url == self.url else url

    async def publish(
        self, records: Iterable[tuple[bytes | None, bytes]], origins: Sequence[bytes | None] = ()
    ) -> None:
        """Write (key, JSON) pairs to the events topic, and return once Kafka has them."""
        if self._publisher is None:
            raise ClusterError("this worker is still starting")
        try:
            async with asyncio.timeout(PUBLISH_SECONDS):
                topic, send = self.kafka.topic("events"), self._publisher.send
                acks = [
                    await send(topic, value, key, headers=origin_headers(origin))
                    for (key, value), origin in zip_longest(records, origins)
                ]
                await asyncio.gather(*acks)
        except (errors.KafkaError, TimeoutError) as error:
            raise ClusterError(f"Kafka did not acknowledge the events: {error!r}") from None

    async def publish_for_answer(self, event: Event, raw: bytes, seconds: float) -> bytes | None:
        """Publish an event of one of our own visitors, and return its answer unless that is late."""
        named, raw = with_an_id(event, raw)
        with self._services.sender.awaited.answer_to(named) as answer:
            await self.publish([(record_key(event), raw)])
            await asyncio.wait([answer], timeout=seconds)
        return amended(answer.result(), event=event.id) if answer.done() else None

    def catch_up(self) -> None:
        """A worker's model follows the log, and no request waits for that."""

    def served(self, request: Event, answer: bytes, now: float) -> None:
        self._served.add(request, answer, now)

    def backup(self) -> AsyncGenerator[Frame, None]:
        return cluster_frames(self.kafka, Path(self.settings.data_dir))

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
        clear_scratch(Path(self.settings.data_dir))
        never_auto_create_topics()
        await ensure_topics(self.kafka)
        chosen, restore = await join_deployment(self.kafka, self.engine.settings, self._given)
        self.engine = Engine(self.engine.settings, self.kafka.partitions, chosen)
        self.engine.route.skip = restore.skip if restore else None
        inherited = restore.inherited if restore else {}
        await asyncio.to_thread(warm_up)  # compiling inside the group would stall the answers
        gc.freeze()  # or each full collection would stop the answers to walk through numba and Faust
        gc.set_threshold(YOUNG_OBJECTS)
        services = await start_services(
            self.kafka, self.settings, self.engine, self.metrics, inherited, stack
        )
        self._served = ServedLists(self.kafka, self.settings, self.engine.serving, services.sender)
        await self._served.start()
        self._services = services
        self._publisher = services.publisher
        self.sent = SentNotes(self.kafka, services.publisher)
        async with asyncio.TaskGroup() as loops:
            loops.create_task(services.sender.urgent.run())
            loops.create_task(services.sender.bulk.run(BULK_REST))
            loops.create_task(services.model.follow())
            loops.create_task(self._served.keep_clearing())
            loops.create_task(follow_deployment(self.kafka, self.engine, restore, services.offsets))
            await self._wait_for_earlier_release()
            await self._join(stack)
            await self._keep_watch()

    async def _wait_for_earlier_release(self) -> None:
        services = self._services
        async for owners in earlier_owners(self.kafka):
            self._owners = owners
            if not self._awaits_upgrade:
                self._awaits_upgrade = True
                await services.topics.refresh()
                await services.model.catch_up(services.topics.known[self.kafka.topic("model")].id)
        self._awaits_upgrade = False

    async def _join(self, stack: AsyncExitStack) -> None:
        app = self._services.app
        app.member.revoked = self._revoked
        app.member.assigned = self._assigned
        self._joining = Wait("the group to assign the partitions")
        await app.faust.start()
        stack.push_async_callback(self._leave)

    async def _leave(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._services.app.member.leave(), 2)

    def _assigned(self, generation: int) -> None:
        if self._joining:
            self._joining.end()
            self._joining = None
        self._owners = self._services.app.owner_urls()
        if not self._stopping.is_set():
            self._serving = self._tasks.create_task(self._serve(generation))

    async def _revoked(self) -> None:
        async with self._rebalancing:
            if self._serving:
                await cancel_for_certain(self._serving)
            if self._assignment:
                await self._assignment.finish()
            self._serving = self._assignment = None
            self._joining = self._joining or Wait("the group to assign the partitions")

    async def _serve(self, generation: int) -> None:
        """If Kafka fails us or another worker fences us, start again from the last checkpoints."""
        failures = 0
        while True:
            self._assignment = Assignment(self._services, generation)
            began = time.monotonic()
            failure = None
            try:
                await self._assignment.run()
            except* TopicChangedError as group:
                log.warning("%s; taking up the topics as they are now", _first(group))
            except* errors.KafkaError as group:
                failure = _first(group)
            if failure is None:
                await self._assignment.finish()
                continue
            failures = 0 if time.monotonic() - began > 300 else failures + (not failure.retriable)
            if failures > MAX_FAILURES:
                raise ClusterError(f"Kafka keeps failing this worker: {failure!r}")
            log.warning("starting again from the last checkpoints after %r", failure)
            await self._assignment.abort()
            await asyncio.sleep(1)

    async def _keep_watch(self) -> None:
        watch = Watch(self._services, self.health)
        while True:
            await self._check_membership()
            feeds = self._assignment.feeds.readers if self._assignment and self.ready else []
            in_group = self._assignment is not None and not self._rebalancing.locked()
            await watch.look([self._services.model.reader, *feeds], in_group)
            await asyncio.sleep(WATCH_SECONDS)

    async def _check_membership(self) -> None:
        try:
            await self._services.app.member.poll()
        except errors.InvalidSessionTimeoutError:
            raise SettingError(
                f"Kafka refuses --session-timeout {self.settings.session_timeout:g}: it must be at least "
                "the brokers' group.min.session.timeout.ms, which is 6 seconds by default, and at most their "
                "group.max.session.timeout.ms"
            ) from None
        except errors.KafkaError as error:
            raise ClusterError(f"Kafka keeps this worker out of its group: {error!r}") from None


async def cancel_for_certain(task: asyncio.Task[None], patience: float = 3.0) -> None:
    """A TaskGroup drops a cancellation that comes just as one of its tasks fails."""
    while task.cancel():
        await asyncio.wait([task], timeout=patience)


def _first(error: BaseException) -> Any:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

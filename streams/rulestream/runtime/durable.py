"""The local runtime, made durable: what some events changed is on disk before they count as accepted."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Awaitable, Iterable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rulestream.formats import Format, Record
from rulestream.runtime.local import LocalRuntime, warm_up
from rulestream.runtime.metrics import Metrics
from rulestream.runtime.store import Store, StoreError
from rulestream.settings import Settings
from rulestream.stages.stage import Output

STAGES = {b"v": "visit", b"c": "count"}
MODEL, OFFSET = b"m", b"o"
OFFSET_FORMAT = Format("count of events taken")
EVENTS_PER_TURN = 64  # then waiting requests are answered
TICK_SECONDS = 1.0
PURGE_REST = 50  # times as long as a purge took, before the next may begin

log = logging.getLogger(__name__)


class Post(NamedTuple):
    values: list[bytes]
    arrival: float
    stored: asyncio.Future[None]


def load(local: LocalRuntime, store: Store) -> None:
    """Give a new runtime of one partition all that the store holds."""
    for table, stage in STAGES.items():
        local.stages[0][stage].restore(store.rows(table))
    records = store.rows(MODEL)
    while some := list(islice(records, 10_000)):
        local.engine.model.apply(some)
    for _, value in store.rows(OFFSET):
        local.fed = OFFSET_FORMAT.unpack(value)


class DurableRuntime:
    """Posts that arrive during one commit share the next. To the HTTP API it looks like a worker."""

    healthy = True  # whatever goes wrong ends `run`

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._folder, self._local = folder, LocalRuntime(settings)
        self._local.model_changes, self._local.jobs = {}, []
        self.engine, self.metrics = self._local.engine, Metrics()
        self.ready = self._stopping = False
        self._posts: list[Post] = []
        self._wanted = asyncio.Event()
        self._unpurged, self._rested_at = True, 0.0  # the last run may have been killed after a forget

    @property
    def can_answer(self) -> bool:
        return self.ready

    def owner_url(self, partition: int) -> None:
        """Every visitor is ours."""

    async def publish(self, records: Iterable[tuple[bytes | None, bytes]]) -> None:
        """Learn from (key, JSON) pairs, and return once the result is on disk."""
        if self._stopping or not self.ready:
            raise StoreError("the server is starting or stopping")
        values = [value for _, value in records]
        self._posts.append(post := Post(values, time.time(), asyncio.get_running_loop().create_future()))
        self._wanted.set()
        await post.stored

    def stop(self) -> None:
        self._stopping = True
        self._wanted.set()

    async def run(self) -> None:
        """Serve until `stop` is called. After an error memory is ahead of the disk: the process must end."""
        with closing(store := Store(self._folder)):
            if not await self._compiled():
                return
            await asyncio.to_thread(load, self._local, store)
            gc.freeze()  # or each full collection would stop the answers to walk through every row
            self.ready = True
            log.info("serving")
            try:
                async with asyncio.TaskGroup() as self._background:
                    while self._posts or not self._stopping:
                        await self._turn(store)
                if self._unpurged:
                    await self._purge(store)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None
            finally:
                self.ready = False
                for post in self._posts:
                    if not post.stored.done():
                        post.stored.set_exception(StoreError("the events could not be stored"))

    async def _compiled(self) -> bool:
        """The first start after an install takes a while, and a stop need not wait for that."""
        compiling = asyncio.create_task(asyncio.to_thread(warm_up))
        while not (compiling.done() or self._stopping):
            await asyncio.wait([compiling], timeout=0.1)
        if not self._stopping:
            await compiling
        return not self._stopping

    async def _turn(self, store: Store) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(TICK_SECONDS):
                await self._wanted.wait()
        self._wanted.clear()
        posts = self._posts[:]
        arrivals = await self._learn(posts)
        if self._write(store):
            await asyncio.to_thread(store.sync)
        del self._posts[: len(posts)]
        for post in posts:
            if not post.stored.done():
                post.stored.set_result(None)
        self.metrics.answered(arrivals)
        self.metrics.sizes(self.engine)
        while self._local.jobs:
            self._background.create_task(self._publish_later(asyncio.to_thread(self._local.jobs.pop())))
        if self._unpurged and time.monotonic() > self._rested_at:
            self._unpurged, self._rested_at = False, math.inf
            self._background.create_task(self._purge(store))

    async def _purge(self, store: Store) -> None:
        """Take forgotten visitors out of the files too."""
        began = time.monotonic()
        await asyncio.to_thread(store.purge)
        self._rested_at = (now := time.monotonic()) + PURGE_REST * (now - began)

    async def _learn(self, posts: list[Post]) -> list[float]:
        """Return an arrival time for each answer. With no posts, it only closes idle sessions."""
        events = [(value, post.arrival) for post in posts for value in post.values]
        arrivals: list[float] = []
        for start in range(0, len(events) or 1, EVENTS_PER_TURN):
            if start:
                await asyncio.sleep(0)
            some = events[start : start + EVENTS_PER_TURN]
            out = self._local.feed(value for value, _ in some)
            arrival = some[0][1] if some else time.time()
            out.changed_since = [arrival] * out.tally["rows", "mined"]  # rows are re-mined as they change
            self.metrics.observe(out)
            arrivals += [arrival] * len(out.answers)
            self._unpurged |= out.tally["events", "forget"] > 0
        return arrivals

    def _write(self, store: Store) -> bool:
        local = self._local
        changes = {table: local.changes(0, stage) for table, stage in STAGES.items()}
        changes[MODEL], local.model_changes = list((local.model_changes or {}).items()), {}
        if changed := any(changes.values()):
            store.write(changes | {OFFSET: [(b"", OFFSET_FORMAT.pack(local.fed))]})
        return changed

    async def _publish_later(self, job: Awaitable[list[Record]]) -> None:
        self._local.publish(Output(model=await job))

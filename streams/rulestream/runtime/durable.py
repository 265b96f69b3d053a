"""The local runtime, made durable: what some events changed is on disk before they count as accepted."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from rulestream.events import Event
from rulestream.runtime.backup.file import Frame
from rulestream.runtime.backup.of_folder import folder_frames
from rulestream.runtime.folder import HeldPackets, StoredNotes, agree_settings, load, refuse_unfinished, save
from rulestream.runtime.jobs import Jobs
from rulestream.runtime.journal import Journal
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import LocalRuntime
from rulestream.runtime.metrics import Metrics
from rulestream.runtime.posts import Post, Posted, Posts
from rulestream.runtime.store import Store, StoreError
from rulestream.settings import Settings
from rulestream.stages.deployment import unusual
from rulestream.stages.stage import Output

LONG_SLICE = 0.02  # seconds; after one, requests get a millisecond and not just one turn of the loop
TICK_SECONDS = 1.0
POSTS_GATHER = 0.005  # seconds from one commit to the next, while several callers are posting
LONGEST_HOLD = 0.2  # seconds for which Count may wait, to take many clicks at once
LISTS_GATHER = 0.02  # seconds for which served lists wait to share a commit
PURGE_REST = 50  # times as long as a purge took, before the next may begin

log = logging.getLogger(__name__)


class DurableRuntime:
    """Posts that arrive during one commit share the next. To the HTTP API it looks like a worker.

    Most of a click's cost is in writing out the items' rows that it changes. So when many clicks come with
    `answer=true`, a commit stores what they send to Count, which takes that in a little later, in bulk.
    """

    healthy = True  # whatever goes wrong ends `run`
    logs_lists = kafka_down = False  # it has no topics
    url = None  # and no peers to call it by one

    def __init__(self, settings: Settings, folder: Path, given: Collection[str] | None = None) -> None:
        """`given` names the shared settings that replace the folder's. Default: all unusual ones."""
        self._folder, self._settings = folder, settings
        self._given = unusual(settings) if given is None else given
        self._local = LocalRuntime(settings)  # until the folder has told its settings
        self.engine, self.metrics = self._local.engine, Metrics()
        self.ready = self._stopping = False
        self.sent: StoredNotes
        self._posts = Posts()
        self._crowded = False  # whether the last commit had more than one caller
        self._gather_until = self._counted_at = 0.0
        self._held = HeldPackets()
        self._journal = Journal(folder / "lists")
        self._lists: list[tuple[int, bytes]] = []  # news of the lists that were served since the last turn
        self._wanted = asyncio.Event()
        self._jobs = Jobs(lambda records: self._local.publish(Output(model=records)))
        self._unpurged, self._rested_at = True, 0.0  # the last run may have been killed after a forget

    @property
    def can_answer(self) -> bool:
        return self.ready

    def owner_url(self, partition: int) -> None:
        """Every visitor is ours."""

    async def publish(
        self, records: Iterable[tuple[bytes | None, bytes]], origins: Sequence[bytes | None] = ()
    ) -> None:
        """Learn from (key, JSON) pairs, and return once the result is on disk."""
        await self._queue(Post((value for _, value in records), origins)).stored

    async def publish_for_answer(self, event: Event, raw: bytes, seconds: float) -> bytes | None:
        """The answer is made before the commit, so it is never late."""
        post = self._queue(Post([raw]))
        post.wants_answer = True
        await post.stored
        return post.answer

    def _queue(self, post: Post) -> Post:
        if self._stopping or not self.ready:
            raise StoreError("the server is starting or stopping")
        self._posts.add(post)
        self._wanted.set()
        return post

    def served(self, request: Event, answer: bytes, now: float) -> None:
        if news := self.engine.serving.news(request, answer, now):
            if not self._lists:
                asyncio.get_running_loop().call_later(LISTS_GATHER, self._wanted.set)
            self._journal.write(news)
            self._lists += news

    def _count_lists(self) -> None:
        if self._lists:
            out, self._lists = Output(visit=self._lists), []
            self._local.settle(time.time(), out)
            self.metrics.observe(out)

    def catch_up(self) -> None:
        """Have the model show every event that has been acknowledged."""
        if self._local.held:
            self.metrics.answered(self._learn([]))

    def backup(self) -> AsyncGenerator[Frame, None]:
        return folder_frames(self._store)

    def stop(self) -> None:
        self._stopping = True
        self._wanted.set()

    async def run(self) -> None:
        """Serve until `stop` is called. After an error memory is ahead of the disk: the process must end."""
        refuse_unfinished(self._folder)
        with closing(store := Store(self._folder)):
            self._store = store
            if not await self._compiled():
                return
            self._local = LocalRuntime(self._settings, 1, agree_settings(store, self._settings, self._given))
            self._local.model_changes, self._local.jobs = {}, []
            self.engine, self.sent = self._local.engine, StoredNotes(store)
            await asyncio.to_thread(load, self._local, store)
            self._lists = self._journal.left_over()
            gc.freeze()  # or each full collection would stop the answers to walk through every row
            self.ready = True
            log.info("serving")
            try:
                async with asyncio.TaskGroup() as self._background:
                    while self._posts or self._local.held or not self._stopping:
                        await self._turn(store)
                if self._unpurged:
                    await self._purge(store)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None
            finally:
                self.ready = False
                self._posts.fail(StoreError("the events could not be stored"))

    async def _compiled(self) -> bool:
        """The first start after an install takes a while, and a stop need not wait for that."""
        compiling = asyncio.create_task(asyncio.to_thread(warm_up))
        while not (compiling.done() or self._stopping):
            await asyncio.wait([compiling], timeout=0.1)
        if not self._stopping:
            await compiling
        return not self._stopping

    async def _turn(self, store: Store) -> None:
        if not (self._posts or self._stopping):
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._wanted.wait()
        if self._crowded and (wait := self._gather_until - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._gather_until = time.monotonic() + POSTS_GATHER
        self._wanted.clear()
        self._count_lists()
        arrivals = [] if self._posts else self._learn([])  # which only closes idle sessions
        while self._posts and not self._posts.taken:
            arrivals += await self._learn_round()
        self._count_lists()  # no post is stored without the lists that came before it
        with self._journal.clearing():
            if save(self._local, store, self._held.changes(self._local.held)):
                await asyncio.to_thread(store.sync)
        self._crowded = len(self._posts.taken) > 1 or bool(self._posts)
        self._posts.acknowledge()
        self.metrics.answered(arrivals)
        self.metrics.sizes(self.engine)
        while self._local.jobs:
            self._background.create_task(self._jobs.run(self._local.jobs.pop(0)))
        if self._unpurged and time.monotonic() > self._rested_at:
            self._unpurged, self._rested_at = False, math.inf
            self._background.create_task(self._purge(store))

    async def _purge(self, store: Store) -> None:
        """Take forgotten visitors out of the files too."""
        began = time.monotonic()
        await asyncio.to_thread(store.purge)
        self._rested_at = (now := time.monotonic()) + PURGE_REST * (now - began)

    async def _learn_round(self) -> list[float]:
        arrivals: list[float] = []
        for events in self._posts.round():
            began = time.monotonic()
            arrivals += self._learn(events)
            await asyncio.sleep(0.001 if time.monotonic() - began > LONG_SLICE else 0)
        return arrivals

    def _learn(self, events: list[Posted]) -> list[float]:
        """Return the arrival time once for each answer."""
        offsets = enumerate(events, self._local.fed)
        # Route gives each offset two positions, of which an event takes the first.
        awaited = {2 * offset: one.post for offset, one in offsets if one.post.wants_answer}
        now = time.monotonic()
        may_hold = self._crowded and 0 < len(awaited) == len(events)
        self._local.holding = may_hold and now < self._counted_at + LONGEST_HOLD
        was_held = now - self._counted_at if self._local.held else 0.0
        if not (self._local.holding and self._local.held):
            self._counted_at = now
        out = self._local.feed([one.value for one in events], origins=[one.origin for one in events])
        for cause, (_, answer) in zip(out.causes, out.answers, strict=True) if awaited else ():
            if post := awaited.get(cause.position):
                post.answer = answer
        arrival = events[0].post.arrival if events else time.time()
        out.changed_since = [arrival - was_held] * out.tally["rows", "mined"]  # rows are re-mined at once
        self.metrics.observe(out)
        self._unpurged |= out.tally["events", "forget"] > 0
        return [arrival] * len(out.answers)

"""The stages in one process, with lists in place of topics."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.rows import live_slots, reserve
from rulestream.formats import Record
from rulestream.mining import embeddings
from rulestream.model.embeddings import record_of
from rulestream.model.item_patches import patches
from rulestream.settings import Settings
from rulestream.stages.deployment import Chosen
from rulestream.stages.engine import Engine
from rulestream.stages.route import Accepted
from rulestream.stages.stage import Incoming, Output, by_partition, origin_headers

LARGEST_BATCH = 512
BATCH_SHARE = 1 / 200  # of the events so far, so that a short history is learned click by click


class Line(NamedTuple):
    """An event that did not come from Kafka."""

    offset: int
    timestamp: float  # Unix milliseconds
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


class LocalRuntime:
    def __init__(self, settings: Settings, partitions: int = 1, chosen: Chosen | None = None) -> None:
        self.engine = Engine(settings, partitions, chosen)
        self.stages = [self.engine.adopt(partition) for partition in range(partitions)]
        self.model_changes: dict[bytes, bytes | None] | None = None  # give it a dict to collect them in
        self._clock = -math.inf
        self.jobs: list[Callable[[], list[Record]]] | None = None  # give it a list to run them yourself
        self.holding = False  # while it is set, what is sent to Count waits in `held`
        self.held: list[tuple[int, bytes]] = []
        self.fed = 0  # the next live event's offset; a restored stage drops those below its mark
        self._tables: list[dict[str, dict[bytes, bytes]]] = [{"visit": {}, "count": {}} for _ in self.stages]
        self._events = 0

    def trust_the_clock(self) -> None:
        """Believe every leap in time, as the times are not those of a host's clock."""
        for visit in self.engine.visits.values():
            visit.clock.trusting = True

    def replay(self, records: Iterable[Incoming], source: str = "file") -> Iterator[Output]:
        """Run a history, with its own event times as the clock. The same history gives the same output."""
        self.trust_the_clock()
        records = iter(records)
        while some := list(islice(records, LARGEST_BATCH)):
            out = Output()
            accepted = self.engine.route.accept(source, some, None, math.inf, out)
            for one in accepted:
                one.routed.arrival = self._clock = max(self._clock, one.routed.time)
            for batch in self._batches(accepted):
                self._run(batch, out)
            yield out

    def _batches(self, accepted: list[Accepted]) -> Iterator[list[Accepted]]:
        """A batch's lists come from the model as it was before the batch."""
        batch: list[Accepted] = []
        taught = listed = False
        for one in accepted:
            event = one.routed.event
            # A request sees all before it, and every list knows what has gone off sale.
            stale = taught if event.type == "request" else listed and event.type != "item"
            if batch and (stale or len(batch) > self._events * BATCH_SHARE):
                yield batch
                batch, taught, listed = [], False, False
            batch.append(one)
            self._events += event.type != "request"
            listed = listed or event.available is not None or event.expires is not msgspec.UNSET
            # Whatever `learn` says, a close can add a session to the model, and a rating take one back.
            taught = taught or (
                event.learn is not False if event.type == "click" else event.type != "request"
            )
        if batch:
            yield batch

    def feed(
        self, values: Iterable[bytes], now: float | None = None, origins: Sequence[bytes | None] = ()
    ) -> Output:
        """Run live events that arrive together. With none, it only closes idle sessions."""
        now, out = time.time() if now is None else now, Output()
        lines = [Line(self.fed + n, now * 1000, value) for n, value in enumerate(values)]
        for n, origin in enumerate(origins):
            if origin:
                lines[n] = lines[n]._replace(headers=origin_headers(origin))
        self.fed += len(lines)
        accepted = self.engine.route.accept("live", lines, None, now, out)
        if not accepted:
            self.settle(now, out)
        for batch in self._batches(accepted):
            self._run(batch, out)
        return out

    def _run(self, batch: list[Accepted], out: Output) -> None:
        self.settle(batch[0].routed.arrival, out)  # sessions that went idle before these events
        self.engine.route.dispatch(batch, out)
        self.settle(batch[0].routed.arrival, out)

    def settle(self, now: float, out: Output) -> None:
        """Deliver records until no stage has more to say."""
        while True:
            self._deliver("visit", out.visit, out)
            for visit in self.engine.visits.values():
                visit.tick(now, 1.0, out)
            if not out.visit:
                break
        self.held += out.count
        out.count.clear()
        if self.held and not self.holding:
            self._deliver("count", self.held, out)
            for count in self.engine.counts.values():
                count.mine_all(out)
        if self.jobs is not None:
            self.jobs += out.jobs
            out.jobs.clear()
        while out.jobs:
            out.model += out.jobs.pop()()
        self.publish(out)

    def _deliver(self, stage: str, records: list[tuple[int, bytes]], out: Output) -> None:
        taken = by_partition(records)
        records.clear()
        for partition, values in taken.items():
            self.stages[partition][stage].process(values, out)

    def publish(self, out: Output) -> None:
        if out.model:
            self.engine.model.apply(out.model)
            if self.model_changes is not None:
                self.model_changes.update(out.model)
        out.model.clear()
        out.changed_since.clear()

    def changes(self, partition: int, stage: str) -> list[Record]:
        """Return a table's changes since the last call, for a caller who makes them durable."""
        rows = self.stages[partition][stage].changes(out := Output())
        self.publish(out)
        return rows

    def rows(self, stage: str) -> Iterator[tuple[bytes, bytes]]:
        """Yield the rows of every partition of a table. It is for those who never call `changes`."""
        for partition, tables in enumerate(self._tables):
            apply_changes(tables[stage], self.changes(partition, stage))
            yield from tables[stage].items()


def apply_changes(table: dict[bytes, bytes], changes: Iterable[Record]) -> None:
    for key, value in changes:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


def warm_up() -> None:
    """Compile or load every kernel, by running a little of everything: enough that each table must grow."""
    events: list[dict[str, object]] = []
    for n in range(24):
        user, items = f"u{n}", [str((n + step) % 20) for step in range(5)]
        events.append(
            {"type": "item", "item": n, "attributes": {"kind": n < 10, "price": n, "group": n // 2}}
        )
        events.append({"type": "profile", "user": user, "attributes": {"kind": n < 10}})
        events += [{"type": "click", "user": user, "item": item} for item in items]
        events += [
            {"type": "rating", "user": user, "item": item, "rating": 1 + 4 * (int(item) < 10)}
            for item in items
        ]
        events.append({"type": "session_close", "user": user})
    events += [
        {"type": "request", "user": "u0", "include_seen": True, "predict": True},
        {
            "type": "request",
            "user": "u0",
            "where": {"kind": True},
            "rotate": 1,
            "fresh": {},
            "explain": ["?"],
        },
        {"type": "request", "kind": "new", "boost": [{"where": {}, "by": 2}], "candidates": ["1"]},
        {"type": "click", "user": "u0", "items": ["1", "2"], "action": "purchase"},
        {"type": "request", "kind": "similar", "item": "1"},
        {"type": "request", "kind": "together", "item": "1"},
        {"type": "request", "kind": "best_sellers"},
        {"type": "request", "user": "u0"},
        {"type": "forget", "user": "u0"},
    ]
    runtime = LocalRuntime(Settings(max_articles=18, recent_sessions=20))
    keys, likes = np.arange(1, 3, dtype="u8"), np.zeros(2, "i8")
    fitted = embeddings.trained(embeddings.untrained(keys), embeddings.Sequences(keys, likes, likes), 1)
    runtime.engine.model.apply([record_of(fitted)])  # so few likes would leave the sequence model idle
    runtime.feed(map(msgspec.json.encode, events))
    runtime.engine.related("0", 0.0)
    published = runtime.engine.model.items
    runtime.engine.model.apply(patches(published, live_slots(published.rows), published))
    deque(runtime.engine.model.search.steps("1", 1), 0)
    reserve(runtime.engine.model.catalogue.rows, 0, 1000)  # as a large batch of listings would
    deque(runtime.rows("count"), 0)

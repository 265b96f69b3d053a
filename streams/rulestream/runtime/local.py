"""The stages in one process, with lists in place of topics."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from rulestream.formats import Record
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
        self.stages = [
            self.engine.adopt(partition, self.engine.new_stages(partition, alone=partitions == 1))
            for partition in range(partitions)
        ]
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
            out.model += out.jobs.pop(0)()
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

"""One partition of Visit and Count on its owner, and the checkpoint that makes it durable."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from aiokafka import ConsumerRecord

from rulestream.formats import Record, pack, payload
from rulestream.runtime.kafka.changelog import OURS, ChangelogWriter
from rulestream.runtime.kafka.model_feed import CLAIM
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.tables import LocalTable
from rulestream.stages.stage import Output, Stage

NEXT_OFFSET = OURS + b"next"
ROWS_PER_WRITE = 250

log = logging.getLogger(__name__)


class Shard:
    """It outlives a rebalance if it stays here, is `intact`, and nobody else has written its changelogs."""

    def __init__(
        self, partition: int, stages: dict[str, Stage], tables: dict[str, LocalTable], sender: Sender
    ) -> None:
        self.partition, self.stages = partition, stages
        self._tables, self._sender = tables, sender
        self.offsets = {name: _next_offset(table) for name, table in tables.items()}
        self._saved_offsets = dict(self.offsets)
        self._unstored = self._failed = False
        self.epoch = 0
        self._checkpointing = asyncio.Lock()
        self._jobs: set[asyncio.Task[None]] = set()

    @property
    def intact(self) -> bool:
        """False once a stage has failed, and while changes taken from the stages are not stored."""
        return not (self._failed or self._unstored)

    async def claim(self, writer: ChangelogWriter, epoch: int) -> None:
        """Start to own the partition. The claim moves the changelog's end, the next owner's epoch."""
        await self._store(writer, {name: [(CLAIM, pack(epoch))] for name in self.stages})
        self.epoch = epoch
        self._sender.send_model([(CLAIM, pack(epoch))], self.partition, epoch)

    @contextmanager
    def advancing(self, name: str, records: list[ConsumerRecord]) -> Iterator[Output]:
        """Wrap a stage's work on these records: afterwards, send its output and move past them."""
        out = Output()
        try:
            yield out
        except Exception:
            self._failed = True
            raise
        self.offsets[name] = records[-1].offset + 1
        self._send(out)

    def tick(self, effort: float) -> None:
        out = Output()
        for stage in self.stages.values():
            stage.tick(time.time(), effort, out)
        self._send(out)

    def republish(self, keys: set[bytes]) -> None:
        out = Output(model=[(CLAIM, pack(self.epoch))])
        for stage in self.stages.values():
            stage.republish(keys - {CLAIM}, out)
        self._send(out)

    async def checkpoint(self, writer: ChangelogWriter) -> None:
        """The stages work on meanwhile. docs/guarantees.md says what a failure at each step does."""
        async with self._checkpointing:
            if not self.intact:
                return
            # 1. Take the changed rows, the marks and the input offsets, all at one instant.
            self._unstored, out, offsets = True, Output(), dict(self.offsets)
            rows = {name: stage.changes(out) for name, stage in self.stages.items()}
            self._send(out)
            if any(rows.values()) or offsets != self._saved_offsets:
                # 2. Wait until Kafka has all output so far.
                await self._sender.flush()
                await self._store(writer, {n: [*rows[n], (NEXT_OFFSET, pack(offsets[n]))] for n in rows})
            else:
                for table in self._tables.values():
                    table.write((), table.offset)  # an idle copy is not an old one
            self._unstored, self._saved_offsets = False, offsets

    async def _store(self, writer: ChangelogWriter, rows: dict[str, list[Record]]) -> None:
        # 3. Write the changelogs in one transaction.
        ends = await writer.write({self._tables[name].tp: records for name, records in rows.items()})
        # 4. Bring the local copy up to date. Its bookmark moves last, so a part-written copy heals.
        for name, table in self._tables.items():
            for start in range(0, len(rows[name]), ROWS_PER_WRITE):
                table.write(rows[name][start : start + ROWS_PER_WRITE], table.offset)
                await asyncio.sleep(0.001)  # long enough for answers to pass
            table.write((), ends[table.tp])

    def _send(self, out: Output) -> None:
        self._sender.send(out, self.partition, self.epoch)
        for job in out.jobs:
            task = asyncio.create_task(self._run(job))
            self._jobs.add(task)
            task.add_done_callback(self._jobs.discard)

    async def _run(self, job: Callable[[], list[Record]]) -> None:
        try:
            records = await asyncio.to_thread(job)
        except Exception:
            log.exception("a background job failed; the model keeps its last result")
        else:
            self._send(Output(model=records))


def _next_offset(table: LocalTable) -> int:
    stored = table.get(NEXT_OFFSET)
    return msgspec.msgpack.decode(payload(stored), type=int) if stored else 0

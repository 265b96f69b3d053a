"""One partition of Visit and Count on its owner, and the checkpoint that makes it durable."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from aiokafka import ConsumerRecord

from rulestream.formats import Format, Record
from rulestream.runtime.jobs import Jobs
from rulestream.runtime.kafka.changelog import OURS, ChangelogWriter, LostChangelogError
from rulestream.runtime.kafka.model_feed import CLAIM
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.tables import LocalTable
from rulestream.stages.stage import Output, Stage

NEXT_OFFSET = OURS + b"next"
TOPIC_IDS = OURS + b"topics"  # the ids of the topics that this checkpoint belongs with
PROGRESS = Format("checkpoint")  # of both those rows, and of a claim
ROWS_PER_WRITE = 250
KEYS_PER_TURN = 1000

log = logging.getLogger(__name__)


class Shard:
    """It outlives a rebalance if it stays here, is `intact`, and nobody else has written its changelogs."""

    def __init__(
        self, partition: int, stages: dict[str, Stage], tables: dict[str, LocalTable], sender: Sender
    ) -> None:
        self.partition, self.stages = partition, stages
        self._tables, self._sender = tables, sender
        self.offsets = {name: _next_offset(table) for name, table in tables.items()}
        stored_ids = tables["visit"].get(TOPIC_IDS) or tables["count"].get(TOPIC_IDS)
        self._topic_ids: dict[str, str] = PROGRESS.unpack(stored_ids) if stored_ids else {}
        self._unstored = self._failed = False
        self.epoch = 0
        self._checkpointing = asyncio.Lock()
        self._fitted: dict[bytes, bytes | None] = {}  # the jobs' latest records, which no table holds
        self._jobs = Jobs(self._publish_fit)
        self._running: set[asyncio.Task[None]] = set()

    @property
    def intact(self) -> bool:
        """False once a stage has failed, and while changes taken from the stages are not stored."""
        return not (self._failed or self._unstored)

    async def claim(self, writer: ChangelogWriter, epoch: int, topic_ids: Mapping[str, str]) -> None:
        """Start to own the partition. The claim moves the changelog's end, the next owner's epoch.

        `topic_ids` has the ids of the stages' logs and of the compacted topics, by their short names.
        """
        replaced = {name for name, known in self._topic_ids.items() if known != topic_ids[name]}
        if replaced != self._topic_ids.keys():  # if all are new, they are a copy in another cluster
            for name, table in self._tables.items():
                if f"{name}-changelog" in replaced:
                    raise LostChangelogError(table.tp.topic)
        await self._store(writer, {name: [(CLAIM, PROGRESS.pack(epoch))] for name in self.stages})
        self.epoch = epoch
        for name in self.stages:
            if name in replaced:
                log.error("the %s log was deleted, with what partition %d had not read", name, self.partition)
                self.offsets[name] = 0
        if "model" in replaced or not self._topic_ids:
            await self._publish_model()
        elif "related" in replaced:
            self.republish(())
        self._topic_ids = dict(topic_ids)
        self._claim_model()

    async def _publish_model(self) -> None:
        """Fill a model topic that is new to these tables. The stages must not work meanwhile."""
        self._send(Output(model=list(self._fitted.items())))
        for stage in self.stages.values():
            keys = stage.model_keys()
            while some := list(islice(keys, KEYS_PER_TURN)):
                out = Output()
                stage.republish(some, out)
                self._send(out)
                await self._sender.room()
                await asyncio.sleep(0)

    def _claim_model(self) -> None:
        claim = (CLAIM, PROGRESS.pack(self.epoch))
        self._sender.send_claim(claim, self.partition, self.epoch, self._topic_ids["model"])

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

    def tick(self, effort: float) -> bool:
        """Say whether anything was published."""
        out = Output()
        for stage in self.stages.values():
            stage.tick(time.time(), effort, out)
        self._send(out)
        return bool(out.model or out.related)

    def republish(self, keys: Iterable[bytes]) -> None:
        """Write these model keys again, and all related lists."""
        out = Output()
        for stage in self.stages.values():
            stage.republish(set(keys) - {CLAIM}, out)
        self._send(out)

    async def checkpoint(self, writer: ChangelogWriter) -> None:
        """The stages work on meanwhile. docs/guarantees.md says what a failure at each step does.

        It writes to the changelogs and the model even if nothing has changed: Kafka closes a segment
        only on a write, and until then compaction leaves a forgotten user in it.
        """
        async with self._checkpointing:
            if not self.intact:
                return
            # 1. Take the changed rows, the marks and the input offsets, all at one instant.
            self._unstored = True
            out = Output()
            rows = {name: stage.changes(out) for name, stage in self.stages.items()}
            for name, offset in self.offsets.items():
                rows[name].append((NEXT_OFFSET, PROGRESS.pack(offset)))
                rows[name].append((TOPIC_IDS, PROGRESS.pack(self._topic_ids)))
            self._send(out)
            self._claim_model()
            # 2. Wait until Kafka has all output so far.
            await self._sender.flush()
            await self._store(writer, rows)
            self._unstored = False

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
            task = asyncio.create_task(self._jobs.run(job))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    def _publish_fit(self, records: list[Record]) -> None:
        self._fitted.update(records)
        self._send(Output(model=records))


def _next_offset(table: LocalTable) -> int:
    stored = table.get(NEXT_OFFSET)
    return PROGRESS.unpack(stored, int) if stored else 0

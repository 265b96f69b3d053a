"""Backs a cluster up from its topics, with or without workers running. It writes nothing to Kafka."""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, closing
from pathlib import Path

from aiokafka import TopicPartition

from rulestream.model.records import FITTED
from rulestream.runtime.backup.file import FRAME_BYTES, About, BackupError, Frame, Section, in_frames
from rulestream.runtime.backup.in_flight import COUNTERS, MARKS, WAITING, InFlight, numbers, waiting_packets
from rulestream.runtime.backup.places import Inputs
from rulestream.runtime.kafka.changelog import OURS
from rulestream.runtime.kafka.deployment import Deployment, read_deployment
from rulestream.runtime.kafka.outbox import new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon, describe_topics
from rulestream.runtime.kafka.reader import Offsets, Reader, read_to_end
from rulestream.runtime.kafka.sent import TOPIC as SENT
from rulestream.runtime.kafka.sent import SentNotes
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.shard import NEXT_OFFSET, PROGRESS
from rulestream.runtime.kafka.topics import admin_client
from rulestream.runtime.kafka.upgrade import group_members
from rulestream.runtime.rocks import Database
from rulestream.runtime.store import open_database
from rulestream.stages.messages import Observed, Packet, pack, unpack

QUICK_SECONDS = 5.0
SCRATCH = "backup-in-progress-"  # begins the name of the temporary folder
POLL_SECONDS = 0.25
STAGES: dict[Section, Section] = {"visit": "to visit", "count": "to count"}


class Checkpoints:
    """A copy of one stage's changelog on the local disk, which keeps each key's latest row."""

    def __init__(self, kafka: KafkaSettings, stage: str, partitions: int, db: Database) -> None:
        self._kafka = kafka
        self._db = db
        self._offsets = {TopicPartition(kafka.topic(f"{stage}-changelog"), p): 0 for p in range(partitions)}

    async def catch_up(self, offsets: Offsets) -> None:
        """Compaction may take a row during a long read, so read on until a read is quick."""
        while (ends := await offsets.ends(list(self._offsets))) != self._offsets:
            began = time.monotonic()
            await self._copy(ends)
            if time.monotonic() - began < QUICK_SECONDS:
                break

    async def _copy(self, ends: dict[TopicPartition, int]) -> None:
        async with Reader(self._kafka, self._offsets) as reader:
            async for fetched in reader.up_to(ends):
                for tp, records in fetched.items():
                    prefix = tp.partition.to_bytes(2)
                    self._db.write((prefix + one.key, one.value) for one in records if one.offset < ends[tp])
                    await asyncio.sleep(0)
        self._offsets = ends

    def rows(self, partition: int, kind: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        return ((key[2:], value) for key, value in self._db.rows_under(partition.to_bytes(2) + kind))

    def next_offset(self, partition: int) -> int:
        stored = self._db.get(partition.to_bytes(2) + NEXT_OFFSET)
        return int(PROGRESS.unpack(stored)) if stored else 0


class Cut:
    """The checkpoints, and a place in each log and input, that together hold every event once."""

    def __init__(
        self, kafka: KafkaSettings, partitions: int, offsets: Offsets, copies: dict[Section, Checkpoints]
    ) -> None:
        self._kafka = kafka
        self._partitions = range(partitions)
        self._offsets = offsets
        self._copies = copies
        self.in_flight: InFlight

    def _numbers(self, kind: bytes) -> dict[tuple[str, int], Counter[int]]:
        copies = self._copies.items()
        return {(stage, p): numbers(copy.rows(p, kind)) for stage, copy in copies for p in self._partitions}

    async def take(self, inputs: Inputs) -> None:
        await self._copies["count"].catch_up(self._offsets)

        async def visit_has_caught_up() -> bool:
            await self._copies["visit"].catch_up(self._offsets)
            self.in_flight = InFlight(self._numbers(COUNTERS), self._numbers(MARKS))
            return not self.in_flight.count_is_ahead

        await self._wait_for(visit_has_caught_up)
        for stage in STAGES:
            async for _, packet in self._unread(stage):
                self.in_flight.extend(packet)
        await self._wait_for(lambda: inputs.are_routed(self.in_flight.reach))

    async def _wait_for(self, condition: Callable[[], Awaitable[bool]]) -> None:
        """Running workers bring each condition about with their next checkpoint or commit."""
        while not await condition():
            async with admin_client(self._kafka) as admin:
                if not await group_members(admin, self._kafka) and not await condition():
                    raise BackupError(
                        "the workers ended without a last checkpoint: start one, and back up again"
                    )
            await asyncio.sleep(POLL_SECONDS)

    async def _unread(self, stage: Section) -> AsyncIterator[tuple[int, Packet | Observed]]:
        topic = self._kafka.topic(stage)
        copy = self._copies[stage]
        starts = {TopicPartition(topic, p): copy.next_offset(p) for p in self._partitions}
        async with Reader(self._kafka, starts) as reader:
            async for fetched in reader.up_to(await self._offsets.ends(list(starts))):
                for tp, records in fetched.items():
                    for record in records:
                        yield tp.partition, unpack(record.value)
                    await asyncio.sleep(0)

    async def frames(self) -> AsyncIterator[Frame]:
        for stage, copy in self._copies.items():
            yield Frame(stage, self.in_flight.reach_rows())
            left_out = (OURS, WAITING) if stage == "visit" else (OURS,)
            for partition in self._partitions:
                for frame in in_frames(
                    stage, (row for row in copy.rows(partition) if row[0][:1] not in left_out)
                ):
                    yield frame
        for partition in self._partitions:
            waiting = waiting_packets(list(self._copies["visit"].rows(partition, WAITING)))
            for frame in in_frames("to visit", ((b"", pack(packet)) for packet in waiting)):
                yield frame
        for stage, section in STAGES.items():
            async for frame in gathered(section, self._carried(stage)):
                yield frame

    async def _carried(self, stage: Section) -> AsyncIterator[bytes]:
        async for partition, packet in self._unread(stage):
            if carried := self.in_flight.carried(stage, partition, packet):
                yield pack(carried)


async def gathered(section: Section, values: AsyncIterator[bytes]) -> AsyncIterator[Frame]:
    rows: list[tuple[bytes, bytes]] = []
    size = 0
    async for value in values:
        rows.append((b"", value))
        size += len(value)
        if size > FRAME_BYTES:
            yield Frame(section, rows)
            rows = []
            size = 0
    yield Frame(section, rows)


async def _fitted(kafka: KafkaSettings) -> Frame:
    """The model's records that no table stands behind are all in partition 0."""
    keys = set(FITTED)
    records = read_to_end(kafka, [TopicPartition(kafka.topic("model"), 0)])
    latest = {record.key: record.value async for record in records if record.key in keys}
    return Frame("model", [(key, value) for key, value in latest.items() if value])


def clear_scratch(scratch: Path) -> None:
    """Delete the copies that killed backups have left, as they hold users' data."""
    for folder in scratch.glob(f"{SCRATCH}*"):
        shutil.rmtree(folder)


async def cluster_frames(kafka: KafkaSettings, scratch: Path | None = None) -> AsyncGenerator[Frame, None]:
    """Yield a backup. The changelogs are first copied into a temporary folder, under `scratch` if given."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(admin_client(kafka))
        offsets = await stack.enter_async_context(Offsets(kafka))
        stack.push_async_callback(abandon, producer := new_producer(kafka))
        await producer.start()
        found = await describe_topics(
            producer, [kafka.topic(n) for n in ("visit-changelog", "deployment", SENT)]
        )
        if not (changelog := found.get(kafka.topic("visit-changelog"))):
            raise BackupError(f"there is no topic {kafka.topic('visit-changelog')}: check --topic-prefix")
        chosen, restore = (
            await read_deployment(kafka) if kafka.topic("deployment") in found else Deployment({}, None)
        )
        if restore and not restore.finished:
            raise BackupError(f"a restore into {kafka.topic('*')} has not finished")
        inputs = Inputs(kafka, admin, producer, offsets, restore.inherited if restore else {})
        # The places come first: all before them is in the logs by now, and marks drop what is read twice.
        about = About(time.time(), chosen, await inputs.places())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH, dir=scratch)))
        copies = {}
        for stage in STAGES:
            db = stack.enter_context(closing(open_database(folder / stage, write_ahead=False)))
            copies[stage] = Checkpoints(kafka, stage, changelog.partitions, db)
        cut = Cut(kafka, changelog.partitions, offsets, copies)
        await cut.take(inputs)
        yield about.frame()
        async for frame in cut.frames():
            yield frame
        yield await _fitted(kafka)
        if kafka.topic(SENT) in found:
            async for frame in gathered("sent", SentNotes(kafka, producer).read()):
                yield frame

"""Takes over the assigned partitions, in the order that keeps a former owner from doing harm."""

import asyncio
import logging
from collections.abc import Callable
from functools import cached_property

from aiokafka import TopicPartition

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.changelog import ChangelogWriter, LostChangelogError
from rulestream.runtime.kafka.reader import Fetched, Offsets, Reader
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.shard import Shard
from rulestream.runtime.kafka.tables import LocalTable
from rulestream.runtime.kafka.topics import COMPACTED, STAGES
from rulestream.runtime.kafka.waiting import TRANSACTION_COORDINATOR, Wait
from rulestream.runtime.store import StoreError
from rulestream.stages.engine import Engine

ROWS_PER_TURN = 1000

log = logging.getLogger(__name__)


async def _in_thread(call: Callable[[], None]) -> None:
    running = asyncio.create_task(asyncio.to_thread(call))
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])  # even if cancelled: nobody may wipe a table that is in use


class Ownership:
    """This worker's shards, their changelog writers, and the local tables beneath them."""

    def __init__(self, kafka: KafkaSettings, app: App, engine: Engine, sender: Sender, ends: Offsets) -> None:
        self._kafka, self._app, self._engine, self._sender, self._offsets = kafka, app, engine, sender, ends
        self.shards: dict[int, Shard] = {}
        self._writers: dict[int, ChangelogWriter] = {}

    @cached_property
    def _tables(self) -> dict[TopicPartition, LocalTable]:
        return {
            tp: LocalTable(self._app.tables[name], tp)
            for partition in range(self._kafka.partitions)
            for name, tp in self._changelogs(partition).items()
        }

    def _changelogs(self, partition: int) -> dict[str, TopicPartition]:
        return {name: TopicPartition(self._kafka.topic(f"{name}-changelog"), partition) for name in STAGES}

    async def take(self, partitions: list[int], generation: int, topic_ids: dict[str, str]) -> None:
        """Fence, confirm, recover and claim. In a generation that has passed, it waits to be cancelled."""
        await self.close_writers()
        for partition, shard in list(self.shards.items()):
            if partition not in partitions or not shard.intact:
                self._release(partition)
        await self.confirm(generation)  # or we would fence the rightful owner for nothing
        self._writers = {partition: ChangelogWriter(self._kafka, partition) for partition in partitions}
        with Wait(TRANSACTION_COORDINATOR):
            async with asyncio.TaskGroup() as fencing:
                for writer in self._writers.values():
                    fencing.create_task(writer.fence())
        await self.confirm(generation)  # so any later owner fences after us
        await self._refuse_lost_changelogs(partitions)
        ends = await self._open([tp for p in partitions for tp in self._changelogs(p).values()], topic_ids)
        await self._catch_up(ends)
        for partition in partitions:
            if partition not in self.shards:
                await self._restore_or_rebuild(partition, topic_ids)
        ids = {name: topic_ids[self._kafka.topic(name)] for name in (*STAGES, *COMPACTED)}
        async with asyncio.TaskGroup() as claiming:
            for partition, shard in self.shards.items():
                epoch = ends[self._changelogs(partition)["count"]]
                claiming.create_task(shard.claim(self._writers[partition], epoch, ids))

    async def confirm(self, generation: int) -> None:
        with Wait("the group to confirm this worker's partitions"):
            while not await self._app.member.still_in(generation):
                await asyncio.sleep(0.2)

    async def _refuse_lost_changelogs(self, partitions: list[int]) -> None:
        """A partition's first owner writes both changelogs before the model, so neither can be behind it."""
        models = [TopicPartition(self._kafka.topic("model"), partition) for partition in partitions]
        published = [tp.partition for tp, end in (await self._offsets.ends(models)).items() if end]
        changelogs = [tp for partition in published for tp in self._changelogs(partition).values()]
        for tp, end in (await self._offsets.ends(changelogs)).items():
            if not end:
                raise LostChangelogError(tp.topic)

    async def _open(self, tps: list[TopicPartition], topic_ids: dict[str, str]) -> dict[TopicPartition, int]:
        ends = await self._offsets.ends(tps)
        for tp, end in ends.items():
            if not self._tables[tp].open(topic_ids[tp.topic], end):
                self._release(tp.partition)
        return ends

    async def _catch_up(self, ends: dict[TopicPartition, int]) -> None:
        # What follows a copy's last row is at least its transaction's marker, which is not worth a fetch.
        offsets = {tp: self._tables[tp].offset for tp in ends}
        behind = {tp: end for tp, end in ends.items() if end > offsets[tp] + bool(offsets[tp])}
        if behind:
            async with self._reader(list(behind)) as reader:
                async for fetched in reader.up_to(behind):
                    await self._copy(fetched)

    def _reader(self, tps: list[TopicPartition]) -> Reader:
        return Reader(self._kafka, {tp: self._tables[tp].offset for tp in tps})

    async def _copy(self, fetched: Fetched) -> None:
        for tp, records in fetched.items():
            self._release(tp.partition)  # another has owned it since we did
            for start in range(0, len(records), ROWS_PER_TURN):
                some = records[start : start + ROWS_PER_TURN]
                self._tables[tp].write(((one.key, one.value) for one in some), some[-1].offset + 1)
                await asyncio.sleep(0)

    async def _restore_or_rebuild(self, partition: int, topic_ids: dict[str, str]) -> None:
        try:
            await self._restore(partition)
        except StoreError as damage:
            for tp in (tps := list(self._changelogs(partition).values())):
                self._tables[tp].discard(damage)
            await self._catch_up(await self._open(tps, topic_ids))
            await self._restore(partition)

    async def _restore(self, partition: int) -> None:
        """Load in a thread, so that the API and the probes keep answering."""
        tables = {name: self._tables[tp] for name, tp in self._changelogs(partition).items()}
        visit, count = stages = self._engine.new_stages(partition)

        def load() -> None:
            visit.restore(tables["visit"].rows())
            count.restore(tables["count"].rows())

        await _in_thread(load)
        self.shards[partition] = Shard(partition, self._engine.adopt(partition, stages), tables, self._sender)
        log.info("restored partition %d", partition)

    def _release(self, partition: int) -> None:
        if self.shards.pop(partition, None):
            self._engine.release(partition)

    async def follow_standbys(
        self, partitions: list[int], topic_ids: dict[str, str], readers: list[Reader]
    ) -> None:
        tps = [tp for partition in partitions for tp in self._changelogs(partition).values()]
        if tps:
            await self._open(tps, topic_ids)
            async with self._reader(tps) as reader:
                readers.append(reader)
                await reader.follow(self._copy)

    async def sweep(self, kept: list[int]) -> None:
        """Take forgotten visitors off the disk: wipe other partitions' copies, and purge these."""
        for tp, table in self._tables.items():
            if tp.partition not in kept:
                table.wipe()
        for partition in kept:
            await _in_thread(self._tables[self._changelogs(partition)["visit"]].purge)

    async def checkpoint(self, partition: int) -> None:
        await self.shards[partition].checkpoint(self._writers[partition])

    async def close_writers(self) -> None:
        while self._writers:
            await self._writers.popitem()[1].close()

    def close_tables(self) -> None:
        for table in self._tables.values():
            table.close()

"""Every use of Faust's private parts. Its version is pinned for their sake.

Faust keeps the group, the assignment with its standbys, the agents and the RocksDB tables. Its fetch loop
and its recovery are replaced: both work a record at a time, and recovery reads uncommitted records.
"""

import asyncio
import logging
import zlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import faust
import orjson
from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from faust.app.base import BootStrategy
from faust.assignor.client_assignment import ClientMetadata
from faust.assignor.partition_assignor import PartitionAssignor
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, Message
from rocksdict import Rdict

from rulestream.runtime.kafka import private_aiokafka

_FAUST_LOG = logging.getLogger("faust")


class Tables(TableManager):
    """Starts the tables and subscribes to their changelogs, but runs no recovery."""

    logger = _FAUST_LOG

    async def on_start(self) -> None:
        await self._update_channels()


class Boot(BootStrategy):
    enable_kafka_producer = False  # it is not idempotent, and it only logs a failed send
    enable_web = False  # its pages show every table's rows to anyone


class FaustApp(faust.App):
    logger = _FAUST_LOG
    BootStrategy = Boot


class Assignor(PartitionAssignor):
    """Faust's own keeps members' partitions that a topic made anew no longer has, and then fails."""

    def _perform_assignment(self, cluster: Any, member_metadata: Any) -> Any:
        self._cluster = cluster
        return super()._perform_assignment(cluster, member_metadata)

    def _get_client_metadata(self, metadata: Any) -> ClientMetadata:  # type: ignore[override]
        client = super()._get_client_metadata(metadata)
        for held in (client.assignment.actives, client.assignment.standbys):
            for topic, partitions in held.items():
                existing = self._cluster.partitions_for_topic(topic) or ()
                held[topic] = [partition for partition in partitions if partition in existing]
        return client


class PassThrough(faust.Schema[Any, Any]):
    """Hands an agent the object that was fed to it."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Listener(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Any) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)


class Member(driver.Consumer):
    """Faust's consumer as a member of the group that fetches nothing.

    It beats in a thread of its own, so a long restore on the main loop does not cost the worker its place.
    """

    logger = _FAUST_LOG
    RebalanceListener = _Listener
    revoked: Callable[[], Awaitable[None]]
    assigned: Callable[[int], None]

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.revoked()

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self.app.topics.on_partitions_assigned(assigned)
        self.app.flow_control.resume()
        self.assigned(generation_id)

    async def verify_all_partitions_active(self) -> None:
        """Faust would complain that nothing is fetched."""

    async def feed(self, tp: TopicPartition, value: Any) -> None:
        """Make `value` one event of the agent that reads `tp`."""
        message = Message(tp.topic, tp.partition, 0, 0.0, 0, None, None, None, None)
        message.value, message.generation_id = value, self.app.consumer_generation_id
        await self.callback(message)

    async def still_in(self, generation: int) -> bool:
        return bool(await self._in_thread(private_aiokafka.still_in, generation))

    async def poll(self) -> None:
        await self._in_thread(private_aiokafka.poll)

    async def commit_offsets(self, offsets: dict[TopicPartition, OffsetAndMetadata]) -> None:
        await self._in_thread(AIOKafkaConsumer.commit, offsets)

    async def committed_offsets(self, tps: list[TopicPartition]) -> dict[TopicPartition, OffsetAndMetadata]:
        return dict(await self._in_thread(private_aiokafka.committed, tps))

    async def refresh_metadata(self) -> None:
        await self._in_thread(private_aiokafka.refresh_metadata)

    async def leave(self) -> None:
        await self._in_thread(AIOKafkaConsumer.stop)

    def _in_thread(self, call: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        work = call(self._thread._ensure_consumer(), *arguments)
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop))


def join_with_member(app: faust.App) -> Member:
    app.transport.Consumer = Member  # type: ignore[misc]
    member = app.consumer
    assert isinstance(member, Member)
    return member


def open_partition(table: Any, partition: int) -> Rdict:
    db: Rdict = table.data._db_for_partition(partition)
    return db


def close_partition(table: Any, partition: int) -> Path:
    """Close a table's partition if it is open, and return its folder."""
    if (db := table.data._dbs.pop(partition, None)) is not None:
        db.close()
    return Path(table.data.partition_path(partition))


def urls_by_partition(app: Any, topic: str) -> dict[int, str]:
    return {tp.partition: url for tp, url in app.assignor._external_tps_url.items() if tp.topic == topic}


def urls_in_assignment(assignment: bytes, topic: str) -> dict[int, str]:
    """Likewise, but from the assignment of another member of the group."""
    metadata = orjson.loads(zlib.decompress(ConsumerProtocolMemberAssignment.decode(assignment).user_data))
    held = metadata["external_topic_distribution"]
    return {partition: url for url, topics in held.items() for partition in topics.get(topic, ())}

"""The Faust application: three agents, each fed whole fetches, and the two tables."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import faust
from aiokafka import TopicPartition
from faust.types.tuples import TP

from rulestream.runtime.kafka import private_faust
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.topics import INPUTS, STAGES

TURN_SECONDS = 0.002  # an agent lets the others run this often
ROUNDS_YIELDED = 8  # of the event loop; a request to Kafka or the API takes about this many
REBALANCE_SECONDS = 30


class Work(NamedTuple):
    """One fetch, as short steps. Cancelling `done` drops the steps that are left."""

    steps: Iterator[None]
    done: asyncio.Future[None]


async def work_through(stream: faust.StreamT[Work]) -> None:
    """The body of each agent. Faust would log an error and go on to the next event, so none may reach it."""
    async for steps, done in stream:
        try:
            turn_ends = time.monotonic() + TURN_SECONDS
            while not done.cancelled() and next(steps, done) is not done:
                if time.monotonic() > turn_ends:
                    for _ in range(ROUNDS_YIELDED):
                        await asyncio.sleep(0)
                    turn_ends = time.monotonic() + TURN_SECONDS
        except Exception as error:
            done.set_exception(error)
        if not done.done():
            done.set_result(None)


class App:
    def __init__(self, kafka: KafkaSettings, worker: WorkerSettings) -> None:
        self._kafka = kafka
        self.faust = app = _faust_app(kafka, worker)
        self.member = private_faust.join_with_member(app)
        for name, topics in {"route": INPUTS, "visit": ["visit"], "count": ["count"]}.items():
            source = app.topic(*map(kafka.topic, topics), schema=private_faust.Whole(), acks=False)
            app.agent(source, name=name)(work_through)
        # Rows are read only to restore a stage, so nearly all of RocksDB's memory goes to its write buffers.
        share = (worker.rocksdb_mb << 20) // (len(STAGES) * kafka.partitions)
        options = {"write_buffer_size": share * 7 // 16, "max_write_buffer_number": 2}
        self.tables = {
            name: app.Table(
                name,
                changelog_topic=app.topic(kafka.topic(f"{name}-changelog"), acks=False),
                options=options | {"block_cache_size": share // 8, "max_open_files": 64},
            )
            for name in STAGES
        }

    async def run(self, tp: TopicPartition, steps: Iterator[None]) -> None:
        """Have the agent that reads `tp` take these steps."""
        work = Work(steps, asyncio.get_running_loop().create_future())
        try:
            await self.member.feed(TP(*tp), work)
            await work.done
        finally:
            work.done.cancel()

    def active(self, name: str) -> list[TopicPartition]:
        return self._of(name, self.faust.assignor.assigned_actives())

    def standby(self, name: str) -> list[TopicPartition]:
        return self._of(name, self.faust.assignor.assigned_standbys())

    def owner_urls(self) -> dict[int, str]:
        return private_faust.urls_by_partition(self.faust, self._kafka.topic("visit"))

    def _of(self, name: str, tps: set[TP]) -> list[TopicPartition]:
        return sorted(TopicPartition(*tp) for tp in tps if tp.topic == self._kafka.topic(name))


def _faust_app(kafka: KafkaSettings, worker: WorkerSettings) -> faust.App:
    return private_faust.FaustApp(
        kafka.topic_prefix,
        broker=[f"kafka://{address}" for address in kafka.brokers],
        broker_credentials=_credentials(kafka),
        broker_session_timeout=worker.session_timeout,
        broker_heartbeat_interval=min(0.5, worker.session_timeout / 4),
        broker_rebalance_timeout=REBALANCE_SECONDS,
        broker_request_timeout=max(worker.session_timeout, REBALANCE_SECONDS) + 10,
        broker_max_poll_interval=120,  # a worker whose main loop hangs this long leaves the group
        canonical_url=worker.url,
        datadir=worker.data_dir,
        store="rocksdb://",
        table_standby_replicas=worker.standbys,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_wait_empty=False,
        web_enabled=False,
        TableManager=private_faust.Tables,
        loop=asyncio.get_running_loop(),
    )


def _credentials(kafka: KafkaSettings) -> Any:
    context = kafka.connection()["ssl_context"]
    if kafka.sasl_mechanism:
        return faust.SASLCredentials(
            username=kafka.sasl_username,
            password=kafka.sasl_password,
            mechanism=kafka.sasl_mechanism,
            ssl_context=context,
        )
    return context and faust.SSLCredentials(context)

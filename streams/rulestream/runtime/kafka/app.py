"""The Faust application, which keeps the group and the assignment. `agents.py` declares what it runs."""

import asyncio
from typing import Any

import faust
from aiokafka import TopicPartition
from faust.types.tuples import TP

from rulestream.runtime.kafka import private_faust
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.topics import STAGES
from rulestream.runtime.kafka.upgrade import CLIENT_ID

REBALANCE_SECONDS = 30


class App:
    def __init__(self, kafka: KafkaSettings, worker: WorkerSettings) -> None:
        self.kafka = kafka
        self.faust = _faust_app(kafka, worker)
        self.member = private_faust.join_with_member(self.faust)
        self.tables: dict[str, Any] = {}
        self._table_bytes = (worker.rocksdb_mb << 20) // (len(STAGES) * kafka.partitions)

    def topic(self, *names: str) -> faust.TopicT:
        """Return a source for an agent, whose events are the objects given to `member.feed`."""
        return self.faust.topic(*names, schema=private_faust.PassThrough(), acks=False)

    def declare_table(self, stage: str) -> Any:
        # Rows are read only to restore a stage, so nearly all of RocksDB's memory goes to its write buffers.
        options = {
            "write_buffer_size": self._table_bytes * 7 // 16,
            "max_write_buffer_number": 2,
            "block_cache_size": self._table_bytes // 8,
            "max_open_files": 64,
        }
        changelog = self.faust.topic(self.kafka.topic(f"{stage}-changelog"), acks=False)
        self.tables[stage] = self.faust.Table(stage, changelog_topic=changelog, options=options)
        return self.tables[stage]

    def active(self, topic: str) -> list[TopicPartition]:
        return _of_topic(topic, self.faust.assignor.assigned_actives())

    def standby(self, topic: str) -> list[TopicPartition]:
        return _of_topic(topic, self.faust.assignor.assigned_standbys())

    def owner_urls(self) -> dict[int, str]:
        return private_faust.urls_by_partition(self.faust, self.kafka.topic("visit"))


def _of_topic(topic: str, tps: set[TP]) -> list[TopicPartition]:
    return sorted(TopicPartition(*tp) for tp in tps if tp.topic == topic)


def _faust_app(kafka: KafkaSettings, worker: WorkerSettings) -> faust.App:
    return private_faust.FaustApp(
        kafka.topic_prefix,
        env={},  # or it would obey APP_VERSION, BROKER_URL and some 80 more variables meant for others
        broker_client_id=CLIENT_ID,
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
        PartitionAssignor=private_faust.Assignor,
        TableManager=private_faust.Tables,
        loop=asyncio.get_running_loop(),
    )


def _credentials(kafka: KafkaSettings) -> Any:
    context = kafka.connection()["ssl_context"]
    if kafka.tokens:
        return faust.OAuthCredentials(oauth_cb=kafka.tokens, ssl_context=context)
    if kafka.sasl_mechanism:
        return faust.SASLCredentials(
            username=kafka.sasl_username,
            password=kafka.sasl_password,
            mechanism=kafka.sasl_mechanism,
            ssl_context=context,
        )
    return context and faust.SSLCredentials(context)

"""A broker of its own, with Kafka's defaults where the tests' usual one is lenient, and with ACLs."""

import asyncio
from contextlib import nullcontext

import pytest
from aiokafka.admin import NewTopic
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics
from tests.broker import SINGLE_NODE, LocalBroker, container_environment
from tests.workers import Tail, Worker, administer, click, delete_topic, produce, until

STOCK = {
    "auto.create.topics.enable": "true",
    "group.min.session.timeout.ms": 6000,
    "transaction.state.log.replication.factor": 3,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}
# As docs/kafka.md lists them.
RIGHTS = {
    ResourceType.TOPIC: ["CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS"],
    ResourceType.GROUP: ["READ"],
    ResourceType.TRANSACTIONAL_ID: ["WRITE"],
}


@pytest.fixture(scope="module")
def broker(start_broker):
    with start_broker(lambda: nullcontext(LocalBroker(config=STOCK))) as broker:
        yield broker.address


def grant(kafka: KafkaSettings, rights):
    """Once a prefix has any ACL, all else is denied on it."""
    on_prefix = (kafka.topic_prefix, ResourcePatternType.PREFIXED, "User:ANONYMOUS", "*")
    acls = [
        AclBinding(kind, *on_prefix, AclOperation[operation], AclPermissionType.ALLOW)
        for kind, operations in rights.items()
        for operation in operations
    ]
    admin = AdminClient({"bootstrap.servers": kafka.broker})
    for created in admin.create_acls(acls).values():
        created.result()


def test_a_user_who_may_not_read_the_topics_settings_is_refused(kafka):
    grant(kafka, {ResourceType.TOPIC: ["CREATE", "READ", "WRITE"]})
    with pytest.raises(ClusterError, match="needs the DescribeConfigs right"):
        asyncio.run(ensure_topics(kafka))


def test_a_session_timeout_that_the_broker_refuses_is_named(kafka, tmp_path):
    with Worker(kafka, tmp_path / "data", "--session-timeout=2") as worker:
        assert worker.process.wait(60) == 1
    assert "Error: Kafka refuses --session-timeout 2" in worker.log.read_text()


def test_a_worker_says_that_it_waits_for_the_transaction_coordinator(kafka, tmp_path, monkeypatch):
    """It then serves, with the documented rights alone, and among variables that Faust would obey."""
    monkeypatch.setenv("APP_VERSION", "1.4.2")
    monkeypatch.setenv("BROKER_URL", "redis://127.0.0.1:1/0")
    grant(kafka, RIGHTS)
    with Worker(kafka, tmp_path / "data") as worker:
        worker.wait_for_log("waiting for Kafka's transaction coordinator")
        assert not worker.is_ready()
        state_log = NewTopic("__transaction_state", 1, 1, topic_configs={"cleanup.policy": "compact"})
        administer(kafka, lambda admin: admin.create_topics([state_log]))
        worker.wait_ready()

        # The broker would make the model again with one partition, if the worker's clients let it.
        grant(kafka, {ResourceType.TOPIC: ["DELETE"]})
        delete_topic(kafka, "model")
        until(lambda: worker.is_ready() and worker.log.read_text().count("serving partitions") > 1, 60)
        produce(kafka, [click("ann", "tent", id="served")])
        with Tail(kafka) as tail:
            tail.answer("served")


def test_a_broker_in_docker_gets_the_settings_that_one_node_needs():
    environment = container_environment()
    assert len(environment) == len(SINGLE_NODE)
    assert environment["KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR"] == "1"
    assert environment["KAFKA_TRANSACTION_STATE_LOG_MIN_ISR"] == "1"

import asyncio
from dataclasses import replace

import pytest

from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import TOPICS, ensure_topics
from rulestream.settings import SettingError
from tests.broker import free_port
from tests.workers import create_topic


def test_missing_topics_are_created_and_an_existing_input_keeps_its_partitions(kafka):
    create_topic(kafka, "clicks", 5)
    assert asyncio.run(ensure_topics(kafka)) == dict.fromkeys(TOPICS, 2) | {"clicks": 5}


def test_a_changed_partition_count_is_refused(kafka):
    asyncio.run(ensure_topics(kafka))
    with pytest.raises(ClusterError, match="has 2 partitions, but --partitions is 3"):
        asyncio.run(ensure_topics(replace(kafka, partitions=3)))


def test_a_changelog_that_would_expire_is_refused(kafka):
    create_topic(kafka, "count-changelog", 2, **{"cleanup.policy": "compact,delete"})
    with pytest.raises(ClusterError, match=r"cleanup\.policy=compact,delete, but it must be compact"):
        asyncio.run(ensure_topics(kafka))


@pytest.mark.parametrize(
    ("name", "config", "replicas", "warning"),
    [
        ("events", {}, 3, "has a replication factor of 1, not 3"),
        ("events", {"cleanup.policy": "compact"}, 1, "is compacted"),
        ("model", {"cleanup.policy": "compact"}, 1, "forgotten users may stay"),
        ("model", {"cleanup.policy": "compact", "delete.retention.ms": "1000"}, 1, "may miss deletions"),
    ],
)
def test_a_topic_made_in_advance_is_warned_of_if_it_is_at_risk(
    kafka, caplog, name, config, replicas, warning
):
    create_topic(kafka, name, 2, **config)
    asyncio.run(ensure_topics(replace(kafka, replication_factor=replicas), (name,)))
    assert warning in caplog.text


def test_the_topics_that_a_worker_makes_draw_no_warning(kafka, caplog):
    asyncio.run(ensure_topics(kafka))
    assert not [record for record in caplog.records if record.name.endswith("topic_checks")]


def test_an_unreachable_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(ClusterError, match=f"cannot reach Kafka at {address}"):
        asyncio.run(ensure_topics(KafkaSettings(broker=address)))


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"broker": "kafka://host:9092"}, "HOST:PORT"),
        ({"topic_prefix": "my shop"}, "--topic-prefix"),
        ({"sasl_username": "me"}, "go together"),
        ({"tls_ca_file": "missing.pem"}, "missing.pem"),
    ],
)
def test_settings_that_cannot_work_name_their_fault(given, complaint):
    with pytest.raises(SettingError, match=complaint):
        KafkaSettings(**given).connection()

import asyncio
from dataclasses import replace

import pytest
from aiokafka.admin import NewTopic

from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings
from rulestream.runtime.kafka.topics import TOPICS, admin_client, ensure_topics
from rulestream.settings import SettingError
from tests.broker import free_port


async def create(kafka, name, partitions, **config):
    async with admin_client(kafka) as admin:
        await admin.create_topics([NewTopic(kafka.topic(name), partitions, 1, topic_configs=config)])


def test_missing_topics_are_created_and_an_existing_input_keeps_its_partitions(kafka):
    asyncio.run(create(kafka, "clicks", 5))
    assert asyncio.run(ensure_topics(kafka)) == dict.fromkeys(TOPICS, 2) | {"clicks": 5}


def test_a_changed_partition_count_is_refused(kafka):
    asyncio.run(ensure_topics(kafka))
    with pytest.raises(ClusterError, match="has 2 partitions, but --partitions is 3"):
        asyncio.run(ensure_topics(replace(kafka, partitions=3)))


def test_a_changelog_that_would_expire_is_refused(kafka):
    asyncio.run(create(kafka, "count-changelog", 2, **{"cleanup.policy": "compact,delete"}))
    with pytest.raises(ClusterError, match=r"cleanup\.policy=compact,delete, but it must be compact"):
        asyncio.run(ensure_topics(kafka))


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

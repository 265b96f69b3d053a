"""Topics that belong to somebody else."""

from itertools import repeat

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.inputs.writers import SECRET


def fill(kafka, topic, records, partitions=1, keys=None):
    """Produce records, after creating the topic if need be. With no `keys`, all go to one partition."""
    config = {"bootstrap.servers": kafka.broker, "log_level": 0}
    admin = AdminClient(config)
    if topic not in admin.list_topics().topics:
        admin.create_topics([NewTopic(topic, partitions, 1)])[topic].result()
    producer = Producer(config | {"enable.idempotence": True, "queue.buffering.max.messages": 0})
    for record, key in zip(records, keys or repeat(SECRET), strict=False):
        producer.produce(topic, record, key)
    assert not producer.flush(60)

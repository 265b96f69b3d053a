import asyncio
from types import SimpleNamespace

from aiokafka import TopicPartition

from rulestream.runtime.kafka.model_feed import CLAIM, ModelFeed, stamp


def follow(feed, partition, *records):
    stamped = [SimpleNamespace(key=key, value=value, headers=stamp(epoch)) for epoch, key, value in records]
    asyncio.run(feed.handle({TopicPartition("model", partition): stamped}))


def test_a_former_owners_record_is_ignored_and_its_key_is_due_until_written_again():
    feed = ModelFeed((model := {}).update)
    follow(feed, 0, (255, b"a", b"old"), (256, CLAIM, b""), (255, b"a", b"late"), (255, b"b", None))
    follow(feed, 1, (3, b"c", b"another partition"))
    assert model == {b"a": b"old", b"c": b"another partition"}
    assert feed.overwritten[0] == {b"a", b"b"}
    follow(feed, 0, (256, b"a", b"new"))
    assert (model[b"a"], feed.overwritten[0]) == (b"new", {b"b"})

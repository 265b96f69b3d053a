import asyncio
import random

import pytest
from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.changelog import ChangelogWriter, read_compacted, read_table
from rulestream.runtime.kafka.outbox import Outbox, new_producer
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.kafka.topics import ensure_topics

LARGE = [(b"row %d" % n, random.Random(n).randbytes(2000)) for n in range(3000)]  # six full batches


@pytest.fixture
def tp(kafka):
    asyncio.run(ensure_topics(kafka, ("count-changelog",)))
    return TopicPartition(kafka.topic("count-changelog"), 0)


async def fenced_writer(kafka):
    writer = ChangelogWriter(kafka, 0)
    await writer.fence()
    return writer


def test_a_checkpoint_of_many_batches_is_stored_whole_or_not_at_all(kafka, tp):
    async def write_one_and_a_half():
        writer = await fenced_writer(kafka)
        await writer.write({tp: LARGE})
        with pytest.raises(TypeError):
            await writer.write({tp: [*((key, None) for key, _ in LARGE), (b"breaks off here", 1)]})
        await writer.close()
        await (await fenced_writer(kafka)).close()

    asyncio.run(write_one_and_a_half())
    assert dict(read_table(kafka, "count")) == dict(LARGE)


def test_a_former_owner_cannot_overwrite_its_successor(kafka, tp):
    async def wake_up_late():
        former = await fenced_writer(kafka)
        await former.write({tp: [(b"row", b"first")]})
        successor = await fenced_writer(kafka)
        await successor.write({tp: [(b"row", b"second")]})
        with pytest.raises(errors.KafkaError):
            await former.write({tp: [(b"row", b"stale")]})
        await asyncio.gather(former.close(), successor.close())

    asyncio.run(wake_up_late())
    assert dict(read_table(kafka, "count")) == {b"row": b"second"}


def test_nothing_is_sent_after_a_record_that_was_refused(kafka, tp):
    async def send():
        await (producer := new_producer(kafka)).start()
        outbox = Outbox(producer, lambda _: None)
        outbox.add(tp, [(b"before", b"1"), (b"too large", random.randbytes(2_000_000)), (b"after", b"3")])
        with pytest.raises(errors.MessageSizeTooLargeError):
            await outbox.run()
        await abandon(producer)
        return await read_compacted(kafka, tp)

    assert asyncio.run(send()) == {b"before": b"1"}


def test_a_producer_goes_on_after_two_billion_records(kafka, tp):
    async def send():
        await (producer := new_producer(kafka)).start()
        producer._txn_manager._sequence_numbers[tp] = 2**31 - 3
        outbox = Outbox(producer)
        try:
            for n in range(4):
                outbox.add(tp, [(b"%d" % n, b"first"), (b"%d" % n, b"second")])
                await outbox.deliver()
        finally:
            await abandon(producer)
        return await read_compacted(kafka, tp)

    assert asyncio.run(send()) == {b"%d" % n: b"second" for n in range(4)}


def test_reading_a_table_that_does_not_exist_says_so(kafka):
    with pytest.raises(ClusterError, match="there is no topic"):
        list(read_table(kafka, "count"))

import asyncio
import random
import time

import pytest
from aiokafka import TopicPartition

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.tables import LocalTable


@pytest.mark.parametrize(
    ("topic_id", "end", "days_later", "kept"),
    [("same", 10, 0.5, True), ("another", 10, 0, False), ("same", 9, 0, False), ("same", 10, 2, False)],
    ids=["fresh", "of another log", "ahead of its log", "older than the tombstones"],
)
def test_a_local_copy_is_kept_only_if_it_can_catch_up(tmp_path, monkeypatch, topic_id, end, days_later, kept):
    async def reopen():
        app = App(KafkaSettings(), WorkerSettings(data_dir=str(tmp_path)))
        table = LocalTable(app.declare_table("visit"), TopicPartition("changelog", 0))
        table.open("same", 0)
        table.write([(b"kept", b"1"), (b"deleted", b"2"), (b"deleted", None)], 10)
        table.close()
        later = time.time() + days_later * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        found = table.open(topic_id, end), table.offset, list(table.rows())
        table.close()
        return found

    assert asyncio.run(reopen()) == ((True, 10, [(b"kept", b"1")]) if kept else (False, 0, []))


def test_a_purge_takes_a_deleted_row_out_of_the_files(tmp_path):
    secret = random.Random(0).randbytes(40)

    def on_disk():
        return any(secret in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

    async def forget():
        app = App(KafkaSettings(), WorkerSettings(data_dir=str(tmp_path)))
        table = LocalTable(app.declare_table("visit"), TopicPartition("changelog", 0))
        table.write([(b"user", secret)], 1)
        table.close()
        table.write([(b"user", None)], 2)
        before = on_disk()
        table.purge()
        table.close()
        return before, on_disk()

    assert asyncio.run(forget()) == (True, False)

"""The yardstick: an ordinary Faust agent that keeps the same counts in RocksDB tables and answers each click.

In its favour: linger and batch size are tuned, JSON goes through msgspec, it has uvloop, a single partition
spares it a repartition by item, it ranks by the last click alone, and it promises no exact counts.
"""

import asyncio
import heapq
import sys
from collections import defaultdict
from pathlib import Path

import faust
import msgspec
import uvloop
from faust.serializers import codecs

WINDOW, MAX_HEADS, TOP = 10, 128, 10
TOGETHER, FORWARD, BACKWARD = range(3)


class FastJson(codecs.Codec):
    def _dumps(self, value):
        return msgspec.json.encode(value, enc_hook=lambda model: model.to_representation())

    def _loads(self, raw):
        return msgspec.json.decode(raw)


codecs.register("json", FastJson())
broker, prefix, folder = sys.argv[1:]
asyncio.set_event_loop(uvloop.new_event_loop())
app = faust.App(
    prefix,
    broker=f"kafka://{broker}",
    store="rocksdb://",
    datadir=folder,
    topic_partitions=1,
    web_enabled=False,
    producer_linger=0.02,
    producer_max_batch_size=512 << 10,
    broker_check_crcs=False,
)
app.producer.buffer.max_messages = 100_000
answers = app.topic(f"{prefix}.recommendations", key_serializer="raw")
sessions = app.Table("sessions", default=list)
rows = app.Table("rows", default=lambda: {"sessions": 0, "heads": {}})


def count(row, head, column, weight, first_meeting):
    heads = row["heads"]
    if head not in heads and len(heads) >= MAX_HEADS:
        del heads[min(heads, key=heads.get)]
    cell = heads.setdefault(head, [0, 0.0, 0.0])
    cell[TOGETHER] += first_meeting
    cell[column] += weight


def learn(click, sessions, rows):
    user, item = click["user"], click["item"]
    session, row = sessions[user], rows[item]
    new = item not in session
    row["sessions"] += new
    distances = {earlier: len(session) - at for at, earlier in enumerate(session) if earlier != item}
    for earlier, distance in distances.items():
        other = rows[earlier]
        count(other, item, FORWARD, 1 / distance, new)
        count(row, earlier, BACKWARD, 1 / distance, new)
        rows[earlier] = other
    rows[item], sessions[user] = row, [*session, item][-WINDOW:]
    return session, row


def load_history(path):
    """Reach the worker's starting state, in far less time than the stream would take."""
    in_memory = defaultdict(sessions.default), defaultdict(rows.default)
    for click in msgspec.json.decode(Path(path).read_bytes()):
        learn(click, *in_memory)
    for table, contents in zip((sessions, rows), in_memory, strict=True):
        for key, value in contents.items():
            table[key] = value


@app.agent(app.topic(f"{prefix}.events"))
async def on_click(clicks):
    async for click in clicks:
        if "history" in click:
            load_history(click["history"])
            continue
        session, row = learn(click, sessions, rows)
        heads = row["heads"].items()
        scores = ((2 * c[FORWARD] + c[BACKWARD], head) for head, c in heads if head not in session)
        items = [{"item": head, "score": score} for score, head in heapq.nlargest(TOP, scores)]
        await answers.send(
            key=click["user"], value={"user": click["user"], "event": click["id"], "items": items}
        )


if __name__ == "__main__":
    worker = faust.Worker(app, loglevel="error", quiet=True)
    worker.spinner = None  # it would turn on debug logging
    worker.execute_from_commandline()

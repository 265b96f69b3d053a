"""Has release 0.1.0 (commit 21b1d7c) write the golden state. It runs under that release, not this tree.

    cd CHECKOUT_OF_THE_RELEASE
    PYTHONPATH=. .venv/bin/python THIS_TREE/tests/golden/make.py 127.0.0.1:9092

serve.tar.gz     the folder of a `serve` that was killed, so its last writes are in the write-ahead log
topics.gz        every record of a cluster whose two workers were killed in the middle of their work
serve.json.gz    what the release finds in that folder
topics.json.gz   what the release has, once it has finished the cluster's work
"""

import asyncio
import gzip
import json
import random
import signal
import sys
import tarfile
import tempfile
import time
import uuid
from pathlib import Path

import msgspec
import numpy as np
from aiokafka import TopicPartition
from rulestream.mining.observations import PACK_CLICK, PACK_RATED
from rulestream.stages.count_lines import count_lines

from rulestream.formats import key_of, visitor_key
from rulestream.ranking.ranker import NETWORK
from rulestream.runtime.durable import DurableRuntime
from rulestream.runtime.kafka.changelog import read_compacted, read_table
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.runtime.store import Store
from rulestream.settings import Settings
from rulestream.stages.engine import Engine
from tests.servers import Server, call
from tests.workers import Worker, click, produce

HERE = Path(__file__).parent
ITEMS = [f"{kind} {n}" for kind in ("tea", "tool") for n in range(12)]
USERS = [f"user {n}" for n in range(60)]
SESSIONS = [f"session {n}" for n in range(60)]
rng = random.Random(0)


def liked_by(n, count):
    return rng.sample(ITEMS[:12] if n % 2 else ITEMS[12:], count)


def opening():
    for n, item in enumerate(ITEMS):
        attributes = {"kind": item.split()[0], "price": 5 + n, "tags": ["é", n % 3]}
        yield {"type": "item", "item": item, "attributes": attributes, "id": f"listing {n}"}
    yield {"type": "item", "item": "tea 11", "available": False}
    yield {"type": "item", "item": "tool 11", "expires": 2_800_000_000}
    for n, user in enumerate(USERS):
        yield {"type": "profile", "user": user, "attributes": {"drinks": bool(n % 2)}, "learn": n != 3}
        yield from (click(None, item, session=SESSIONS[n]) for item in liked_by(n, 2))


def visits(numbers):
    for n in numbers:
        user = USERS[n]
        yield from (click(user, item, id=uuid.UUID(int=rng.getrandbits(128)).hex) for item in liked_by(n, 4))
        yield click(user, liked_by(n, 1)[0], action="cart")
        yield {"type": "click", "user": user, "items": liked_by(n, 3), "action": "purchase"}
        yield click(user, liked_by(n + 1, 1)[0], learn=False)
        for stars, items in ((5, liked_by(n, 3)), (1, liked_by(n + 1, 2))):
            yield from ({"type": "rating", "user": user, "item": item, "rating": stars} for item in items)
        yield {"type": "request", "user": user, "where": {"kind": "tea"}, "placement": "home"}
        if n % 3:
            yield {"type": "session_close", "user": user}


def logins(numbers):
    for n in numbers:
        yield from (click(USERS[n], item, session=SESSIONS[n]) for item in liked_by(n, 2))


def forgets(numbers):
    return [{"type": "forget", "user": USERS[n], "id": f"forget {n}"} for n in numbers]


def rounds():
    """The cluster stops cleanly after the second round, and one worker is frozen before the last."""
    relisted = [{"type": "item", "item": item, "attributes": {"price": 1}} for item in ITEMS[:6]]
    return [
        [*opening()],
        [*visits(range(40)), *logins(range(10)), *forgets([20, 21])],
        [*visits(range(40, 50)), *forgets([22, 23])],
        [*logins(range(24, 44)), *visits(range(50, 60)), *relisted, *forgets([10, 11, 12, 13])],
    ]


def report(engine, count_rows):
    """Say what the release holds, in a form that owes nothing to how it is stored."""
    names, model = {key_of(item): item for item in ITEMS}, engine.model
    keys = {user: visitor_key(user, None) for user in USERS} | {s: visitor_key(None, s) for s in SESSIONS}
    visitors = {}
    for name, key in keys.items():
        visit = engine.visits[key % engine.partitions]
        visitors[name] = {
            "sessions": [
                [session.name, [names[one[0]] for one in PACK_CLICK.iter_unpack(session.clicks)]]
                for session in visit._visitors.load(key).sessions
            ],
            "ratings": {names[r[0]]: r[2] for r in PACK_RATED.iter_unpack(visit._tastes.ratings(key))},
            "profile": model.profiles.get(key),
            "private": key in model.private,
            "forgotten": key in visit._forgotten,
        }
    networks = np.frombuffer(model.weights, NETWORK)
    chances = model.classifier.like_chances(keys["user 1"], np.array(list(names), "u8"))
    assert networks["steps"].all() and np.isfinite(chances).any()
    return {
        "time": time.time(),
        "counts": [json.loads(line) for line in count_lines(count_rows)],
        "visitors": visitors,
        "catalogue": {
            names[key]: [one.attributes, one.until] for key, one in model.catalogue.listings.items()
        },
        "baskets": sum(len(visit._baskets.table) for visit in engine.visits.values()),
    }, {
        "steps": networks["steps"].tolist(),
        "weights": networks["average"].tolist(),
        "chances": chances.tolist(),
    }


def save(name, value):
    (HERE / name).write_bytes(gzip.compress(value, mtime=0))


def make_serve(folder):
    with Server(folder / "data") as server:
        server.wait_ready()
        for events in rounds():
            assert call(server, "/v1/events", events)[0] == 202
            time.sleep(4)  # the fit and the weights are published meanwhile
    with tarfile.open(HERE / "serve.tar.gz", "w:gz") as archive:
        for path in sorted((folder / "data" / "serve").iterdir()):
            if not path.name.startswith("LOG"):
                entry = tarfile.TarInfo(f"serve/{path.name}")
                entry.size = path.stat().st_size
                with path.open("rb") as content:
                    archive.addfile(entry, content)
    runtime, store = DurableRuntime(Settings(), folder), Store(folder / "data" / "serve")
    runtime._restore(store)
    held, learned = report(runtime.engine, store.rows(b"c"))
    save("serve.json.gz", json.dumps(held | learned).encode())


async def dump(kafka):
    """Return each topic's records as [partition, offset, key, value, headers]."""
    topics = {}
    for name in ("events", "visit", "count", "model", "visit-changelog", "count-changelog"):
        tps = [TopicPartition(kafka.topic(name), partition) for partition in range(kafka.partitions)]
        topics[name] = [
            (r.partition, r.offset, r.key, r.value, r.headers) async for r in read_to_end(kafka, tps)
        ]
    return topics


def engine_of(kafka):
    engine = Engine(Settings(), kafka.partitions)
    for partition in range(kafka.partitions):
        rows = {
            name: asyncio.run(read_compacted(kafka, TopicPartition(kafka.topic(name), partition)))
            for name in ("visit-changelog", "model")
        }
        own = {name: [row for row in found.items() if row[0][0]] for name, found in rows.items()}
        engine.adopt(partition)["visit"].restore(own["visit-changelog"])
        engine.model.apply(own["model"])
    return engine


def make_topics(folder, broker):
    kafka = KafkaSettings(broker=broker, topic_prefix=f"golden-{uuid.uuid4().hex[:8]}", partitions=2)
    asyncio.run(ensure_topics(kafka))
    first, second, third, last = rounds()

    def send(events):
        produce(kafka, events, key=lambda e: e.get("user") or e.get("session") or e["item"])
        time.sleep(6)

    with Worker(kafka, folder / "alone") as worker:
        worker.wait_ready()
        send(first)
        send(second)
        assert worker.stop() == 0
    # One never checkpoints, so the other's Count saves observations that its Visit will send again.
    saving = Worker(kafka, folder / "saving", "--checkpoint-seconds=0.5", "--session-timeout=20")
    lagging = Worker(kafka, folder / "lagging", "--checkpoint-seconds=3600", "--session-timeout=20")
    with saving, lagging:
        while not all(w.wait_ready().metrics()["table_rows/partitions"] == 1 for w in (saving, lagging)):
            time.sleep(1)
        send(third)
        lagging.process.send_signal(signal.SIGSTOP)
        send(last)
    topics = asyncio.run(dump(kafka))
    killed = engine_of(kafka)
    assert sum(visit.sizes()["waiting_events"] for visit in killed.visits.values())
    _, learned = report(killed, [])
    with Worker(kafka, folder / "finishing") as worker:
        worker.wait_ready(300)
        time.sleep(10)
        assert worker.stop() == 0
    held, _ = report(engine_of(kafka), read_table(kafka, "count"))
    save("topics.gz", msgspec.msgpack.encode(topics))
    save("topics.json.gz", json.dumps(held | learned).encode())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_serve(Path(scratch))
        make_topics(Path(scratch), sys.argv[1])

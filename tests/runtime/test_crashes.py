import random

import pytest

from rulestream.arrays.rows import slots_of
from rulestream.formats import UnknownFormatError, key_of
from rulestream.model.records import ITEM, LISTING, PATCH, RATING
from rulestream.settings import Settings
from rulestream.stages import messages
from rulestream.stages.count.lines import count_lines
from rulestream.stages.engine import Engine
from rulestream.stages.stage import MAX_RECORD_BYTES, Output
from rulestream.stages.visit import stage as visit
from tests.runtime.cluster import CRASH_POINTS, NOW, Cluster
from tests.site import Site, model_of, parse_counts

RULES = ("sequence", "second_hop", "likes")


def traffic(rng, count=500, ids=True):
    events, logged_in = [], set()
    for n in range(count):
        who, item, kind = rng.randrange(12), f"item {int(30 * rng.random() ** 2)}", rng.random()
        event = {"time": NOW - 5000 + n, "user": f"user {who}", "item": item}
        if kind < 0.5:
            event |= {"type": "click", "action": rng.choice(["view", "view", "purchase"])}
        elif kind < 0.65:
            session = f"{who} {n // 100}"
            logged_in |= {session} if rng.random() < 0.3 else set()
            event |= {
                "type": "click",
                "session": session,
                "user": event["user"] if session in logged_in else None,
            }
        elif kind < 0.85:
            event |= {"type": "rating", "rating": rng.randint(1, 5)}
        elif kind < 0.9:
            event |= {"type": "item", "attributes": {"n": n}}
        else:
            event |= {"type": "session_close"}
        events.append(event | {"id": n} if ids else event)
    return events


def run_with_crashes(settings, events, rng, points=CRASH_POINTS):
    cluster = Cluster(settings, 3, events, rng)
    for _ in range(500):
        task = rng.choice(cluster.tasks)
        cluster.step(task)
        if rng.random() < 0.25:
            cluster.checkpoint(task, rng.choice(points) if rng.random() < 0.4 else None)
    cluster.finish()
    return cluster


def counts(rows):
    return parse_counts(count_lines(rows))


def without_crashes(events):
    site = Site(partitions=1, sources=())
    site.runtime.model_changes = {}
    site.feed(*events)
    return site


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("point", CRASH_POINTS)
def test_every_event_counts_once_and_is_answered(point, seed):
    rng = random.Random(seed)
    events = traffic(rng, ids=seed % 2)
    cluster, calm = run_with_crashes(Settings(sources=RULES), events, rng, [point]), without_crashes(events)
    assert counts(cluster.rows("count")) == calm.counts()
    assert {a["time"] for a in cluster.answers} == {a["time"] for a in calm.answers}
    # The model is not left stale.
    assert counts(row for row in cluster.model.items() if row[0][:1] == ITEM) == calm.counts()
    for key, value in model_of(calm).items():
        assert key[:1] not in (RATING, LISTING) or cluster.model[key] == value


def test_the_check_fails_without_the_high_water_marks(monkeypatch):
    rng = random.Random(0)
    events = traffic(rng, ids=False)
    expected = without_crashes(events).counts()
    monkeypatch.setattr(visit, "unseen", lambda packet, *_: packet.messages)
    assert counts(run_with_crashes(Settings(sources=()), events, rng).rows("count")) != expected


@pytest.mark.parametrize("seed", range(4))
def test_at_the_caps_the_counts_are_those_of_counts_own_log(seed):
    rng = random.Random(seed)
    settings = Settings(
        sources=(), max_articles=18, max_heads=4, max_support=10, max_visitors=9, max_session=5
    )
    cluster = run_with_crashes(settings, traffic(rng), rng)
    engine, replayed = Engine(settings, 3), []
    for partition in range(3):
        stage = engine.adopt(partition)["count"]
        stage.process(cluster.logs["count", partition], Output())
        replayed += [row for row in stage.changes(Output()) if row[1]]
    assert counts(cluster.rows("count")) == counts(replayed)


def test_a_rarely_changed_row_is_not_starved_by_busy_ones():
    events = [{"type": "click", "user": f"u{n}", "item": "steady"} for n in range(200)]
    events += [{"type": "click", "user": n, "item": f"busy {n % 20}"} for n in range(200, 3000)]
    events.insert(400, {"type": "click", "user": "last", "item": "steady"})
    cluster = Cluster(Settings(sources=(), budget_ms=0.05), 1, events, random.Random(0))
    while cluster.read["route", 0] < len(events):
        for task in cluster.tasks:
            cluster.step(task)
    rows = cluster.engine.model.items.rows
    assert rows.headers["sessions"][slots_of(rows, [key_of("steady")])] == [201]


def test_the_owner_can_write_again_what_a_former_owner_wrote_over():
    cluster = Cluster(Settings(sources=()), 1, traffic(random.Random(0)), random.Random(0))
    cluster.finish()
    del cluster.model[PATCH]  # which is only ever taken back
    keys, out = [*cluster.model, PATCH, ITEM + bytes(8), RATING + bytes(16)], Output()
    for stage in cluster.stages.values():
        stage.republish(keys, out)
        stage.tick(cluster.now + 110, 1.0, out)  # the weights wait for one
    assert set(dict(out.model)) == set(keys)
    written = {key: value for key, value in out.model if value}
    assert written.keys() == cluster.model.keys()
    assert counts(written.items()) == counts(cluster.model.items())
    assert all(value == cluster.model[key] for key, value in written.items() if key[:1] != ITEM)


def test_no_record_outgrows_the_brokers_limit():
    baskets = [[f"{user} {n} " + "🙂" * 40 for n in range(450)] for user in range(12)]
    events = [{"type": "click", "user": f"u{n}", "items": basket} for n, basket in enumerate(baskets)]
    events += [{"type": "profile", "user": 0, "attributes": {f"a{n}": "x" * 200_000}} for n in range(8)]
    cluster = Cluster(Settings(sources=()), 1, events, random.Random(0))
    cluster.finish()
    stored = [
        *cluster.model.values(),
        *(value for name in ("visit", "count") for _, value in cluster.rows(name)),
    ]
    assert len(cluster.answers) == 12
    assert max(map(len, [*stored, *cluster.logs["visit", 0], *cluster.logs["count", 0]])) < MAX_RECORD_BYTES


def test_an_unknown_format_version_is_refused():
    site = without_crashes(traffic(random.Random(0), 20))
    for name, stage in Engine(Settings(), 1).adopt(0).items():
        with pytest.raises(UnknownFormatError, match="version 09"):
            stage.restore((key, b"\x09" + value[1:]) for key, value in site.runtime.rows(name))
    with pytest.raises(UnknownFormatError):
        messages.unpack(b"\x09")

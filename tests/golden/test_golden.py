"""The expected values are the release's own. None is a list, so ranking is free to change."""

import copy
from contextlib import closing

import msgspec
import numpy as np
import pytest

from rulestream.events import Event
from rulestream.formats import key_of, partition_of, visitor_key
from rulestream.mining.rules.observations import CLICK, RATED
from rulestream.runtime.folder import load
from rulestream.runtime.local import Line, LocalRuntime, apply_changes
from rulestream.runtime.store import Store
from rulestream.settings import Settings
from rulestream.stages.count.lines import count_lines
from rulestream.stages.messages import Packet, Routed, unpack
from rulestream.stages.stage import Output
from tests.golden import state


def compacted(records, partition):
    rows = {}
    apply_changes(rows, [(one.key, one.value) for one in records if one.partition == partition])
    return rows


def own(rows):
    return [(key, value) for key, value in rows.items() if key[0]]


def input_sources(topics):
    """Route names an input partition by its topic's id, which only the packets tell."""
    packets = [unpack(record.value) for record in topics["visit"]]
    routed = [one for one in packets if isinstance(one, Packet) and isinstance(one.messages[0], Routed)]
    return sorted({packet.source for packet in routed})


def open_topics(now):
    """Recover as a worker does: load the checkpoints, and read the logs on from them."""
    topics, runtime, out = state.topics(), LocalRuntime(Settings(), state.PARTITIONS), Output()
    runtime.jobs = []  # or the classifier would be fitted again
    stored = []
    for partition, stages in enumerate(runtime.stages):
        runtime.engine.model.apply(own(compacted(topics["model"], partition)))
        for name, stage in stages.items():
            rows = compacted(topics[f"{name}-changelog"], partition)
            stage.restore(own(rows))
            stored += own(rows) if name == "count" else []
            start = msgspec.msgpack.decode(rows[b"\x00next"][1:])
            in_flight = [one for one in topics[name] if one.partition == partition and one.offset >= start]
            getattr(out, name).extend((partition, one.value) for one in in_flight)
    assert out.visit and out.count
    assert sum(visit.sizes()["waiting_events"] for visit in runtime.engine.visits.values())
    learned = what_was_learned(runtime.engine, now)
    for partition, source in enumerate(input_sources(topics)):
        lines = [
            Line(one.offset, now * 1000, one.value) for one in topics["events"] if one.partition == partition
        ]
        runtime.engine.route.process(source, lines, None, now, out)
    runtime.settle(now, out)
    assert out.tally["duplicates", "count"], "Count was ahead of Visit, so some observations came twice"
    rows = dict(stored)
    for partition in range(state.PARTITIONS):
        apply_changes(rows, runtime.changes(partition, "count"))
    return runtime.engine, rows.items(), learned


def open_serve(now, folder):
    runtime = LocalRuntime(Settings())
    with closing(Store(state.unpack_serve(folder))) as store:
        load(runtime, store)
        return runtime.engine, list(store.rows(b"c")), what_was_learned(runtime.engine, now)


def what_was_learned(engine, now):
    engine.answer([Event("request", "user 1")], now)  # the first list adopts the stored weights
    items = [key_of(f"{kind} {n}") for kind in ("tea", "tool") for n in range(12)]
    chances = engine.model.classifier.like_chances(visitor_key("user 1", None), np.array(items, "u8"))
    return copy.deepcopy(engine.recommender.training.networks), chances


@pytest.fixture(scope="module", params=["serve", "topics"])
def opened(request, tmp_path_factory):
    told = state.report(request.param)
    if request.param == "serve":
        return told, *open_serve(told["time"], tmp_path_factory.mktemp("golden"))
    return told, *open_topics(told["time"])


def test_the_counts_are_the_releases(opened):
    told, _, rows, _ = opened
    found = [msgspec.json.decode(line) for line in count_lines(rows)]
    pairs = zip(found, told["counts"], strict=True)
    assert [{name: line[name] for name in then} for line, then in pairs] == told["counts"]


def test_every_visitor_is_as_the_release_had_them(opened):
    told, engine, *_ = opened
    names = {key_of(item): item for item in told["catalogue"]}
    for name, then in told["visitors"].items():
        key = visitor_key(name, None) if name.startswith("user") else visitor_key(None, name)
        held = engine.visits[partition_of(key, engine.partitions)].state
        ratings = np.frombuffer(held.ratings.ratings(key), RATED)
        assert then == {
            "sessions": [
                [
                    session.name,
                    [names[item] for item in np.frombuffer(session.clicks, CLICK)["item"].tolist()],
                ]
                for session in held.visitors.load(key).sessions
            ],
            "ratings": {names[item]: value for item, value in ratings[["item", "value"]].tolist()},
            "profile": engine.model.profiles.get(key),
            "private": key in engine.model.private,
            "forgotten": key in held.forgotten,
        }, name
    assert sum(len(visit.state.baskets.table) for visit in engine.visits.values()) == told["baskets"]


def test_the_catalogue_is_the_releases(opened):
    told, engine, *_ = opened
    listings = {key: [one.attributes, one.until] for key, one in engine.model.catalogue.listings.items()}
    assert listings == {key_of(item): listing for item, listing in told["catalogue"].items()}


def test_the_trained_weights_and_the_fitted_classifier_carry_over(opened):
    told, *_, (networks, chances) = opened
    assert [network.progress["steps"][0] for network in networks] == told["steps"]
    for network, rows in zip(networks, told["weights"], strict=True):
        # A feature's row of weights may have moved, and new ones may have joined it.
        now = network.average.tolist()
        assert [row for row in rows if row not in now] == []
    np.testing.assert_allclose(chances, told["chances"])


def test_lists_are_made_from_it(opened):
    told, engine, *_ = opened
    (answer,) = engine.answer([Event("request", "user 1", top=30, include_seen=True)], told["time"])
    items = {entry["item"] for entry in msgspec.json.decode(answer)["items"]}
    assert len(items) > 10
    assert "tea 11" not in items

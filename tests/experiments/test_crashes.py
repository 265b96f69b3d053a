"""The report against a shop's own books, with crashes at every step of a checkpoint."""

import json
import random

import pytest

from rulestream.runtime.local import Line
from rulestream.settings import Settings
from tests.experiments.books import CATALOGUE, DEFINITION, BookKeeper, reported
from tests.experiments.shop import report_of
from tests.runtime.cluster import CRASH_POINTS, NOW, Cluster


def run(cluster, events):
    rng, first = cluster.rng, len(cluster.input)
    cluster.input += [
        Line(first + n, NOW * 1000, json.dumps(event).encode()) for n, event in enumerate(events)
    ]
    for _ in range(200):
        cluster.step(task := rng.choice(cluster.tasks))
        if rng.random() < 0.25:
            cluster.checkpoint(task, rng.choice(CRASH_POINTS) if rng.random() < 0.5 else None)
    cluster.finish()


@pytest.mark.parametrize("seed", range(4))
def test_the_report_equals_the_books(seed):
    cluster, keeper = Cluster(Settings(sources=()), 3, [], random.Random(seed)), BookKeeper(seed)
    run(cluster, [*CATALOGUE, DEFINITION])
    run(cluster, [keeper.request() for _ in range(120)])
    answers = {answer["list"]: answer for answer in cluster.answers}
    assert len(answers) == 120  # a list that is answered again has the same id
    run(cluster, [event for answer in answers.values() for event in keeper.react(answer)])
    run(cluster, keeper.refunds())
    report = report_of(cluster.engine, NOW)
    assert reported(report) == keeper.books()
    for name, found in report["home"]["variants"].items():
        shown = sum(answer["variant"] == name for answer in answers.values())
        assert found["visitors"] == found["lists"] == found["evidence"]["visitors"] == shown

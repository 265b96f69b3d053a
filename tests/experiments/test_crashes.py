"""The report against a shop's own books, with crashes at every step of a checkpoint."""

import json
import random

import pytest

from rulestream.runtime.backup.file import Frame
from rulestream.runtime.backup.resharding import Resharder
from rulestream.runtime.local import Line, apply_changes
from rulestream.settings import Settings
from rulestream.stages.stage import Output
from tests.experiments.books import CATALOGUE, DEFINITION, BookKeeper, reported
from tests.experiments.shop import report_of
from tests.runtime.cluster import CRASH_POINTS, NOW, Cluster
from tests.site import Site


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


def resharded(site, restored, partitions):
    """Return a new site and the rows that it began with, given the same of the old one."""
    for partition, table in enumerate(restored):
        apply_changes(table, site.runtime.changes(partition, "visit"))
    new, tables = Site(partitions), [{} for _ in range(partitions)]
    for share in Resharder(partitions).shares(Frame("visit", list(table.items())) for table in restored):
        tables[share.partition].update(share.rows if share.section == "visit" else ())
    for visit, table in zip(new.runtime.engine.visits.values(), tables, strict=True):
        visit.restore(table.items())
        visit.republish(list(visit.model_keys()), out := Output())
        new.runtime.publish(out)
    new.now = site.now
    new.feed(*CATALOGUE)
    return new, tables


def test_the_books_go_on_under_other_numbers_of_partitions():
    site, tables, keeper = Site(3), [{}, {}, {}], BookKeeper(0)
    site.feed(*CATALOGUE, DEFINITION)
    for partitions in (2, 5, 1):
        answers = site.feed(*(keeper.request() for _ in range(40)))
        site.feed(*(event for answer in answers for event in keeper.react(answer)))
        site, tables = resharded(site, tables, partitions)
        site.feed(*keeper.refunds())
        site.wait(1)
        assert reported(report_of(site.runtime.engine, site.now)) == keeper.books()

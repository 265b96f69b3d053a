"""A producer may stamp its Kafka records with the events' own times, and a worker may read them late."""

import json

import pytest

from rulestream.runtime.local import Line
from rulestream.stages.stage import Output
from tests.site import START, Site, items

YEARS = 3 * 365 * 86_400


def send_stamped(site, stamp, **event):
    runtime, out = site.runtime, Output()
    record = Line(runtime.fed, stamp * 1000, json.dumps(event).encode())
    runtime.fed += 1
    runtime.engine.route.process("live", [record], None, site.now, out)
    runtime.settle(site.now, out)
    return out


@pytest.mark.parametrize("age", [120, YEARS])
def test_an_old_record_does_not_undo_newer_facts(age):
    site = Site()
    site.rate("ann", "a", 1)
    site.send("item", item="a", available=False)
    send_stamped(site, START - age, type="rating", user="ann", item="a", rating=5)
    send_stamped(site, START - age, type="item", item="a", available=True)
    assert site.counts()["a"]["likes"] == 0
    assert site.ask()["items"] == []


def test_an_old_record_neither_closes_nor_expires_a_live_session():
    site = Site()
    site.click("ann", "a")
    out = send_stamped(site, START - YEARS, type="click", user="ann", item="old")
    assert len(out.answers) == 1
    assert items(site.click("ann", "b")) == ["old"]


def test_an_old_record_does_not_bring_back_a_forgotten_user():
    site = Site()
    site.send("forget", user="ann")
    send_stamped(site, START - YEARS, type="rating", user="ann", item="a", rating=5)
    assert site.counts() == {}


def test_latency_runs_from_the_records_own_stamp():
    assert send_stamped(Site(), START - 5, type="request").arrivals == [START - 5]

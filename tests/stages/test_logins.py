"""Logins whose events reach Visit out of order, or faster than their claims are answered."""

import json
import random

import pytest

from rulestream.formats import partition_of, visitor_key
from rulestream.runtime.local import Line
from rulestream.stages.messages import Claim, unpack
from rulestream.stages.stage import Output, by_partition
from rulestream.stages.visit import waiting
from tests.site import START, Site


def journeys(count):
    """Return each visitor's anonymous events, and those from their login on."""
    rng = random.Random(0)

    def events(n, start, **ids):
        for step in range(rng.randint(1, 4)):
            what = (
                {"items": rng.sample("abcdefg", 3)} if rng.random() < 0.3 else {"item": rng.choice("abcdefg")}
            )
            yield {"type": "click", "session": f"s{n}", "time": START - start + step, **what, **ids}

    anonymous = [event for n in range(count) for event in events(n, 200)]
    return anonymous, [event for n in range(count) for event in events(n, 100, user=f"u{n}")]


def sessions(site, user=None, session=None):
    key, engine = visitor_key(user, session), site.runtime.engine
    held = engine.visits[partition_of(key, engine.partitions)].state.visitors.load(key).sessions
    return [(one.name, one.length, one.first, one.last) for one in held]


def in_order(*events):
    site = Site()
    site.feed(*events)
    return site


@pytest.mark.parametrize("partitions", [1, 3])
def test_anonymous_clicks_that_a_login_overtook_count_as_if_in_order(partitions):
    anonymous, known = journeys(30)
    site, expected = Site(partitions), in_order(*anonymous, *known)
    site.feed(*(event for event in anonymous if event["time"] == START - 200 and event["session"] < "s2"))
    site.feed(*known)
    site.feed(*(event for event in anonymous if event["time"] > START - 200 or event["session"] >= "s2"))
    assert site.counts() == expected.counts()
    for n in range(30):
        assert sessions(site, user=f"u{n}") == sessions(expected, user=f"u{n}")
        assert sessions(site, session=f"s{n}") == []


def test_they_do_not_outlive_the_users_forget():
    anonymous, known = journeys(20)
    site = in_order(*known, *({"type": "forget", "user": f"u{n}", "time": START - 10} for n in range(20)))
    site.feed(*anonymous)
    assert not any(sessions(site, user=f"u{n}") + sessions(site, session=f"s{n}") for n in range(20))


def test_clicks_after_a_logout_stay_anonymous():
    site = Site()
    site.click("ann", "a", session="shared")
    site.click(None, "b", session="shared")
    assert len(sessions(site, session="shared")) == 1
    assert ("a", "b") not in site.counts()


def one_hop(site, events):
    """Let Visit read these events, but not yet the claims that they cause."""
    runtime, routed, out = site.runtime, Output(), Output()
    lines = [Line(runtime.fed + n, START * 1000, json.dumps(one).encode()) for n, one in enumerate(events)]
    runtime.fed += len(lines)
    runtime.engine.route.process("live", lines, None, START, routed)
    for partition, values in by_partition(routed.visit).items():
        runtime.engine.visits[partition].process(values, out)
    return out


def test_the_waiting_events_have_a_cap_and_count_the_same_beyond_it(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_BYTES", 5 * waiting.SMALLEST)
    anonymous, known = journeys(60)
    site = in_order(*anonymous)
    out = one_hop(site, known)
    assert {visit.sizes()["waiting_events"] for visit in site.runtime.engine.visits.values()} <= {2, 3, 4, 5}
    site.runtime.settle(START, out)
    assert site.counts() == in_order(*anonymous, *known).counts()


def test_a_session_is_claimed_once_however_many_ratings_name_it():
    site, claims = Site(), 0
    assert partition_of(visitor_key("ann", None), 3) != partition_of(visitor_key(None, "s1"), 3)
    for items in ("abc", "def"):
        out = one_hop(
            site, [{"type": "rating", "user": "ann", "session": "s1", "item": i, "rating": 5} for i in items]
        )
        claims += sum(isinstance(one, Claim) for _, value in out.visit for one in unpack(value).messages)
        site.runtime.settle(START, out)
    assert claims == 1
    assert site.counts()["f"]["likes"] == 1

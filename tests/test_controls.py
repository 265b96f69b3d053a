import json

import pytest

from rulestream.events import BadEventError, EventDecoder
from rulestream.settings import Settings


def decode(settings=None, **fields):
    return EventDecoder(settings or Settings()).decode(json.dumps(fields).encode(), "request")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"kind": "simlar"}, "`kind` takes next, together"),
        ({"kind": ["next"]}, "`kind`"),
        ({"days": 0}, "`days`"),
        ({"pin": ["a"]}, "`pin`"),
        ({"pin": {"a": 0}}, "`pin"),
        ({"pin": {"a": 1, "b": 1}}, "`pin`"),
        ({"pin": {str(n): n + 1 for n in range(51)}}, "`pin`"),
        ({"boost": {"by": 2}}, "`boost`"),
        ({"boost": [{"where": {}, "by": -1}]}, "`boost[0].by`"),
        ({"boost": [{"were": {}, "by": 1}]}, "`boost[0]`"),
        ({"boost": [{"where": {"a": {"above": 1}}, "by": 2}]}, "`boost[0].where.a`"),
        ({"boost": [{"where": {}, "by": 2}] * 21}, "`boost`"),
        ({"max_per": {"brand": "two"}}, "`max_per"),
        ({"offset": -1}, "`offset`"),
        ({"offset": 1001}, "`offset`"),
        ({"rotate": 2}, "`rotate`"),
        ({"rotate": True}, "`rotate`"),
        ({"fresh": {"hours": -3}}, "`fresh.hours`"),
        ({"fresh": {"slot": 2}}, "`fresh`"),
        ({"with": "title"}, "`with`"),
        ({"explain": [{}]}, "`explain[0]`"),
        ({"where": {"day": {"min": "soon"}}}, "`where.day.min`"),
        ({"where": {"day": {"max": "2027-13-01"}}}, "`where.day.max`"),
        ({"where": {"brand": {"not": {"is": "a"}}}}, "`where.brand.not`"),
        ({"where": {"brand": {"item": 3}}}, "`where.brand`"),
    ],
)
def test_a_malformed_control_is_refused_by_name(fields, named):
    with pytest.raises(BadEventError) as refusal:
        decode(**fields)
    assert named in str(refusal.value)


def test_a_click_is_not_lost_to_a_field_of_the_sites_own_that_has_a_controls_name():
    click = decode(type="click", user="u", item="a", kind="pageview", rotate=0.5)
    assert (click.kind, click.rotate, click.ignored) == (None, 0.5, ["kind"])


def test_a_request_knows_which_of_its_fields_meant_nothing():
    assert decode(exlude=["a"], top=3, days=7, action="view").ignored == ["exlude", "action", "days"]
    assert decode(kind="best_sellers", days=7, timeout_ms=5).ignored is None
    assert decode(Settings(field={"user": "who.id"}), who={"id": 1}).ignored is None

import json

import pytest

from rulestream.events import MAX_BYTES, BadEventError, EventDecoder
from rulestream.settings import SettingError, Settings

CLICK = {"type": "click", "user": "u", "item": "a"}
RATING = {"type": "rating", "user": "u", "item": "a"}


def decode(event, **settings):
    raw = json.dumps(event).encode() if isinstance(event, dict) else event
    return EventDecoder(Settings(**settings)).decode(raw)


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-02T09:00:00Z",
        "2027-01-02 09:00:00",
        '"2027-01-02T09:00:00Z"',
        "2027-01-02 10:00:00 +0100 CET m=+1.5",
        "2027-01-02T10:00:00+01:00",
        1798880400,
        1798880400.0,
        "1798880400",
        1798880400_000,
        1798880400_000_000,
        "1798880400000000000",
    ],
)
def test_every_spelling_of_a_time_is_the_same_moment(time):
    assert decode(CLICK | {"time": time}).time == 1798880400


@pytest.mark.parametrize(
    ("given", "text"),
    [(42, "42"), (42.0, "42"), ("007", "007"), (2**53 + 1, str(2**53 + 1)), (10**30, "1" + "0" * 30)],
)
def test_ids_are_text(given, text):
    assert decode(CLICK | {"user": given}).user == text


@pytest.mark.parametrize(
    ("event", "cause", "names"),
    [
        (None, "tombstone", "no value"),
        (b"", "not_json", ""),
        (b"click a", "not_json", "JSON"),
        (b'{"type": "click", "user": "\xff", "item": "a"}', "not_json", ""),
        (b'{"type": "click", "user": "\\ud800", "item": "a"}', "not_json", ""),
        (b"[1]", "bad_type", "object"),
        (b'{"type": "rating", "user": "u", "item": "a", "rating": NaN}', "not_json", ""),
        (b'{"type": "click", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "too_deep", "32"),
        (CLICK | {"x": json.loads("[" * 40 + "]" * 40)}, "too_deep", "32"),
        (CLICK | {"x": "x" * MAX_BYTES}, "too_large", str(MAX_BYTES)),
        (CLICK | {"item": "x" * 2000}, "too_large", "`item`"),
        (CLICK | {"item": ["a"]}, "bad_type", "item"),
        (CLICK | {"item": 1.5}, "bad_type", "`item`"),
        (CLICK | {"user": True}, "bad_type", "user"),
        (CLICK | {"type": "tap"}, "bad_type", "tap"),
        (CLICK | {"time": "yesterday"}, "bad_value", "`time`"),
        (CLICK | {"time": "nan"}, "bad_value", "`time`"),
        (CLICK | {"top": 10**6}, "bad_type", "top"),
        (CLICK | {"where": {"price": {"below": 3}}}, "bad_value", "where.price"),
        ({"user": "u", "item": "a"}, "missing_field", "`type`"),
        ({"type": "click", "item": "a", "user": ""}, "missing_field", "`user` or `session`"),
        ({"type": "click", "user": "u", "items": []}, "missing_field", "`item` or `items`"),
        (CLICK | {"user": "Guest"}, "missing_field", "'Guest' counts as absent, by --placeholder-ids"),
        (CLICK | {"item": "(not set)"}, "missing_field", "--placeholder-ids"),
        (CLICK | {"action": "buy", "value": "lots"}, "bad_value", "`value`"),
        (RATING, "missing_field", "`rating`"),
        (RATING | {"rating": "NaN"}, "bad_value", "`rating`"),
        (RATING | {"rating": 9}, "bad_value", "--max-rating"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_event_is_refused_with_its_cause(event, cause, names):
    with pytest.raises(BadEventError) as refusal:
        decode(event)
    assert refusal.value.cause == cause
    assert names in str(refusal.value)


@pytest.mark.parametrize(
    "time", ["0001-01-01T00:00:00Z", -62135596800, -62135596800_000, -6795364578871345152]
)
def test_gos_zero_time_is_no_time(time):
    assert decode(CLICK | {"time": time}).time is None
    assert decode({"type": "item", "item": "a", "expires": time}) == decode({"type": "item", "item": "a"})


@pytest.mark.parametrize("user", [0, "-1", "Undefined", "NULL", "[object Object]", "anonymous"])
def test_a_placeholder_user_is_absent(user):
    assert decode(CLICK | {"user": user, "session": "s"}).user is None
    assert decode(CLICK | {"user": user}, placeholder_ids=()).user == str(user)


def test_only_users_lose_the_ids_0_and_guest():
    event = decode({"type": "click", "session": 0, "items": ["guest", "(Not Set)", 0]})
    assert (event.session, event.items) == ("0", ["guest", "0"])


def test_an_order_is_a_purchase_and_a_guests_order_is_their_session():
    event = decode({"type": "click", "item": "a", "order": 77, "value": "9.50"})
    assert (event.action, event.session, event.order, event.value) == ("purchase", "77", "77", 9.5)
    assert decode(CLICK | {"order": 77}).session is None


def test_a_sites_own_use_of_a_common_name_is_ignored():
    assert decode(CLICK | {"order": {"by": "price"}, "list": ["x"], "value": "gold"}) == decode(CLICK)


def test_a_wide_event_is_not_mistaken_for_a_deep_one():
    assert decode(CLICK | {"context": [{"n": [n]} for n in range(100)]}).item == "a"


def test_a_sites_own_field_names_are_mapped():
    raw = {"type": "click", "userId": 7, "properties": {"product_id": "p"}}
    event = decode(raw, field={"user": "userId", "item": "properties.product_id"})
    assert (event.user, event.item) == ("7", "p")


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"top": 0}, "--top"),
        ({"like": 7}, "--max-rating"),
        ({"field": {"x": "y"}}, "--field"),
    ],
)
def test_a_setting_that_cannot_work_names_its_flag(settings, names):
    with pytest.raises(SettingError, match=names):
        decode(CLICK, **settings)

import msgspec
import pytest
from jsonschema import Draft202012Validator, validate
from openapi_spec_validator import validate as validate_description

from rulestream.events import BadEventError, EventDecoder
from rulestream.settings import Settings
from tests.servers import call, clicks


def test_replies_match_the_description(open_server):
    description = call(open_server, "/openapi.json")[1]
    validate_description(description)
    for path, body in [
        ("/v1/events", clicks("described", "d1", "d2")),
        ("/v1/events", {"type": "click"}),
        ("/v1/events", [{"type": "click"}, {"type": "request"}]),
        ("/v1/recommend", {"items": ["d1"], "session": "s", "placement": "p", "predict": True}),
        ("/v1/related?item=d1", None),
        ("/v1/stats", None),
    ]:
        status, reply = call(open_server, path, body)
        (operation,) = description["paths"][path.split("?")[0]].values()
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        validate(reply, schema | {"components": description["components"]})


def test_an_answer_matches_its_schema_and_a_broken_one_does_not(open_server):
    call(open_server, "/v1/events", clicks("schema", "d1", "d2"))
    validator = Draft202012Validator(call(open_server, "/schema/answer.json")[1])
    answer = call(open_server, "/v1/recommend", {"items": ["d1"]})[1]
    assert validator.is_valid(answer)
    del answer["items"][0]["because"]["if"]
    assert not validator.is_valid(answer)


@pytest.mark.parametrize(
    ("event", "good"),
    [
        ({"type": "click", "user": 42, "item": "a", "unknown": 1}, True),
        ({"type": "click", "session": "s", "items": ["a", 7]}, True),
        ({"type": "rating", "user": "u", "item": "a", "rating": "5"}, True),
        ({"type": "request"}, True),
        ({"type": "item", "item": "a", "expires": None}, True),
        ({"type": "click", "user": "u"}, False),
        ({"type": "click", "user": "", "item": "a"}, False),
        ({"type": "click", "user": "u", "item": "a" * 1025}, False),
        ({"type": "rating", "session": "s", "item": "a", "rating": 5}, False),
        ({"type": "profile", "user": "u", "attributes": None}, False),
        ({"type": "request", "top": 201}, False),
        ({"type": "visit", "user": "u"}, False),
    ],
)
def test_the_event_schema_agrees_with_the_check(open_server, event, good):
    assert Draft202012Validator(call(open_server, "/schema/event.json")[1]).is_valid(event) is good
    try:
        EventDecoder(Settings()).decode(msgspec.json.encode(event))
    except BadEventError:
        assert not good
    else:
        assert good

import json
from itertools import islice

from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings
from rulestream_service.demo.shop import Shop
from tests.site import START, items


def replay(events):
    lines = [Line(n, 1000 * (START + n), json.dumps(event).encode()) for n, event in enumerate(events)]
    return [
        json.loads(answer)
        for out in LocalRuntime(Settings(min_visitors=1)).replay(lines)
        for _, answer in out.answers
    ]


def test_the_same_history_gives_the_same_answers_and_none_depends_on_a_later_event():
    events = list(islice(Shop().events(), 5000))
    answers = replay(events)
    assert len(answers) >= 5000
    for cut in (777, 4321):
        shorter = replay(events[:cut])
        assert shorter == answers[: len(shorter)]


def test_a_request_sees_every_earlier_event():
    events = list(islice(Shop().events(), 3000))
    events += [{"type": "click", "user": "u", "item": item} for item in ("first", "second")]
    assert items(replay([*events, {"type": "request", "items": ["first"]}])[-1])[0] == "second"


def test_a_click_is_never_answered_with_what_has_just_sold_out():
    events = [*islice(Shop().events(), 3000), {"type": "click", "user": "u", "item": "Alpine tent"}]
    events += [{"type": "item", "item": "Alpine stove", "available": False}, events[-1]]
    assert ["Alpine stove" in items(answer) for answer in replay(events)[-2:]] == [True, False]


def test_a_request_sees_that_a_rating_was_taken_back():
    events = list(islice(Shop().events(), 3000))
    rating = {"type": "rating", "user": "u", "item": "rare", "rating": 5}
    request = {"type": "request", "candidates": ["rare"]}
    answers = replay([*events, rating, request, rating | {"learn": False}, request])
    asked = [answer for answer in answers if answer["trigger"] == "request"]
    assert [answer["items"][0]["because"]["support"] for answer in asked[-2:]] == [1, 0]

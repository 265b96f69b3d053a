"""Asking for lists."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

import msgspec

from rulestream.answers import Answer, Related
from rulestream.events import BadEventError, Event
from rulestream.formats import visitor_key
from rulestream.settings import MAX_TOP
from rulestream_service.web.api import Api
from rulestream_service.web.asking import patience
from rulestream_service.web.bodies import entries, is_list, join_list
from rulestream_service.web.cluster import Question
from rulestream_service.web.http.messages import ApiError, Reply, Request
from rulestream_service.web.peers import MOST_AT_ONCE, PEER_PATH
from rulestream_service.web.query import json_object, whole_number
from rulestream_service.web.route import Doc, Route

MOST_SHELVES = 20


def _request(api: Api, raw: bytes) -> Event:
    if (event := api.decode(raw, "request")).type != "request":
        raise BadEventError("bad_value", f"this route takes a request; post a {event.type} to /v1/events")
    return event


def _shelves(api: Api, raws: list[bytes]) -> list[Event]:
    requests = []
    for index, raw in enumerate(raws):
        try:
            requests.append(_request(api, raw))
        except BadEventError as error:
            raise BadEventError(error.cause, f"in the request at index {index}, {error}") from None
    return requests


async def _page_for_peer(api: Api, raws: list[msgspec.Raw]) -> list[msgspec.Raw]:
    answers = api.asker.answer_page_here(_shelves(api, [bytes(raw) for raw in raws[:MOST_SHELVES]]))
    return [msgspec.Raw(answer) for answer in answers]


# Its asker keeps the time, by the request's `timeout_ms`.
PAGE = Question("page", _page_for_peer, list[msgspec.Raw], list[msgspec.Raw], seconds=None)


async def _page(api: Api, raws: list[bytes]) -> list[bytes]:
    """A page is made in one place: by the owner of the first visitor that it names."""
    requests = _shelves(api, raws)
    first = next((one for one in requests if one.user or one.session), None)
    answers, outcome = None, "own"
    if first and api.node.engine.is_foreign(first):
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(patience(first)):
                visitor = visitor_key(first.user, first.session)
                answers = [*map(bytes, await PAGE.ask_owner(api, visitor, [*map(msgspec.Raw, raws)]))]
        outcome = "forwarded" if answers else "degraded"
    answers = answers or api.asker.answer_page_here(requests)
    for request, answer in zip(requests, answers, strict=True):
        api.asker.note_served(request, answer, outcome)
    return answers


async def recommend(api: Api, request: Request) -> Reply:
    raw = request.body or b"{}"
    if is_list(raw):
        return Reply(join_list(await _page(api, entries(raw, MOST_SHELVES))))
    return Reply(await api.asker.ask(_request(api, raw), raw))


async def recommend_for_peer(api: Api, request: Request) -> Reply:
    events = [_request(api, raw) for raw in entries(request.body, MOST_AT_ONCE)]
    return Reply(join_list(await asyncio.gather(*map(api.asker.answer_here, events))))


async def related(api: Api, request: Request) -> Reply:
    query = request.query
    if not (item := query.get("item")):
        raise BadEventError("missing_field", "name the article: /v1/related?item=ID")
    if len(query) == 1:
        return Reply(api.node.engine.related(item, time.time()))
    fields = {
        "top": whole_number(query, "top", 0, MAX_TOP),
        "kind": query.get("kind"),
        "where": json_object(query, "where"),
    }
    return Reply(api.node.engine.related(item, time.time(), _request(api, msgspec.json.encode(fields))))


RECOMMEND = Doc(
    "recommend",
    "Answer a request event, or a list of them: the shelves of one page, with no article twice.",
    replies={200: (Answer | list[Answer], "The list, or one for each request.")},
    body=Event | Annotated[list[Event], msgspec.Meta(max_length=MOST_SHELVES)],
    example={"user": "u1", "items": ["sku-9"], "top": 5},
)
RELATED = Doc(
    "related",
    "List an article's related articles.",
    replies={200: (Related, "The list, which is empty for an unknown article.")},
    query={
        "item": "The article's id.",
        "top": "The length of the list.",
        "kind": "As in a request, such as together or similar. Default: the article's own rules.",
        "where": "As in a request, written as JSON.",
    },
    required=("item",),
)
ROUTES = [
    Route("POST", "/v1/recommend", recommend, RECOMMEND),
    Route("GET", "/v1/related", related, RELATED),
    Route("POST", PEER_PATH, recommend_for_peer),
    PAGE.route,
]

"""Asking for lists."""

import asyncio
import time

from rulestream.answers import Answer, Related
from rulestream.events import BadEventError, Event
from rulestream_service.web.api import Api
from rulestream_service.web.bodies import entries, join_list
from rulestream_service.web.http.messages import Reply, Request
from rulestream_service.web.peers import MOST_AT_ONCE, PEER_PATH
from rulestream_service.web.route import Doc, Route


def _request(api: Api, raw: bytes) -> Event:
    if (event := api.decode(raw, "request")).type != "request":
        raise BadEventError("bad_value", f"this route takes a request; post a {event.type} to /v1/events")
    return event


async def recommend(api: Api, request: Request) -> Reply:
    raw = request.body or b"{}"
    return Reply(await api.asker.ask(_request(api, raw), raw))


async def recommend_for_peer(api: Api, request: Request) -> Reply:
    events = [_request(api, raw) for raw in entries(request.body, MOST_AT_ONCE)]
    return Reply(join_list(await asyncio.gather(*map(api.asker.answer_here, events))))


async def related(api: Api, request: Request) -> Reply:
    if not (item := request.query.get("item")):
        raise BadEventError("missing_field", "name the article: /v1/related?item=ID")
    return Reply(api.node.engine.related(item, time.time()))


RECOMMEND = Doc(
    "recommend",
    "Answer a request event.",
    replies={200: (Answer, "The list.")},
    body=Event,
    example={"user": "u1", "items": ["sku-9"], "top": 5},
)
RELATED = Doc(
    "related",
    "List an article's related articles.",
    replies={200: (Related, "The list, which is empty for an unknown article.")},
    query={"item": "The article's id."},
    required=("item",),
)
ROUTES = [
    Route("POST", "/v1/recommend", recommend, RECOMMEND),
    Route("GET", "/v1/related", related, RELATED),
    Route("POST", PEER_PATH, recommend_for_peer),
]

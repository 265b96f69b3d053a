"""Posting events."""

import logging
from typing import Annotated

import msgspec

from rulestream.events import BadEventError, Event, record_key
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.bodies import entries
from rulestream_service.web.http.messages import ApiError, Refused, Reply, Request, reply
from rulestream_service.web.route import Doc, Route

MAX_EVENTS = 50_000  # in one list

log = logging.getLogger("rulestream.http")

TypedEvent = Annotated[Event, msgspec.Meta(extra_json_schema={"required": ["type"]})]


class Accepted(msgspec.Struct, omit_defaults=True):
    """How many events are durable, and which are not."""

    accepted: int
    refused: list[Refused] = []


async def post_events(api: Api, request: Request) -> Reply:
    with api.waiting.holding(request.body):
        return await _store(api, request)


async def _store(api: Api, request: Request) -> Reply:
    """A bad event holds up no other. The status tells all (202), some (207) and none (400) apart."""
    records, refused = [], []
    for index, raw in enumerate(entries(request.body, MAX_EVENTS)):
        try:
            records.append((record_key(api.decode(raw)), raw))
        except BadEventError as error:
            api.node.metrics.refused(error)
            refused.append(Refused(index, error.cause, str(error)))
    if refused:
        first = refused[0]
        log.warning("a post had bad events: %d, the first %s", len(refused), first.cause)
        if not records:
            raise ApiError(400, first.cause, first.message, refused)
    await api.node.publish(records)
    return reply(Accepted(len(records), refused), 207 if refused else 202)


POST_EVENTS = Doc(
    "postEvents",
    "Store one event or a list.",
    replies={202: (Accepted, "All are stored."), 207: (Accepted, "All but the refused events are stored.")},
    body=TypedEvent | list[TypedEvent],
    example={"type": "click", "user": "u1", "item": "sku-9"},
    problems={429: "Too many posts are waiting. Nothing was stored."},
)
ROUTES = [Route("POST", "/v1/events", post_events, POST_EVENTS, Key.FULL)]

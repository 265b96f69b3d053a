"""Posting events."""

import logging
import time
from typing import Annotated

import msgspec

from rulestream.answers import Answer
from rulestream.events import BadEventError, Event, record_key
from rulestream.inputs.mapping import Skipped
from rulestream.inputs.spec import NATIVE
from rulestream.inputs.translator import Encoded
from rulestream_service.web.access import Key
from rulestream_service.web.answering import STORE_AND_ANSWER, store_and_answer
from rulestream_service.web.api import Api
from rulestream_service.web.bodies import entries
from rulestream_service.web.formats import is_avro
from rulestream_service.web.http.messages import ApiError, Refused, Reply, Request, reply
from rulestream_service.web.query import flag
from rulestream_service.web.route import Doc, Route

MAX_EVENTS = 50_000  # in one list

log = logging.getLogger("rulestream.http")

TypedEvent = Annotated[Event, msgspec.Meta(extra_json_schema={"required": ["type"]})]


class Accepted(msgspec.Struct, omit_defaults=True):
    """How many events are durable, and which are not."""

    accepted: int
    refused: list[Refused] = []
    skipped: int = 0  # records in another format that are not about us


async def post_events(api: Api, request: Request) -> Reply:
    with api.waiting.holding(request.body):
        return await _store(api, request)


async def _store(api: Api, request: Request) -> Reply:
    """A bad event holds up no other. The status tells all (202), some (207) and none (400) apart."""
    post = _Post(api)
    query = request.query
    wants_answer = flag(query, "answer")
    format = query.get("format", NATIVE)
    if format == NATIVE and not is_avro(request.body):
        for index, raw in enumerate(entries(request.body, MAX_EVENTS)):
            post.add(index, raw)
    else:
        async for index, outcome in api.formats.outcomes(format, request.body, MAX_EVENTS):
            post.add_outcome(index, outcome)
    if post.refused:
        first = post.refused[0]
        log.warning("a post had bad events: %d, the first %s", len(post.refused), first.cause)
        if not (post.records or post.skipped):
            raise ApiError(400, first.cause, first.message, post.refused)
    if wants_answer:
        if (count := len(post.records) + len(post.refused)) != 1:
            raise BadEventError("bad_value", f"answer=true takes one event, not {count}")
        return Reply(await store_and_answer(api, post.last_event, post.records[0][1]))
    await api.node.publish(post.records)
    return reply(Accepted(len(post.records), post.refused, post.skipped), 207 if post.refused else 202)


class _Post:
    """Sorts the entries of one body."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.records: list[tuple[bytes | None, bytes]] = []
        self.refused: list[Refused] = []
        self.skipped = 0
        self._anonymous: dict[str, list[int]] = {}  # each session's records that have no user

    def add(self, index: int, raw: bytes) -> None:
        try:
            event = self.last_event = self._api.decode(raw)
            if event.type == "placement":
                self._api.node.engine.model.experiments.admit(event, time.time())
            if event.session:
                self._keep_with_login(event.session, event.user)
            self.records.append((record_key(event), raw))
        except BadEventError as error:
            self._refuse(index, error)

    def _keep_with_login(self, session: str, user: str | None) -> None:
        """A session's anonymous events take the key of the user who logs in, or the login could pass them."""
        if user is None:
            self._anonymous.setdefault(session, []).append(len(self.records))
        else:
            for at in self._anonymous.pop(session, ()):
                self.records[at] = user.encode(), self.records[at][1]

    def add_outcome(self, index: int, outcome: Encoded) -> None:
        if isinstance(outcome, Skipped):
            self.skipped += 1
            self._api.node.metrics.tally["skipped", "http"] += 1
        elif isinstance(outcome, BadEventError):
            self._refuse(index, outcome)
        else:
            self.add(index, outcome)

    def _refuse(self, index: int, error: BadEventError) -> None:
        self._api.node.metrics.refused(error)
        self.refused.append(Refused(index, error.cause, str(error)))


POST_EVENTS = Doc(
    "postEvents",
    "Store one event or a list.",
    replies={
        200: (Answer, "With answer=true: the event is stored, and this is its list."),
        202: (Accepted, "All are stored."),
        207: (Accepted, "All but the refused events are stored."),
    },
    query={
        "format": "The format of the body, such as segment. Default: rulestream, which is described here.",
        "answer": "`true` takes one event, with any request fields, and replies with its answer.",
    },
    body=TypedEvent | list[TypedEvent],
    example={"type": "click", "user": "u1", "item": "sku-9"},
    problems={429: "Too many posts are waiting. Nothing was stored."},
)
ROUTES = [
    Route("POST", "/v1/events", post_events, POST_EVENTS, Key.FULL, reads=False),
    STORE_AND_ANSWER.route,
]

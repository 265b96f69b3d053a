"""Storing one event and replying with its answer, on whichever worker it arrives."""

import asyncio
from contextlib import suppress

import msgspec

from rulestream.answers import amended
from rulestream.events import TYPES, BadEventError, Event, record_key
from rulestream.formats import visitor_key
from rulestream.runtime.kafka.awaited import with_an_id
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.cluster import Question
from rulestream_service.web.http.messages import ApiError

TIMEOUT_MS = 1000.0  # the answer comes by way of two topics


def _seconds(event: Event) -> float:
    return (TIMEOUT_MS if event.timeout_ms is None else event.timeout_ms) / 1000


async def _store_for_peer(api: Api, raw: bytes) -> bytes | None:
    event = api.decode(raw)
    with api.waiting.holding(raw):
        return await api.node.publish_for_answer(event, raw, _seconds(event))


# Its asker keeps the time, by the event's `timeout_ms`.
STORE_AND_ANSWER = Question("answer", _store_for_peer, bytes, bytes | None, Key.FULL, seconds=None)


async def store_and_answer(api: Api, event: Event, raw: bytes) -> bytes:
    if not TYPES[event.type or ""].answered:
        raise BadEventError("bad_value", f"{event.type} events have no answer: leave out answer=true")
    if event.respond is False:
        raise BadEventError("bad_value", "`respond` is false, so there is no answer: leave out answer=true")
    if event.type == "request":  # it changes nothing, so there is nothing to store
        return await api.asker.ask(event, raw)
    if event.ignored:  # elsewhere an event only loses a malformed control, but this caller can be told
        api.decode(amended(raw, type="request"))
    engine = api.node.engine
    if engine.route.partition_of(event) in engine.visits:
        answer = await api.node.publish_for_answer(event, raw, _seconds(event))
    else:
        answer = await _by_its_owner(api, event, raw)
    return answer or await _stand_in(api, event)


async def _by_its_owner(api: Api, event: Event, raw: bytes) -> bytes | None:
    """If the owner fails, it may or may not have stored the event, so we store it too. It counts once."""
    _, raw = with_an_id(event, raw)
    with suppress(ApiError, TimeoutError):
        async with asyncio.timeout(_seconds(event)):
            answer = await STORE_AND_ANSWER.ask_owner(api, visitor_key(event.user, event.session), raw)
        return answer and amended(answer, event=event.id)
    await api.node.publish([(record_key(event), raw)])
    return None


async def _stand_in(api: Api, event: Event) -> bytes:
    """The event is stored but its answer is late, so it is answered as a request for its items would be."""
    request = msgspec.structs.replace(event, type="request")
    if event.type == "forget":
        request = Event("request", event.user, event.session, id=event.id, top=0)
    return amended(await api.asker.answer_here(request), trigger=event.type, seq=0, degraded=True)

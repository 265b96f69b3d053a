"""The routes of `rulestream send --url`. They are no part of the public API."""

from collections.abc import AsyncGenerator

import msgspec

from rulestream.events import BadEventError
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import Reply, Request, header_lines, reply
from rulestream_service.web.route import Route

LARGEST_NOTE = 500_000


class Round(msgspec.Struct):
    note: bytes | None
    events: list[tuple[str | None, msgspec.Raw, str | None]]  # record key, JSON and origin


async def get_notes(api: Api, _request: Request) -> Reply:
    """Each note follows its length in four bytes, and a length of zero ends them."""

    async def framed() -> AsyncGenerator[bytes, None]:
        async for note in api.node.sent.read():
            yield len(note).to_bytes(4) + note
        yield bytes(4)

    return Reply(framed(), headers=header_lines("application/octet-stream"))


async def post_round(api: Api, request: Request) -> Reply:
    """Take all of a round or none, as the next round's note will say that all of it has arrived."""
    with api.waiting.holding(request.body):
        try:
            posted = msgspec.json.decode(request.body, type=Round)
        except (ValueError, RecursionError) as error:
            raise BadEventError("not_json", str(error)[:300]) from None
        records = [(key.encode() if key else None, bytes(value)) for key, value, _ in posted.events]
        for _, value in records:
            api.decode(value)
        if posted.note:
            if len(posted.note) > LARGEST_NOTE:
                raise BadEventError("too_large", f"the note is larger than {LARGEST_NOTE} bytes")
            await api.node.sent.append(posted.note)
        origins = [origin.encode() if origin else None for *_, origin in posted.events]
        await api.node.publish(records, origins)
        return reply({"accepted": len(records)}, 202)


ROUTES = [
    Route("GET", "/v1/sent", get_notes, key=Key.FULL),
    Route("POST", "/v1/sent", post_round, key=Key.FULL),
]

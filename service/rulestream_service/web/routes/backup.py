"""Downloading a backup."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from weakref import WeakSet

from rulestream.runtime.backup.file import Frame, encoded
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import ApiError, Reply, Request, header_lines
from rulestream_service.web.route import Doc, Route

# Weak, as a caller may leave before the body is begun, and so before its `finally` can run.
_under_way: WeakSet[AsyncGenerator[Frame, None]] = WeakSet()


async def get_backup(api: Api, _request: Request) -> Reply:
    if _under_way:
        raise ApiError(429, "busy", "another backup is being made here", Retry_After="60")
    _under_way.add(frames := api.node.backup())
    pieces = encoded(frames)
    try:
        first = await anext(pieces)  # so that a backup that cannot begin says why
    except BaseException:
        _under_way.discard(frames)
        raise

    async def body() -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(frames), aclosing(pieces):
                yield first
                async for piece in pieces:
                    yield piece
        finally:
            _under_way.discard(frames)

    return Reply(body(), headers=header_lines("application/octet-stream"))


GET_BACKUP = Doc(
    "getBackup",
    "All state of the deployment, for `rulestream restore`.",
    replies={200: (bytes, "The backup file. A broken connection means that it is not whole.")},
    problems={429: "Another backup is being made."},
)
ROUTES = [Route("GET", "/v1/backup", get_backup, GET_BACKUP, Key.FULL)]

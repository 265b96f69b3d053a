"""The bodies that only the HTTP API sends."""

import msgspec
from aiohttp import web


class Refused(msgspec.Struct):
    """A bad event, by its place in the body, from 0."""

    index: int
    cause: str
    message: str


class Accepted(msgspec.Struct, omit_defaults=True):
    """How many events are durable, and which are not."""

    accepted: int
    refused: list[Refused] = []


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request failed. `cause` is one of a few fixed words."""

    cause: str
    message: str
    refused: list[Refused] = []


class Stats(msgspec.Struct):
    """This process's totals. `latency` holds pairs: seconds, and the answers that took no longer."""

    time: float
    events: int
    answers: int
    rejected: int
    articles: int
    hit_rates: dict[str, float]
    latency: list[tuple[float, int]]


class ApiError(Exception):
    def __init__(self, status: int, cause: str, message: str, refused: list[Refused] | None = None) -> None:
        self.status, self.problem = status, Problem(cause, message, refused or [])


HEADERS = {
    "Content-Type": "application/json",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def reply(body: object, status: int = 200) -> web.Response:
    """Bytes are taken to be JSON already."""
    text = body if isinstance(body, bytes) else msgspec.json.encode(body)
    return web.Response(body=text, status=status, headers=HEADERS)

"""Requests and replies, as handlers see them."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import lru_cache
from typing import TypeAlias
from urllib.parse import parse_qsl

import msgspec


@lru_cache(64)  # the busiest routes get the same few again and again
def _parameters(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True)


class Request(msgspec.Struct, gc=False):
    method: str
    path: str
    raw_query: bytes
    headers: dict[bytes, bytes]  # by lower-case name
    body: bytes = b""

    @property
    def query(self) -> dict[str, str]:
        return dict(_parameters(self.raw_query))


def header_lines(content_type: str, cache: str = "no-store", **more: str) -> bytes:
    """Write a reply's headers. Names are given with `_` for `-`."""
    headers = {"Content_Type": content_type, "X_Content_Type_Options": "nosniff", "Cache_Control": cache}
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in (headers | more).items()]
    return "".join(lines).encode()


JSON = header_lines("application/json")


class Reply(msgspec.Struct, gc=False):
    """A body that is a generator is sent piece by piece, as fast as the caller reads it."""

    body: bytes | AsyncGenerator[bytes, None]
    status: int = 200
    headers: bytes = JSON


Handler: TypeAlias = Callable[[Request], Awaitable[Reply]]


class Refused(msgspec.Struct):
    """A bad event, by its place in the body, from 0."""

    index: int
    cause: str
    message: str


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request failed. `cause` is one of a few fixed words."""

    cause: str
    message: str
    refused: list[Refused] = []


class ApiError(Exception):
    """Raise it to reply with a problem. Keywords are headers, such as `Retry_After="1"`."""

    def __init__(
        self, status: int, cause: str, message: str, refused: list[Refused] | None = None, **headers: str
    ) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(cause, message, refused or [])
        self._headers = headers

    def reply(self) -> Reply:
        headers = header_lines("application/json", **self._headers)
        return Reply(msgspec.json.encode(self.problem), self.status, headers)


def reply(body: object, status: int = 200) -> Reply:
    """Reply with JSON. Bytes are taken to be JSON already."""
    return Reply(body if isinstance(body, bytes) else msgspec.json.encode(body), status)


def too_large(most_bytes: int) -> ApiError:
    return ApiError(413, "too_large", f"the body is larger than --max-body-kb {most_bytes // 1024}")

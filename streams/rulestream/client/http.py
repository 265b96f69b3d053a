"""Asking the HTTP API for lists, within a time that a page can rely on."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import aiohttp
import msgspec

from rulestream.client.background import Background
from rulestream.events import BadEventError

T = TypeVar("T")

LOG_EVERY = 10.0

log = logging.getLogger("rulestream.client")


@dataclass(frozen=True)
class Server:
    url: str
    key: str | None = field(repr=False)

    def session(self) -> aiohttp.ClientSession:
        key = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        headers = {"Content-Type": "application/json", **key}
        return aiohttp.ClientSession(headers=headers, cookie_jar=aiohttp.DummyCookieJar())


@dataclass(frozen=True)
class Call(Generic[T]):
    """A request, the type of its reply, and what stands in for that if it fails or is late."""

    path: str
    body: bytes | None
    returns: Any
    otherwise: Callable[[], T]
    seconds: float


class Asker:
    """One process's connections. The caller keeps the time, so not even a hung DNS lookup can hold it up."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._background: Background | None = None
        self._logged_at = -math.inf
        self.failed = 0

    def ask(self, call: Call[T]) -> T:
        reply = self._start(call)
        try:
            return reply.result(call.seconds)
        except (OSError, aiohttp.ClientError, msgspec.DecodeError) as error:
            return self._give_up(call, error)
        finally:
            reply.cancel()

    async def aask(self, call: Call[T]) -> T:
        try:
            async with asyncio.timeout(call.seconds):
                return await asyncio.wrap_future(self._start(call))
        except (OSError, aiohttp.ClientError, msgspec.DecodeError) as error:
            return self._give_up(call, error)

    def close(self) -> None:
        with self._lock:
            background = self._background
            self._background = None
            if background:
                background.stop()

    def _start(self, call: Call[T]) -> Future[T]:
        with self._lock:
            self._background = self._background or Background(self._stay_connected(), self.close)
            return asyncio.run_coroutine_threadsafe(self._call(call), self._background.loop)

    async def _stay_connected(self) -> None:
        async with self._server.session() as self._session:
            await asyncio.Event().wait()

    async def _call(self, call: Call[T]) -> T:
        method = "GET" if call.body is None else "POST"
        url = self._server.url + call.path
        async with self._session.request(method, url, data=call.body, allow_redirects=False) as response:
            body = await response.read()
        if response.status == 400:
            problem = msgspec.json.decode(body, type=_Problem)
            raise BadEventError(problem.cause, problem.message)
        if response.status != 200:
            raise ConnectionError(f"{response.status} {body[:200]!r}")
        return msgspec.json.decode(body, type=call.returns)

    def _give_up(self, call: Call[T], error: Exception) -> T:
        with self._lock:
            self.failed += 1
        if time.monotonic() - self._logged_at > LOG_EVERY:
            self._logged_at = time.monotonic()
            cause = str(error) or f"no reply within {call.seconds:g} s"
            log.warning("calls got an empty list, %d in all: %s", self.failed, cause)
        return call.otherwise()


class _Problem(msgspec.Struct):
    cause: str
    message: str

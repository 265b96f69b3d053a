"""One caller's connection: its requests are handled one at a time, and replied to in order."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import cast

from rulestream_service.web.http.messages import ApiError, Reply, Request
from rulestream_service.web.http.parsing import Admit, Arrived, RequestParser

REQUEST_SECONDS = 60  # for a request to arrive whole, and for a caller to take a piece of a reply
IDLE_SECONDS = 3630  # longer than proxies keep an idle connection, so that it is they who close it
LINGER_SECONDS = 10
MOST_WAITING = 16  # requests that a caller may send ahead of their replies

STATUS_LINES = {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}

log = logging.getLogger("rulestream.http")


@dataclass
class Port:
    """What the connections to one port share."""

    admit: Admit
    most_bytes: int
    date_line: bytes = b""
    connections: set["Connection"] = field(default_factory=set)


class Connection(asyncio.Protocol):
    def __init__(self, port: Port) -> None:
        self._port = port
        self._loop = asyncio.get_running_loop()
        self._parser: RequestParser | None = RequestParser(
            port.admit, port.most_bytes, self._queue, self._ask_for_body
        )
        self._waiting: deque[Arrived] = deque()
        self._writable = asyncio.Event()
        self._writable.set()
        self._reading = True
        self._caller_is_done = False
        self._since = self._loop.time()  # when it began to wait for what it now waits for
        self.replying: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._port.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._port.connections.discard(self)
        self._parser = None
        self._waiting.clear()
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        if parser := self._parser:
            if not parser.mid_request:
                self._since = self._loop.time()
            try:
                parser.feed(data)
            except ApiError as error:
                self._give_up(error)

    def eof_received(self) -> bool:
        """A caller that has shut its own side still gets its replies."""
        self._caller_is_done = True
        return self.replying is not None

    def check_time(self, now: float) -> None:
        if self.replying:
            return
        waited = now - self._since
        if self._parser is None:
            if waited > LINGER_SECONDS:
                self.transport.close()
        elif self._parser.mid_request and waited > REQUEST_SECONDS:
            self._give_up(
                ApiError(408, "incomplete", f"the request did not arrive within {REQUEST_SECONDS} s")
            )
        if waited > IDLE_SECONDS:
            self.transport.abort()

    def _give_up(self, error: ApiError) -> None:
        """Send a last reply. What else arrives is read and dropped, or the caller would not see it."""
        self._parser = None
        self._queue(Arrived(Request("", "", b"", {}), error.with_traceback(None)))

    def _ask_for_body(self) -> None:
        if not self.replying:
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _queue(self, arrived: Arrived) -> None:
        self._waiting.append(arrived)
        if not self.replying:
            self.replying = self._loop.create_task(self._reply_to_all())
        elif self._reading and len(self._waiting) > MOST_WAITING:
            self._reading = False
            self.transport.pause_reading()

    async def _reply_to_all(self) -> None:
        try:
            while self._waiting:
                arrived = self._waiting.popleft()
                reply = await _handle(arrived)
                if isinstance(reply.body, bytes):
                    self._send(arrived, reply, b"Content-Length: %d\r\n" % len(reply.body), reply.body)
                else:
                    await self._stream(arrived, reply, reply.body)
                if not self._writable.is_set():
                    await self._drain()
                if not arrived.keep_alive:
                    self._finish()
        except Exception as error:  # part of a reply has left, so only a broken connection can tell
            if not isinstance(error, TimeoutError | ConnectionError):
                log.exception("a reply broke off")
            self.transport.abort()
        self.replying = None
        self._since = self._loop.time()
        if self._caller_is_done:
            self.transport.close()
        elif not self._reading and not self.transport.is_closing():
            self._reading = True
            self.transport.resume_reading()

    def _finish(self) -> None:
        self._parser = None
        self._waiting.clear()
        if not self.transport.is_closing():
            self.transport.write_eof()

    def _send(self, arrived: Arrived, reply: Reply, framing: bytes, body: bytes) -> None:
        if not arrived.keep_alive:
            framing += b"Connection: close\r\n"
        elif arrived.is_http_1_0:
            framing += b"Connection: keep-alive\r\n"
        if arrived.request.method == "HEAD":
            body = b""
        if not self.transport.is_closing():
            parts = STATUS_LINES[reply.status], self._port.date_line, reply.headers, framing, b"\r\n", body
            self.transport.write(b"".join(parts))

    async def _stream(self, arrived: Arrived, reply: Reply, pieces: AsyncGenerator[bytes, None]) -> None:
        chunked = not arrived.is_http_1_0  # which nginx speaks by default: there the close ends the body
        arrived.keep_alive &= chunked
        self._send(arrived, reply, b"Transfer-Encoding: chunked\r\n" if chunked else b"", b"")
        async with aclosing(pieces):
            if arrived.request.method == "HEAD":
                return
            async for piece in pieces:
                await self._drain()
                if piece:
                    self.transport.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
        await self._drain()
        if chunked:
            self.transport.write(b"0\r\n\r\n")

    async def _drain(self) -> None:
        async with asyncio.timeout(REQUEST_SECONDS):
            await self._writable.wait()
        if self.transport.is_closing():
            raise ConnectionResetError


async def _handle(arrived: Arrived) -> Reply:
    if isinstance(arrived.handler, ApiError):
        return arrived.handler.reply()
    try:
        return await arrived.handler(arrived.request)
    except ApiError as error:
        return error.reply()
    except Exception:
        log.exception("a request to %s failed", arrived.request.path)
        return ApiError(500, "internal", "the server failed; its log says where").reply()

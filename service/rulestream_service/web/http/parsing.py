"""Turning a connection's bytes into whole requests, within their limits."""

from collections.abc import Callable
from typing import TypeAlias

import httptools
import msgspec

from rulestream_service.web.http.messages import ApiError, Handler, Request, too_large

LONGEST_LINE = 16_384  # the longest id fits in a query, escaped
LONGEST_HEAD = 65_536

# Chooses a request's handler from its head alone, or raises ApiError. A refused request's body is not kept.
Admit: TypeAlias = Callable[[Request], Handler]


class Arrived(msgspec.Struct, gc=False):
    request: Request
    handler: Handler | ApiError
    keep_alive: bool = False
    is_http_1_0: bool = False


def _malformed(detail: str) -> ApiError:
    return ApiError(400, "bad_request", f"this is not valid HTTP: {detail}")


class RequestParser:
    """httptools calls the `on_` methods, and `feed` raises ApiError if the connection cannot go on."""

    def __init__(
        self,
        admit: Admit,
        most_bytes: int,
        deliver: Callable[[Arrived], None],
        ask_for_body: Callable[[], None],
    ) -> None:
        self._admit = admit
        self._most_bytes = most_bytes
        self._deliver = deliver
        self._ask_for_body = ask_for_body
        self._parser = httptools.HttpRequestParser(self)
        self._held_bytes = 0  # of a head or a trailer that has not ended
        self.mid_request = False

    def feed(self, data: bytes) -> None:
        self._held_bytes += len(data)
        while True:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self._parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserCallbackError as error:
                raise error.__context__ or error from None
            except httptools.HttpParserError:
                raise _malformed("its first line, a header or a chunk cannot be read") from None
        if self._held_bytes > LONGEST_HEAD:
            raise _malformed(f"its headers are longer than {LONGEST_HEAD} bytes")

    def _head_without_upgrade(self) -> bytes:
        """Java's client and `curl --http2` offer HTTP/2, and then httptools skips the body.

        So the request is read again without the offer.
        """
        if self._headers.pop(b"upgrade", None) is None or self._parser.get_method() == b"CONNECT":
            raise _malformed("this server is no proxy")
        lines = [b"%b %b HTTP/1.1" % (self._parser.get_method(), self._target)]
        lines += [b"%b: %b" % header for header in self._headers.items()]
        return b"\r\n".join(lines) + b"\r\n\r\n"

    def on_message_begin(self) -> None:
        self.mid_request = True
        self._target = b""
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []
        self._body_bytes = self._held_bytes = 0

    def on_url(self, piece: bytes) -> None:
        self._target += piece
        if len(self._target) > LONGEST_LINE:
            raise _malformed(f"its address is longer than {LONGEST_LINE} bytes")

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(value) > LONGEST_LINE:
            raise _malformed(f"a header is longer than {LONGEST_LINE} bytes")
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        parser, headers = self._parser, self._headers
        if parser.should_upgrade():
            return
        self._headers = {}  # trailers land here, and are ignored
        self._held_bytes = 0
        path, _, query = self._target.partition(b"?")
        if path[:1] != b"/":  # the form that is sent to proxies: http://host/path
            path = b"/" + b"".join(path.split(b"/", 3)[3:])
        request = Request(parser.get_method().decode(), path.decode("latin-1"), query, headers)
        handler: Handler | ApiError
        try:
            handler = self._admit(request)
        except ApiError as refusal:
            handler = refusal.with_traceback(None)
        self._arrived = Arrived(
            request, handler, parser.should_keep_alive(), parser.get_http_version() == "1.0"
        )
        if b"expect" in headers:
            self._check_size(int(headers.get(b"content-length", 0)))
            self._ask_for_body()

    def on_body(self, chunk: bytes) -> None:
        self._held_bytes = 0
        self._body_bytes += len(chunk)
        self._check_size(self._body_bytes)
        if not isinstance(self._arrived.handler, ApiError):
            self._chunks.append(chunk)

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            refusal = self._arrived.handler
            raise refusal if isinstance(refusal, ApiError) else too_large(self._most_bytes)

    def on_message_complete(self) -> None:
        if self._parser.should_upgrade():
            return
        self.mid_request = False
        self._arrived.request.body = b"".join(self._chunks)
        self._chunks.clear()
        self._deliver(self._arrived)

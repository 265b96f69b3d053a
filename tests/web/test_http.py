"""The HTTP server itself, spoken to byte by byte."""

import asyncio
import re

import pytest
import uvloop

from rulestream_service.web.http import connection, listening
from rulestream_service.web.http.messages import ApiError, Reply
from tests.broker import free_port

MOST = 1024
CLOSE = b"Connection: close\r\n"


async def pieces(fail):
    yield b"ab"
    yield b""
    if fail:
        raise ValueError
    yield b"c" * 300_000


async def handle(request):
    if request.path == "/fail":
        raise ValueError
    if request.path == "/stream":
        return Reply(pieces("fail" in request.query))
    await asyncio.sleep(float(request.query.get("wait", 0)))
    return Reply(b"<%b>" % request.body)


def admit(request):
    if request.path == "/locked":
        raise ApiError(401, "unauthorized", "no")
    return handle


def exchange(*parts, shut=False):
    """Send each part after a pause, and return all that the server sends until it closes."""

    async def scenario():
        async with listening.listening(admit, "127.0.0.1", port := free_port(), MOST), asyncio.timeout(20):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            for part in parts:
                writer.write(part)
                await asyncio.sleep(0.001)
            if shut:
                writer.write_eof()
            try:
                return await reader.read()
            finally:
                writer.close()

    return uvloop.run(scenario())


def post(body, target=b"/", headers=b""):
    return b"POST %b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (target, headers, len(body), body)


def statuses(received):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", received)]


def bodies(received):
    return re.findall(rb"<(.*?)>", received)


def test_requests_sent_ahead_are_replied_to_in_order():
    ahead = b"".join(post(b"%d" % n) for n in range(100))
    received = exchange(post(b"slow", b"/?wait=0.05"), ahead, ahead, post(b"last", headers=CLOSE))
    assert bodies(received) == [b"slow", *[b"%d" % n for n in range(100)] * 2, b"last"]


def test_a_request_may_arrive_a_byte_at_a_time():
    assert bodies(exchange(*(bytes([byte]) for byte in post(b"abc", headers=CLOSE)))) == [b"abc"]


def test_a_body_may_come_in_chunks():
    head = b"POST http://localhost/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert bodies(exchange(head, b"2\r\nab\r\n", b"1\r\nc\r\n0\r\n\r\n", shut=True)) == [b"abc"]


def test_an_offer_of_http_2_is_declined_and_the_body_is_kept():
    offer = post(
        b"abc", headers=b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: A\r\n"
    )
    assert bodies(exchange(offer, offer[:-3], offer[-3:], shut=True)) == [b"abc", b"abc"]


def test_a_caller_that_asks_first_is_told_whether_to_send_its_body():
    expect = b"Expect: 100-continue\r\n"
    assert statuses(exchange(post(b"a", headers=expect)[:-1], b"a", shut=True)) == [100, 200]
    assert statuses(exchange(post(b"a" * (MOST + 1), headers=expect)[: -MOST - 1])) == [413]


def test_a_refusal_or_a_failure_leaves_the_connection_in_use():
    received = exchange(post(b"a", b"/locked"), post(b"b", b"/fail"), post(b"c" * MOST), shut=True)
    assert statuses(received) == [401, 500, 200]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ([b"hello\r\n\r\n"], 400),
        ([b"CONNECT localhost:1 HTTP/1.1\r\n\r\n"], 400),
        ([post(b"a", headers=b"Transfer-Encoding: chunked\r\n")], 400),
        ([post(b"a", b"/" + b"a" * 20_000)], 400),
        ([b"GET / HTTP/1.1\r\nLong: ", *[b"a" * 50_000] * 8], 400),
        ([post(b"a" * 2_000_000)], 413),
        ([post(b"a" * 2_000_000, b"/locked")], 401),
    ],
    ids=["no HTTP", "proxy", "two lengths", "long address", "endless header", "large", "large and refused"],
)
def test_what_cannot_be_read_gets_a_last_reply(sent, status):
    assert statuses(exchange(*sent, post(b"more"))) == [status]


def test_a_body_that_stalls_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.01)
    monkeypatch.setattr(listening, "TICK_SECONDS", 0.01)
    assert statuses(exchange(post(b"abc")[:-1])) == [408]


def test_http_1_0_is_kept_alive_only_if_it_asks():
    received = exchange(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", b"HEAD / HTTP/1.0\r\n\r\n")
    assert re.findall(rb"Connection: (\S+)", received) == [b"keep-alive", b"close"]
    assert bodies(received) == [b""]


def test_a_stream_ends_with_its_last_chunk_only_if_it_is_whole():
    whole = exchange(b"GET /stream HTTP/1.1\r\n\r\n", shut=True)
    assert whole.endswith(b"\r\n\r\n2\r\nab\r\n493e0\r\n%b\r\n0\r\n\r\n" % (b"c" * 300_000))
    assert exchange(b"GET /stream HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nab" + b"c" * 300_000)
    assert not exchange(b"GET /stream?fail HTTP/1.1\r\n\r\n").endswith(b"0\r\n\r\n")

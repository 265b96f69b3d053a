"""HTTP load: at a set rate, or as fast as the server replies."""

import re
import select
import socket
import time
from contextlib import ExitStack

import msgspec

CONNECTIONS = 64
PATIENCE = 20.0  # seconds after the last request was due


def request(path, body=None):
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    raw = msgspec.json.encode(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(raw)}\r\n\r\n".encode() + raw


def _is_whole(reply):
    head, blank, body = reply.partition(b"\r\n\r\n")
    return bool(blank) and len(body) == int(re.search(rb"Content-Length: (\d+)", head)[1])


def _connect(stack, port, count):
    connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(count)]
    for connection in connections:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connections


def saturate(port, requests, connections=32):
    """Each connection sends its next request as soon as it has its reply. Any failure raises."""
    with ExitStack() as stack:
        unsent, busy = iter(requests), {}
        for connection, sent in zip(_connect(stack, port, connections), unsent, strict=False):
            connection.sendall(sent)
            busy[connection] = b""
        while busy:
            if not (readable := select.select(list(busy), [], [], PATIENCE)[0]):
                raise TimeoutError("the server has stopped replying")
            for connection in readable:
                reply = busy[connection] = busy[connection] + connection.recv(1 << 16)
                if not _is_whole(reply):
                    continue
                if not reply.startswith(b"HTTP/1.1 20"):
                    raise RuntimeError(reply.decode())
                del busy[connection]
                if sent := next(unsent, None):
                    connection.sendall(sent)
                    busy[connection] = b""


def drive(port, requests, rate):
    """Return each request's seconds, and how many answers were degraded. Any failure raises.

    A request is timed from when it was due, not from when it could be sent.
    """
    with ExitStack() as stack:
        free = _connect(stack, port, CONNECTIONS)
        busy, seconds, degraded, sent = {}, [], 0, 0
        start = time.perf_counter() + 0.1
        while len(seconds) < len(requests):
            due, now = start + sent / rate, time.perf_counter()
            if now > start + len(requests) / rate + PATIENCE:
                raise TimeoutError("the server cannot keep up")
            can_send = free and sent < len(requests)
            if can_send and due <= now:
                (connection := free.pop()).sendall(requests[sent])
                busy[connection], sent = (due, bytearray()), sent + 1
                continue
            for connection in select.select(list(busy), [], [], due - now if can_send else 1)[0]:
                was_due, reply = busy[connection]
                reply += connection.recv(1 << 20)
                if _is_whole(reply):
                    seconds.append(time.perf_counter() - was_due)
                    if not reply.startswith(b"HTTP/1.1 20"):
                        raise RuntimeError(reply.decode())
                    degraded += b'"degraded":true' in reply
                    free.append(connection)
                    del busy[connection]
        return seconds, degraded

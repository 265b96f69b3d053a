"""Opening a port, and closing it without cutting off the replies that are under way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import formatdate

from rulestream_service.web.http.connection import Connection, Port
from rulestream_service.web.http.parsing import Admit

TICK_SECONDS = 1.0
CLOSING_SECONDS = 2


@asynccontextmanager
async def listening(admit: Admit, host: str, number: int, most_bytes: int) -> AsyncIterator[None]:
    loop, port = asyncio.get_running_loop(), Port(admit, most_bytes)
    server = await loop.create_server(lambda: Connection(port), host, number, backlog=1024)
    clock = loop.create_task(_keep_time(port))
    try:
        yield
    finally:
        clock.cancel()
        server.close()
        if replying := [connection.replying for connection in port.connections if connection.replying]:
            await asyncio.wait(replying, timeout=CLOSING_SECONDS)
        for connection in list(port.connections):
            connection.transport.close()
        await asyncio.sleep(0)  # the loop writes out and closes on its next turn


async def _keep_time(port: Port) -> None:
    """One timer for all connections costs far less than one for each request."""
    while True:
        port.date_line = f"Date: {formatdate(usegmt=True)}\r\n".encode()
        now = asyncio.get_running_loop().time()
        for connection in list(port.connections):
            connection.check_time(now)
        await asyncio.sleep(TICK_SECONDS)

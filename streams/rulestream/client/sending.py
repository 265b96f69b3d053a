"""One process's buffer of events, and the thread that carries them away."""

import asyncio
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from rulestream.client.background import Background
from rulestream.client.carriers import Carrier, Deliver, Message, TooLargeError
from rulestream.client.http import LOG_EVERY

ROUND = 500  # events sent together: fewer than the window in which a resent one counts once
ACK_SECONDS = 10.0
CLOSE_SECONDS = 5.0
LONGEST_PAUSE = 5.0

log = logging.getLogger("rulestream.client")


class Sender:
    def __init__(
        self, carrier: Carrier, destination: str, capacity: int, on_drop: Callable[[bytes], object] | None
    ) -> None:
        self._carrier = carrier
        self._destination = destination  # for the log
        self._capacity = capacity
        self._on_drop = on_drop
        self._queue: deque[Message] = deque()  # an event stays until it is acknowledged
        self._bytes = self.dropped = 0
        self._changed = threading.Condition()
        self._background: Background | None = None
        self._added = asyncio.Event()
        self._closed = False
        self._logged_at = -math.inf

    @property
    def pending(self) -> int:
        return len(self._queue)

    def add(self, key: bytes | None, value: bytes) -> None:
        with self._changed:
            if not self._closed and self._bytes + len(value) <= self._capacity:
                self._queue.append((key, value))
                self._bytes += len(value)
                if self._background is None:
                    self._background = Background(self._keep_sending(), self.close)
                elif len(self._queue) == 1:
                    self._background.loop.call_soon_threadsafe(self._added.set)
                return
        self._drop([(key, value)], "the client is closed" if self._closed else "the buffer is full")

    def flush(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        self.flush(timeout)
        with self._changed:
            running = None if self._closed else self._background
            self._closed = True
            left = list(self._queue)
            self._queue = deque()
        if running:
            running.stop()
        if left:
            self._logged_at = -math.inf
            self._drop(left, "they were not acknowledged when the client closed")

    async def _keep_sending(self) -> None:
        self._pause = 0.0
        self._round = ROUND
        while not self._closed:
            try:
                async with self._carrier() as deliver:
                    while True:
                        await self._send_round(deliver)
            except TooLargeError:
                continue  # on a new connection, as a Kafka producer's sequence numbers now have a gap
            except Exception as error:
                log.warning("%d events are waiting for %s: %r", self.pending, self._destination, error)
            self._pause = min(2 * self._pause + 0.1, LONGEST_PAUSE)
            await asyncio.sleep(self._pause)

    async def _send_round(self, deliver: Deliver) -> None:
        self._added.clear()
        with self._changed:
            messages = list(islice(self._queue, self._round))
        if not messages:
            await self._added.wait()
            return
        try:
            refused = await asyncio.wait_for(deliver(messages), ACK_SECONDS)
        except TooLargeError as limit:
            # Send ever fewer together, until the one that is too large stands alone.
            self._round = max(1, len(messages) // 2)
            if len(messages) == 1:
                self._drop(messages, f"they exceed {limit}")
                self._take_off_queue(1)
            raise
        for place, cause in refused.items():
            self._drop([messages[place]], f"the server refused them as {cause}")
        self._pause = 0.0
        self._round = min(2 * self._round, ROUND)
        self._take_off_queue(len(messages))

    def _take_off_queue(self, count: int) -> None:
        with self._changed, suppress(IndexError):  # `close` may have emptied the queue
            for _ in range(count):
                self._bytes -= len(self._queue.popleft()[1])
            self._changed.notify_all()

    def _drop(self, messages: list[Message], cause: str) -> None:
        with self._changed:
            self.dropped += len(messages)
        if time.monotonic() - self._logged_at > LOG_EVERY:
            self._logged_at = time.monotonic()
            log.error("events were dropped, %d in all: %s", self.dropped, cause)
        for _, value in messages if self._on_drop else ():
            try:
                self._on_drop(value)  # type: ignore[misc]
            except Exception:
                log.exception("on_drop failed")

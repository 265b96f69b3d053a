"""One process's buffer of events, and the thread that carries them to Kafka."""

import asyncio
import logging
import math
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from multiprocessing.util import Finalize
from typing import Any, TypeAlias

from aiokafka import AIOKafkaProducer, errors

from rulestream.runtime.kafka.outbox import Outbox, new_producer, partition_of_key
from rulestream.runtime.kafka.private_aiokafka import abandon
from rulestream.runtime.kafka.settings import KafkaSettings

Message: TypeAlias = tuple[bytes | None, bytes]  # a key and an event's JSON

ROUND = 500  # events sent together: fewer than the window in which a resent one counts once
ACK_SECONDS = 10.0
CLOSE_SECONDS = 5.0
LONGEST_PAUSE = 5.0
LOG_EVERY = 10.0

log = logging.getLogger("rulestream.client")


class _Loop(asyncio.SelectorEventLoop):
    """It shares no epoll set with a forked child, and needs no thread pool, which is gone at exit."""

    def __init__(self) -> None:
        super().__init__(selectors.PollSelector())

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        async def call() -> Any:
            return func(*args)

        return self.create_task(call())


class Sender:
    def __init__(
        self, kafka: KafkaSettings, capacity: int, on_drop: Callable[[bytes], object] | None
    ) -> None:
        self._kafka = kafka
        self._topic = kafka.topic("events")
        self._capacity = capacity
        self._on_drop = on_drop
        self._queue: deque[Message] = deque()  # an event stays until it is acknowledged
        self._bytes = self.dropped = 0
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._closed, self._logged_at = False, -math.inf

    @property
    def pending(self) -> int:
        return len(self._queue)

    def add(self, key: bytes | None, value: bytes) -> None:
        with self._changed:
            if not self._closed and self._bytes + len(value) <= self._capacity:
                self._queue.append((key, value))
                self._bytes += len(value)
                if self._thread is None:
                    self._start()
                elif len(self._queue) == 1:
                    self._loop.call_soon_threadsafe(self._added.set)
                return
        self._drop([(key, value)], "the client is closed" if self._closed else "the buffer is full")

    def flush(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        self.flush(timeout)
        with self._changed:
            running, self._closed = None if self._closed else self._thread, True
            left, self._queue = list(self._queue), deque()
        if running:
            self._loop.call_soon_threadsafe(self._task.cancel)
            if running is not threading.current_thread():
                running.join(1)
        if left:
            self._logged_at = -math.inf
            self._drop(left, "Kafka had not acknowledged them when the client closed")

    def _start(self) -> None:
        runner = asyncio.Runner(loop_factory=_Loop)
        self._loop, self._added = runner.get_loop(), asyncio.Event()
        self._task = self._loop.create_task(self._keep_sending())

        def run() -> None:
            with runner:
                runner.run(asyncio.wait([self._task]))

        self._thread = threading.Thread(target=run, name="rulestream-client", daemon=True)
        self._thread.start()
        Finalize(
            None, self.close, exitpriority=0
        )  # unlike atexit, it also runs in multiprocessing's children

    async def _keep_sending(self) -> None:
        self._pause = 0.0
        self._round = ROUND
        while not self._closed:
            try:
                await self._connect_and_send()
            except errors.MessageSizeTooLargeError:
                continue  # with a new producer, as this one's sequence numbers now have a gap
            except Exception as error:
                log.warning("%d events are waiting for the topic %s: %r", self.pending, self._topic, error)
            self._pause = min(2 * self._pause + 0.1, LONGEST_PAUSE)
            await asyncio.sleep(self._pause)

    async def _connect_and_send(self) -> None:
        # aiokafka logs every retry, and at its own pace it would flood the site's log in an outage.
        producer = new_producer(self._kafka, retry_backoff_ms=1000, compression_type=None)
        try:
            await asyncio.wait_for(producer.start(), ACK_SECONDS)
            while True:
                await self._send_round(producer)
        finally:
            await abandon(producer)

    async def _send_round(self, producer: AIOKafkaProducer) -> None:
        self._added.clear()
        with self._changed:
            messages = list(islice(self._queue, self._round))
        if not messages:
            await self._added.wait()
            return
        try:
            await asyncio.wait_for(self._deliver(producer, messages), ACK_SECONDS)
        except errors.MessageSizeTooLargeError:
            # Send ever fewer together, until the one that is too large stands alone.
            self._round = max(1, len(messages) // 2)
            if len(messages) == 1:
                self._drop(messages, "they exceed the topic's max.message.bytes")
                self._take_off_queue(1)
            raise
        self._pause = 0.0
        self._round = min(2 * self._round, ROUND)
        self._take_off_queue(len(messages))

    async def _deliver(self, producer: AIOKafkaProducer, messages: list[Message]) -> None:
        partitions = len(await producer.partitions_for(self._topic))
        outbox = Outbox(producer)
        for key, value in messages:
            outbox.add(partition_of_key(self._topic, partitions, key), [(key, value)])
        await outbox.deliver()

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

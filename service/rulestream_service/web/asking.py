"""Getting a request answered: here, by its visitor's owner, or in the end from our own model."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import aiohttp

from rulestream.events import Event
from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output

TIMEOUT_MS = 30.0
FORWARDED = "Rulestream-Forwarded"  # a request with this header is not passed on again


class Node(Protocol):
    """What the API stands on: a worker, or the runtime of `serve`."""

    engine: Engine
    metrics: Metrics

    @property
    def healthy(self) -> bool: ...
    @property
    def ready(self) -> bool: ...
    @property
    def can_answer(self) -> bool: ...
    def owner_url(self, partition: int) -> str | None: ...
    async def publish(self, records: Iterable[tuple[bytes | None, bytes]]) -> None: ...
    async def run(self) -> None: ...
    def stop(self) -> None: ...


class Asker:
    def __init__(self, node: Node, key: str | None) -> None:
        self._node = node
        self._waiting: list[tuple[Event, asyncio.Future[bytes]]] = []
        headers = {FORWARDED: "1", "Content-Type": "application/json"}
        self._peers = aiohttp.ClientSession(
            headers=headers | ({"Authorization": f"Bearer {key}"} if key else {}),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # each request sets its own
        )

    async def close(self) -> None:
        await self._peers.close()

    async def ask(self, request: Event, raw: bytes, forwarded: bool) -> bytes:
        node = self._node
        partition = node.engine.route.partition_of(request)
        if partition is None or partition in node.engine.visits:
            outcome = "own"
        else:
            owner = None if forwarded else node.owner_url(partition)
            timeout_ms = TIMEOUT_MS if request.timeout_ms is None else request.timeout_ms
            if owner and timeout_ms and (answer := await self._forward(owner, raw, timeout_ms)):
                node.metrics.tally["http_requests", "forwarded"] += 1
                return answer
            outcome = "degraded"
        node.metrics.tally["http_requests", outcome] += 1
        return await self._enqueue(request)

    async def _forward(self, owner: str, raw: bytes, timeout_ms: float) -> bytes | None:
        url = f"{owner.rstrip('/')}/v1/recommend"
        with suppress(aiohttp.ClientError, OSError):
            async with (
                asyncio.timeout(timeout_ms / 1000),
                self._peers.post(url, data=raw, allow_redirects=False) as response,
            ):
                if response.status == 200:
                    return await response.read()
        return None

    def _enqueue(self, request: Event) -> asyncio.Future[bytes]:
        """Requests that arrive in one turn of the loop are ranked together."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        self._waiting.append((request, answer := loop.create_future()))
        return answer

    def _answer_all(self) -> None:
        waiting, self._waiting = [one for one in self._waiting if not one[1].cancelled()], []
        try:
            answers = self._node.engine.answer(
                [request for request, _ in waiting], time.time(), out := Output()
            )
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
        else:
            self._node.metrics.observe(out)
            for (_, future), answer in zip(waiting, answers, strict=True):
                future.set_result(answer)

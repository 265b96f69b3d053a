"""Passing requests on to the workers that own their visitors."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from rulestream_service.web.bodies import join_list, split_list
from rulestream_service.web.settings import ApiSettings

PEER_PATH = "/internal/recommend"  # takes a list of requests, and passes none of them on again
LEAST_PATIENCE = 1.0  # a call outlasts its requests, as ending it would cost the connection
MOST_AT_ONCE = 128


class Question(NamedTuple):
    raw: bytes
    seconds: float
    answer: asyncio.Future[bytes | None]

    def settle(self, answer: bytes | None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


class Peers:
    """One call to each peer is under way at a time, and what is asked meanwhile leaves in the next.

    So a busy worker makes fewer calls for each request, and a hung one holds up a single connection.
    """

    def __init__(self, settings: ApiSettings, session: aiohttp.ClientSession) -> None:
        self._most_bytes = settings.max_body_kb * 1024
        self._queues: dict[str, deque[Question]] = {}
        self._calling: set[asyncio.Task[None]] = set()
        self._session = session

    def close(self) -> None:
        for task in self._calling:
            task.cancel()

    async def ask(self, url: str, raw: bytes, seconds: float) -> bytes | None:
        """Return the peer's answer, or None if it fails or is late."""
        loop = asyncio.get_running_loop()
        if url not in self._queues:
            self._queues[url] = deque()
            self._calling.add(task := loop.create_task(self._call_while_asked(url)))
            task.add_done_callback(self._calling.discard)
        self._queues[url].append(question := Question(raw, seconds, loop.create_future()))
        timer = loop.call_later(seconds, question.settle, None)
        try:
            return await question.answer
        finally:
            timer.cancel()

    async def _call_while_asked(self, url: str) -> None:
        try:
            while questions := self._take(self._queues[url]):
                await self._call(url, questions)
                for question in questions:
                    question.settle(None)
        finally:
            del self._queues[url]

    def _take(self, queue: deque[Question]) -> list[Question]:
        taken: list[Question] = []
        size = 1
        while queue and len(taken) < MOST_AT_ONCE:
            if taken and size + len(queue[0].raw) >= self._most_bytes:
                break
            if not (question := queue.popleft()).answer.done():
                taken.append(question)
                size += len(question.raw) + 1
        return taken

    async def _call(self, url: str, questions: list[Question]) -> None:
        body = join_list([question.raw for question in questions])
        with suppress(aiohttp.ClientError, OSError, ValueError):
            async with (
                asyncio.timeout(max(LEAST_PATIENCE, *(question.seconds for question in questions))),
                self._session.post(url.rstrip("/") + PEER_PATH, data=body, allow_redirects=False) as response,
            ):
                answers = split_list(await response.read())  # an error is no list
            for question, answer in zip(questions, answers, strict=True):
                question.settle(bytes(answer))

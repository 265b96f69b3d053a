"""Getting a request answered: here, by its visitor's owner, or in the end from our own model."""

import asyncio
import time

from rulestream.events import Event
from rulestream.stages.stage import Output
from rulestream_service.web.node import Node
from rulestream_service.web.peers import Peers

TIMEOUT_MS = 30.0


def patience(request: Event) -> float:
    """Return the seconds for which to wait for the visitor's owner."""
    return (TIMEOUT_MS if request.timeout_ms is None else request.timeout_ms) / 1000


class Asker:
    def __init__(self, node: Node, peers: Peers) -> None:
        self._node, self._peers = node, peers
        self._waiting: list[tuple[Event, asyncio.Future[bytes]]] = []

    async def ask(self, request: Event, raw: bytes) -> bytes:
        node, answer, outcome = self._node, None, "own"
        if node.engine.is_foreign(request):
            partition = node.engine.route.partition_of(request) or 0
            if patience(request) and (owner := node.owner_url(partition)):
                answer = await self._peers.ask(owner, raw, patience(request))
            outcome = "forwarded" if answer else "degraded"
        answer = answer or await self.answer_here(request)
        self.note_served(request, answer, outcome)
        return answer

    def note_served(self, request: Event, answer: bytes, outcome: str) -> None:
        node = self._node
        node.metrics.tally["http_requests", outcome] += 1
        if request.placement or node.logs_lists:
            node.served(request, answer, time.time())

    def answer_page_here(self, requests: list[Event]) -> list[bytes]:
        answers = self._node.engine.answer_page(requests, time.time(), out := Output())
        self._node.metrics.observe(out)
        return answers

    def answer_here(self, request: Event) -> asyncio.Future[bytes]:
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

"""The data routes."""

import asyncio
import logging
import time

from aiohttp import web

from rulestream.events import BadEventError, Event, EventDecoder, record_key
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.metrics import BUCKETS
from rulestream.runtime.store import StoreError
from rulestream_service.web.access import Access
from rulestream_service.web.asking import Asker, Node
from rulestream_service.web.bodies import entries, join_list, read_body
from rulestream_service.web.peers import MOST_AT_ONCE, PEER_PATH, Peers
from rulestream_service.web.replies import Accepted, ApiError, Refused, Stats, reply
from rulestream_service.web.settings import ApiSettings

MAX_EVENTS = 50_000  # in one list

log = logging.getLogger("rulestream.http")


class Api:
    def __init__(self, node: Node, settings: ApiSettings) -> None:
        self._node, self._access = node, Access(settings)
        self._decode = EventDecoder(node.engine.settings).decode
        self.peers = Peers(settings)
        self._asker = Asker(node, self.peers)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/events", self.events),
            web.post("/v1/recommend", self.recommend),
            web.get("/v1/related", self.related),
            web.get("/v1/stats", self.stats),
            web.post(PEER_PATH, self.recommend_for_peer),
        ]

    def _admit(self, request: web.Request, writes: bool = False) -> None:
        self._access.check(request, writes)
        if not self._node.can_answer:
            raise ApiError(503, "unavailable", "the model is still loading")

    async def events(self, request: web.Request) -> web.Response:
        """A bad event holds up no other. The status tells all (202), some (207) and none (400) apart."""
        self._admit(request, writes=True)
        records, refused = [], []
        for index, raw in enumerate(entries(await read_body(request), MAX_EVENTS)):
            try:
                records.append((record_key(self._decode(raw)), raw))
            except BadEventError as error:
                self._node.metrics.tally["rejected", error.cause] += 1
                refused.append(Refused(index, error.cause, str(error)))
        if refused:
            first = refused[0]
            log.warning("a post had bad events: %d, the first %s", len(refused), first.cause)
            if not records:
                raise ApiError(400, first.cause, first.message, refused)
        try:
            await self._node.publish(records)
        except (ClusterError, StoreError) as error:
            raise ApiError(503, "unavailable", str(error)) from None
        return reply(Accepted(len(records), refused), 207 if refused else 202)

    def _request(self, raw: bytes) -> Event:
        if (event := self._decode(raw, "request")).type != "request":
            raise BadEventError("bad_value", f"this route takes a request; post a {event.type} to /v1/events")
        return event

    async def recommend(self, request: web.Request) -> web.Response:
        self._admit(request)
        raw = await read_body(request) or b"{}"
        return reply(await self._asker.ask(self._request(raw), raw))

    async def recommend_for_peer(self, request: web.Request) -> web.Response:
        self._admit(request)
        events = [self._request(raw) for raw in entries(await read_body(request), MOST_AT_ONCE)]
        return reply(join_list(await asyncio.gather(*map(self._asker.answer_here, events))))

    async def related(self, request: web.Request) -> web.Response:
        self._admit(request)
        if not (item := request.query.get("item")):
            raise BadEventError("missing_field", "name the article: /v1/related?item=ID")
        return reply(self._node.engine.related(item.encode(errors="replace").decode(), time.time()))

    async def stats(self, request: web.Request) -> web.Response:
        self._admit(request)
        metrics = self._node.metrics

        def total(wanted: str) -> int:
            return int(sum(count for (kind, _), count in metrics.tally.items() if kind == wanted))

        within = [int(sample.value) for sample in metrics.latency.family().samples]
        stats = Stats(
            time.time(),
            total("events"),
            total("answers"),
            total("rejected"),
            len(self._node.engine.model.items),
            metrics.hit_rates(),
            list(zip(BUCKETS, within, strict=False)),
        )
        return reply(stats)

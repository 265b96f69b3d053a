"""The data routes."""

import time

import msgspec
from aiohttp import web

from rulestream.events import BadEventError, EventDecoder, record_key
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.metrics import BUCKETS
from rulestream.runtime.store import StoreError
from rulestream_service.web.access import Access
from rulestream_service.web.asking import FORWARDED, Asker, Node
from rulestream_service.web.replies import Accepted, ApiError, Refused, Stats, reply
from rulestream_service.web.settings import ApiSettings

MAX_REFUSALS = 20  # named in one reply

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _entries(body: bytes) -> list[bytes]:
    if not body.lstrip().startswith(b"["):
        return [body]
    try:
        return [bytes(entry) for entry in _split(body)]
    except (ValueError, RecursionError) as error:
        raise BadEventError("not_json", str(error)[:300]) from None


class Api:
    def __init__(self, node: Node, settings: ApiSettings) -> None:
        self._node, self._access = node, Access(settings)
        self._decode = EventDecoder(node.engine.settings).decode
        self.asker = Asker(node, settings.any_key)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/events", self.events),
            web.post("/v1/recommend", self.recommend),
            web.get("/v1/related", self.related),
            web.get("/v1/stats", self.stats),
        ]

    def _admit(self, request: web.Request, writes: bool = False) -> None:
        self._access.check(request, writes)
        if not self._node.can_answer:
            raise ApiError(503, "unavailable", "the model is still loading")

    async def events(self, request: web.Request) -> web.Response:
        """A list is taken whole or not at all, so that it can be mended and sent again."""
        self._admit(request, writes=True)
        records, refused = [], []
        for index, raw in enumerate(_entries(await request.read())):
            try:
                records.append((record_key(self._decode(raw)), raw))
            except BadEventError as error:
                self._node.metrics.tally["rejected", error.cause] += 1
                refused.append(Refused(index, error.cause, str(error)))
                if len(refused) == MAX_REFUSALS:
                    break
        if refused:
            first = refused[0]
            raise ApiError(
                400, first.cause, f"nothing was accepted; event {first.index}: {first.message}", refused
            )
        try:
            await self._node.publish(records)
        except (ClusterError, StoreError) as error:
            raise ApiError(503, "unavailable", str(error)) from None
        return reply(Accepted(len(records)), 202)

    async def recommend(self, request: web.Request) -> web.Response:
        self._admit(request)
        event = self._decode(raw := await request.read() or b"{}", "request")
        if event.type != "request":
            raise BadEventError("bad_value", f"this route takes a request; post a {event.type} to /v1/events")
        return reply(await self.asker.ask(event, raw, FORWARDED in request.headers))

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
            len(self._node.engine.model.articles),
            metrics.hit_rates(),
            list(zip(BUCKETS, within, strict=False)),
        )
        return reply(stats)

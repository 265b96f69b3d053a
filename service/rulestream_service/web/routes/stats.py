"""One process's figures."""

import time

import msgspec

from rulestream.runtime.metrics import BUCKETS
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import Reply, Request, reply
from rulestream_service.web.route import Doc, Route


class Stats(msgspec.Struct):
    """This process's totals. `latency` holds pairs: seconds, and the answers that took no longer."""

    time: float
    events: int
    answers: int
    rejected: int
    articles: int
    hit_rates: dict[str, float]
    latency: list[tuple[float, int]]


def stats_of(api: Api) -> Stats:
    metrics = api.node.metrics

    def total(wanted: str) -> int:
        return int(sum(count for (kind, _), count in metrics.tally.items() if kind == wanted))

    within = [int(sample.value) for sample in metrics.latency.family().samples]
    return Stats(
        time.time(),
        total("events"),
        total("answers"),
        total("rejected"),
        len(api.node.engine.model.items),
        metrics.hit_rates(),
        list(zip(BUCKETS, within, strict=False)),
    )


async def stats(api: Api, request: Request) -> Reply:
    return reply(stats_of(api))


STATS = Doc("stats", "Give this process's totals.", replies={200: (Stats, "The figures.")})
ROUTES = [Route("GET", "/v1/stats", stats, STATS)]

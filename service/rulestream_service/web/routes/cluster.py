"""The state of every worker, as the console shows it."""

import os

import msgspec

from rulestream.runtime.metrics import Refusal
from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.cluster import Question
from rulestream_service.web.http.messages import Reply, Request, reply
from rulestream_service.web.route import Doc, Route
from rulestream_service.web.routes.stats import Stats, stats_of

RUN = os.urandom(8).hex()


class WorkerState(msgspec.Struct):
    """`run` changes at each start, when `stats` start from zero. `lag` is the records yet to be read."""

    url: str | None
    run: str
    ready: bool
    healthy: bool
    kafka_down: bool
    partitions: int
    lag: int
    stats: Stats
    refused: dict[str, int]
    refusals: list[Refusal]


class ClusterState(msgspec.Struct):
    """`silent` workers did not reply. It is `complete` if those that did hold every partition."""

    workers: list[WorkerState]
    silent: list[str]
    complete: bool
    key: Key
    picture_hosts: tuple[str, ...]


def _own_state(api: Api, with_messages: bool) -> WorkerState:
    node = api.node
    metrics = api.node.metrics
    refused = {
        cause: int(count) for (kind, cause), count in metrics.tally.items() if kind == "rejected" and count
    }
    return WorkerState(
        url=node.url,
        run=RUN,
        ready=node.ready,
        healthy=node.healthy,
        kafka_down=node.kafka_down,
        partitions=len(node.engine.visits),
        lag=sum(metrics.lag.values()),
        stats=stats_of(api),
        refused=refused,
        refusals=[
            Refusal(one.time, one.cause, one.message if with_messages else "") for one in metrics.refusals
        ],
    )


async def _state(api: Api, _: None) -> WorkerState:
    return _own_state(api, with_messages=False)


async def _full_state(api: Api, _: None) -> WorkerState:
    return _own_state(api, with_messages=True)


# Two questions, so that the read-only key cannot get the messages by asking as a worker would.
STATE = Question("state", _state, None, WorkerState, seconds=1.0)
FULL_STATE = Question("full-state", _full_state, None, WorkerState, Key.FULL, 1.0)


async def cluster(api: Api, request: Request) -> Reply:
    key = api.access.key_of(request)
    answers, silent, complete = await (FULL_STATE if key is Key.FULL else STATE).ask_all(api, None)
    workers = sorted(answers.values(), key=lambda worker: worker.url or "")
    return reply(ClusterState(workers, silent, complete, key, api.settings.picture_hosts))


CLUSTER = Doc("cluster", "Give the state of every worker.", replies={200: (ClusterState, "The state.")})
ROUTES = [Route("GET", "/v1/cluster", cluster, CLUSTER), STATE.route, FULL_STATE.route]

"""The articles that are recommended most. They are counted when asked for, so that lists pay nothing."""

import math
import time
from collections import Counter

import msgspec

from rulestream.answers import Answer
from rulestream.formats import key_of
from rulestream.model.lookups import Item
from rulestream.stages.visit.held import latest_requests
from rulestream_service.web.api import Api
from rulestream_service.web.cluster import Question
from rulestream_service.web.giving_way import giving_way
from rulestream_service.web.http.messages import Reply, Request, reply
from rulestream_service.web.route import Doc, Route
from rulestream_service.web.routes.items import items_with

VISITORS = 500
TOP = 40

_decode = msgspec.json.Decoder(Answer).decode


class Recommended(Item):
    lists: int


class MostRecommended(msgspec.Struct):
    """Of the `lists` that the latest visitors would get now, how many hold each article."""

    lists: int
    items: list[Recommended]


async def _count_own(api: Api, _: None) -> tuple[int, dict[str, int]]:
    engine = api.node.engine
    counts: Counter[str] = Counter()
    lists = 0
    for visit in list(engine.visits.values()):
        async for request in giving_way(latest_requests(visit, math.ceil(VISITORS / engine.partitions))):
            [answer] = engine.answer([request], time.time())
            counts.update(entry.item for entry in _decode(answer).items)
            lists += 1
    return lists, counts


COUNT = Question("most-recommended", _count_own, None, tuple[int, dict[str, int]], seconds=5.0)


async def most_recommended(api: Api, request: Request) -> Reply:
    counts: Counter[str] = Counter()
    lists = 0
    for own_lists, own_counts in (await COUNT.ask_all(api, None)).answers.values():
        lists += own_lists
        counts.update(own_counts)
    items = items_with(api, [key_of(item) for item, _ in counts.most_common(TOP)])
    found = [Recommended(**msgspec.structs.asdict(item), lists=counts[item.item]) for item in items]
    return reply(MostRecommended(lists, found))


MOST_RECOMMENDED = Doc(
    "mostRecommended",
    f"Count the articles in the lists of the latest {VISITORS} visitors.",
    replies={200: (MostRecommended, f"The {TOP} commonest.")},
)
ROUTES = [Route("GET", "/v1/most-recommended", most_recommended, MOST_RECOMMENDED), COUNT.route]

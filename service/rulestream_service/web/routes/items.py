"""Finding articles, and reading one."""

import time
from collections.abc import Sequence
from typing import Annotated

import msgspec

from rulestream.events import MAX_ID_LENGTH, BadEventError
from rulestream.formats import key_of
from rulestream.model.lookups import Item, ItemInFull, in_full, items_by_key
from rulestream.settings import MAX_TOP
from rulestream_service.web.api import Api
from rulestream_service.web.giving_way import giving_way
from rulestream_service.web.http.messages import ApiError, Reply, Request, reply
from rulestream_service.web.query import whole_number
from rulestream_service.web.route import Doc, Route

TOP = 20

Ids = Annotated[list[str | int], msgspec.Meta(max_length=MAX_TOP)]


class FoundItems(msgspec.Struct):
    items: list[Item]


def items_with(api: Api, keys: Sequence[int]) -> list[Item]:
    engine = api.node.engine
    return items_by_key(engine.model, keys, time.time(), engine.settings.catalogue_only)


async def search(api: Api, text: str, top: int) -> list[Item]:
    """An article whose id is the text comes first."""
    async for step in giving_way(api.node.engine.model.search.steps(text, top)):
        best = step
    keys = dict.fromkeys([key_of(text), key_of(text.strip()), *best.tolist()])
    return items_with(api, list(keys))[:top]


async def items(api: Api, request: Request) -> Reply:
    query = request.query
    if "item" in query:
        for item in items_with(api, [key_of(query["item"])]):
            return reply(in_full(api.node.engine.model, item))
        raise ApiError(
            404, "not_found", "no such article: it has no item event, and too few visitors have met it"
        )
    if "q" not in query:
        raise BadEventError(
            "missing_field", "search with /v1/items?q=TEXT, or name one with /v1/items?item=ID"
        )
    if len(query["q"]) > MAX_ID_LENGTH:
        raise BadEventError("too_large", f"`q` is longer than {MAX_ID_LENGTH} characters")
    return reply(FoundItems(await search(api, query["q"], whole_number(query, "top", 1, MAX_TOP) or TOP)))


async def look_up(api: Api, request: Request) -> Reply:
    try:
        ids = msgspec.json.decode(request.body, type=Ids)
    except ValueError as error:
        raise BadEventError("bad_type", f"send a list of up to {MAX_TOP} ids: {error!s:.200}") from None
    return reply(FoundItems(items_with(api, [key_of(str(one)) for one in ids])))


ITEMS = Doc(
    "items",
    "Search the articles, or read one.",
    replies={200: ((FoundItems, ItemInFull), "With `q`, the matches. With `item`, the article.")},
    query={
        "q": "Words that the id or the title must hold. The most popular matches come first.",
        "top": f"How many matches. Default: {TOP}.",
        "item": "An article's id, in place of `q`.",
    },
    problems={404: "There is no such article."},
)
LOOK_UP = Doc(
    "lookUpItems",
    "Give the attributes of several articles.",
    replies={200: (FoundItems, "Those that are known, in the order asked.")},
    body=Ids,
    example=["sku-9", "sku-12"],
)
ROUTES = [Route("GET", "/v1/items", items, ITEMS), Route("POST", "/v1/items/lookup", look_up, LOOK_UP)]

"""The rules that are in use, and those that are blocked."""

import time
from datetime import UTC, datetime

import msgspec

from rulestream.events import BadEventError
from rulestream.model.families import MinedRule
from rulestream.model.lookups import Rule, items_by_key, rules_from
from rulestream.model.model import Model
from rulestream_service.web.api import Api
from rulestream_service.web.giving_way import giving_way
from rulestream_service.web.http.messages import Reply, Request, reply
from rulestream_service.web.route import Doc, Route
from rulestream_service.web.routes.items import search

BUSIEST = 100  # articles, whose best rules are compared
MOST_PAIRS = 30
MOST_CLASS_RULES = 100


class Family(msgspec.Struct):
    leaders: list[str]
    support: int
    rules: list[Rule]


class Blocked(msgspec.Struct, rename={"body": "if", "head": "then"}):
    body: list[str]
    head: str
    time: datetime


class Rules(msgspec.Struct, omit_defaults=True):
    """A class rule leads from conditions on attributes to `like` or `dislike`."""

    pairs: list[Rule] | None = None
    families: list[Family] | None = None
    classes: list[Rule] | None = None
    blocked: list[Blocked] | None = None


async def _pairs(api: Api) -> list[Rule]:
    best = []
    async for item in giving_way(await search(api, "", BUSIEST)):
        best += [rule for rule in rules_from(api.node.engine.model, item.item) if not rule.blocked][:1]
    return sorted(best, key=lambda rule: -rule.confidence * rule.support / (rule.support + 5))[:MOST_PAIRS]


async def _families(api: Api) -> list[Family]:
    """Rules with several heads are left out, and so are those with an item that may not be shown."""
    model = api.node.engine.model
    found = []
    async for leader, *others in giving_way(model.families.families):
        rules = [rule for one in (leader, *others) if len(one.head) == 1 and (rule := _named(model, one))]
        if rules and (leaders := _names(model, leader.body + leader.head)):
            found.append(Family(leaders, leader.support, rules))
    return found


def _names(model: Model, keys: list[int]) -> list[str]:
    """Return the name of every item, or of none."""
    items = items_by_key(model, keys, time.time(), catalogue_only=False)
    return [item.item for item in items] if len(items) == len(keys) else []


def _named(model: Model, rule: MinedRule) -> Rule | None:
    if not (names := _names(model, rule.body + rule.head)):
        return None
    *body, head = names
    return Rule(body, head, rule.support, round(rule.confidence, 4), model.blocks.has(body, head))


async def _classes(api: Api) -> list[Rule]:
    rules = api.node.engine.model.classifier.fitted.rules[:MOST_CLASS_RULES]
    return [Rule(list(rule.body), rule.label, rule.support, round(rule.confidence, 4)) for rule in rules]


async def _blocked(api: Api) -> list[Blocked]:
    latest_first = sorted(api.node.engine.model.blocks, key=lambda block: -block.time)
    return [Blocked(body, head, datetime.fromtimestamp(at, UTC)) for body, head, at in latest_first]


KINDS = {"pairs": _pairs, "families": _families, "classes": _classes, "blocked": _blocked}


async def rules(api: Api, request: Request) -> Reply:
    kind = request.query.get("kind")
    if kind is not None and kind not in KINDS:
        raise BadEventError("bad_value", f"`kind` takes {', '.join(KINDS)}, not {kind!r:.60}")
    return reply({name: await find(api) for name, find in KINDS.items() if kind in (None, name)})


RULES = Doc(
    "rules",
    "List the strongest rules in use, and all that are blocked.",
    replies={200: (Rules, "By kind.")},
    query={"kind": f"Only one of {', '.join(KINDS)}."},
)
ROUTES = [Route("GET", "/v1/rules", rules, RULES)]

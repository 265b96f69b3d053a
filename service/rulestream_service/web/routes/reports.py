"""The placements, and the report of what they earn."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from rulestream.experiments.report import PlacementReport, report
from rulestream.model.experiments import decode_totals
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import Reply, Request, reply
from rulestream_service.web.query import whole_number
from rulestream_service.web.route import Doc, Route

MOST_DAYS = 100_000


class Definition(msgspec.Struct):
    """A placement as its latest event gave it."""

    variants: dict[str, dict[str, Any]]
    goal: str | None
    time: datetime


async def placements(api: Api, request: Request) -> Reply:
    found = {}
    for name, placement in sorted(api.node.engine.model.experiments.placements.running.items()):
        comparison = placement.comparisons[-1]
        # The baseline comes first, so that it stays the baseline when this is edited and sent back.
        in_order = sorted(comparison.variants, key=lambda variant: variant.name != comparison.baseline)
        variants = {variant.name: {"share": variant.share, **variant.fields} for variant in in_order}
        found[name] = Definition(variants, comparison.goal, datetime.fromtimestamp(placement.time, UTC))
    return reply(found)


async def get_report(api: Api, request: Request) -> Reply:
    """Every partition publishes its totals to the model, so no other worker need be asked."""
    days = whole_number(request.query, "days", 1, MOST_DAYS)
    await api.node.publish([])  # so that `serve` first counts the lists that it has just served
    experiments = api.node.engine.model.experiments
    with_removed = request.query.get("removed") == "true"
    chosen = [
        one
        for one in experiments.placements.all.values()
        if one.running or (with_removed and one.comparisons)
    ]
    rows = map(decode_totals, list(experiments.totals.values()))
    return reply(await asyncio.to_thread(report, chosen, rows, time.time(), days))


PLACEMENTS = Doc(
    "placements", "List the defined placements.", replies={200: (dict[str, Definition], "By name.")}
)
REPORT = Doc(
    "report",
    "Report what each placement's variants earned, for the whole cluster.",
    replies={200: (dict[str, PlacementReport], "By placement.")},
    query={
        "days": "Cover this many days in UTC, of which today is one. Default: all.",
        "removed": "`true` also reports on placements that have been removed.",
    },
)
ROUTES = [
    Route("GET", "/v1/placements", placements, PLACEMENTS),
    Route("GET", "/v1/report", get_report, REPORT),
]

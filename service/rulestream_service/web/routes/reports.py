"""The placements, and the report of what they earn."""

import asyncio
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import msgspec

from rulestream.experiments.report import PlacementReport, report
from rulestream.formats import key_of
from rulestream.model.experiments import decode_totals
from rulestream.model.model import Model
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
    reports = await asyncio.to_thread(report, chosen, rows, time.time(), days)
    _drop_private_items(reports.values(), api.node.engine.model)
    return reply(reports)


def _drop_private_items(reports: Iterable[PlacementReport], model: Model) -> None:
    """A visitor's own lists and clicks may hold an item that others must not learn of."""
    comparisons = [one for latest in reports for one in (latest, *latest.earlier)]
    variants = [variant for one in comparisons for variant in one.variants.values()]
    results = [one for variant in variants for one in (variant, *variant.days)]
    tallies = [tally for one in results for tally in (one.most_recommended, one.most_clicked)]
    names = list({entry.item for tally in tallies for entry in tally})
    slots = model.search.public_slots([key_of(name) for name in names])
    private = set(compress(names, slots < 0))
    for tally in tallies:
        tally[:] = [entry for entry in tally if entry.item not in private]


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

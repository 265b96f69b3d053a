"""The report: every partition's totals added up, by placement, variant and day."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

import msgspec

from rulestream.experiments.placements import Comparison, Placement
from rulestream.experiments.totals import (
    DAY,
    KEPT_DAYS,
    LONG_AGO,
    DayTotals,
    Figures,
    Outcomes,
    TopItems,
    Totals,
)
from rulestream.experiments.verdict import Evidence, judge

TOP_ITEMS = 10


class ItemCount(msgspec.Struct):
    item: str
    count: int


class Results(msgspec.Struct):
    """Orders and revenue are net of refunds, and are all those of the visitors since their first list."""

    visitors: int
    lists: int
    impressions: int
    clicks: int
    click_through: float
    orders: int
    revenue: float
    revenue_per_visitor: float
    orders_after_click: int
    revenue_after_click: float
    refunds: int
    refunded: float
    most_recommended: list[ItemCount]
    most_clicked: list[ItemCount]


class DayResults(Results):
    day: date  # in UTC


class VariantResults(Results):
    share: float
    evidence: Evidence | None
    days: list[DayResults]


class ComparisonReport(msgspec.Struct):
    """The evidence and the winner rest on all visitors from `evidence_since`, whichever days are shown."""

    variants: dict[str, VariantResults]
    winner: str | None
    verdict: str
    warnings: list[str]
    goal: str
    baseline: str
    revenue_cap: float | None
    since: datetime
    evidence_since: datetime
    until: datetime | None


class PlacementReport(ComparisonReport):
    """A placement's latest comparison, and those before it, newest first."""

    earlier: list[ComparisonReport]


def report(
    placements: Iterable[Placement], rows: Iterable[Totals], now: float, days: int | None
) -> dict[str, PlacementReport]:
    """Report on the last `days` days, of which today is one."""
    by_comparison = defaultdict(list)
    for row in rows:
        by_comparison[row.comparison].append(row)
    first_day = LONG_AGO if days is None or days > KEPT_DAYS else int(now // DAY) - days + 1
    reports = {}
    for placement in sorted(placements, key=lambda placement: placement.name):
        latest, *earlier = (
            _comparison(comparison, by_comparison[comparison.id], first_day)
            for comparison in reversed(placement.comparisons)
        )
        reports[placement.name] = PlacementReport(**msgspec.structs.asdict(latest), earlier=earlier)
    return reports


def _comparison(comparison: Comparison, rows: list[Totals], first_day: int) -> ComparisonReport:
    numbers = range(len(comparison.variants))
    outcomes = [Outcomes(comparison.id, comparison.period, number) for number in numbers]
    days: list[dict[int, DayTotals]] = [{} for _ in numbers]
    for row in rows:
        if isinstance(row, Outcomes):
            if row.period == comparison.period:
                outcomes[row.variant].merge(row)
        elif row.day >= first_day:
            blank = DayTotals(comparison.id, row.variant, row.day)
            days[row.variant].setdefault(row.day, blank).merge(row)

    verdict = judge(comparison, outcomes)
    variants = {
        variant.name: _variant(share, verdict.evidence.get(variant.name), by_day)
        for variant, share, by_day in zip(comparison.variants, comparison.shares(), days, strict=True)
    }
    return ComparisonReport(
        variants,
        verdict.winner,
        verdict.words,
        verdict.warnings,
        verdict.goal,
        comparison.baseline,
        verdict.revenue_cap,
        _moment(comparison.since),
        _moment(comparison.period_since),
        None if comparison.until is None else _moment(comparison.until),
    )


def _variant(share: float, evidence: Evidence | None, by_day: dict[int, DayTotals]) -> VariantResults:
    whole = DayTotals(0, 0, 0)
    days = []
    for day, totals in sorted(by_day.items()):
        whole.merge(totals)
        if day != LONG_AGO and totals.figures != Figures():
            results = _results(totals, totals.figures.visitors)
            days.append(DayResults(**results, day=_moment(day * DAY).date()))
    results = _results(whole, whole.figures.last_seen)
    return VariantResults(**results, share=share, evidence=evidence, days=days)


def _results(totals: DayTotals, visitors: int) -> dict[str, Any]:
    figures = totals.figures
    results = Results(
        visitors=visitors,
        lists=figures.lists,
        impressions=figures.impressions,
        clicks=figures.clicks,
        click_through=_ratio(figures.clicks, figures.lists),
        orders=figures.orders,
        revenue=money(figures.revenue),
        revenue_per_visitor=_ratio(money(figures.revenue), visitors),
        orders_after_click=figures.orders_after_click,
        revenue_after_click=money(figures.revenue_after_click),
        refunds=figures.refunds,
        refunded=money(figures.refunded),
        most_recommended=_most(totals.recommended),
        most_clicked=_most(totals.clicked),
    )
    return msgspec.structs.asdict(results)


def money(amount: float) -> float:
    """Round off the dust that sums of floats gather, and the sign of a zero."""
    return round(amount, 4) + 0.0


def _ratio(part: float, whole: int) -> float:
    return round(part / whole, 6) if whole > 0 else 0.0


def _most(items: TopItems) -> list[ItemCount]:
    top = heapq.nsmallest(TOP_ITEMS, items.counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [ItemCount(item, count) for item, count in top]


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)

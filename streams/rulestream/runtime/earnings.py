"""The report's totals for Prometheus. A worker gives those of its own partitions, so that they sum."""

from collections.abc import Iterator

import msgspec
from prometheus_client.core import GaugeMetricFamily, Metric

from rulestream.experiments.report import money
from rulestream.experiments.totals import Figures
from rulestream.formats import partition_of
from rulestream.stages.engine import Engine

LABELS = ("placement", "variant")

# They are gauges, as a refund or a login can lower them, and a new comparison starts them afresh.
TOTALS = {
    "visitors": ("last_seen", "Visitors who were given a list."),
    "lists": ("lists", "Lists served."),
    "impressions": ("impressions", "Lists that were reported as seen."),
    "clicks": ("clicks", "Clicks from a list."),
    "orders": ("orders", "The visitors' orders since their first list, less those wholly refunded."),
    "revenue": ("revenue", "The visitors' revenue since their first list, less refunds."),
    "revenue_after_click": ("revenue_after_click", "The revenue that followed a click from a list."),
    "refunded": ("refunded", "The revenue that was taken back."),
}


class _Day(msgspec.Struct, array_like=True, tag=1):
    """The start of a DayTotals, so that a scrape skips its tallies of items."""

    comparison: int
    variant: int
    day: int
    figures: Figures


class _Outcomes(msgspec.Struct, array_like=True, tag=2):
    pass


_decode = msgspec.msgpack.Decoder(_Day | _Outcomes).decode


def earnings(engine: Engine | None) -> Iterator[Metric]:
    figures = _by_variant(engine) if engine else {}
    for name, (field, help) in TOTALS.items():
        family = GaugeMetricFamily(f"rulestream_placement_{name}", help, labels=LABELS)
        for labels, totals in figures.items():
            family.add_metric(labels, money(getattr(totals, field)))
        yield family


def _by_variant(engine: Engine) -> dict[tuple[str, str], Figures]:
    """Only the running comparisons of defined placements get labels."""
    experiments = engine.model.experiments
    labels = {
        (placement.comparisons[-1].id, number): (name, variant.name)
        for name, placement in experiments.placements.running.items()
        for number, variant in enumerate(placement.comparisons[-1].variants)
    }
    figures = {label: Figures() for label in labels.values()}
    for key, packed in experiments.totals.items():
        if partition_of(key, engine.partitions) in engine.visits:
            row = _decode(packed)
            if isinstance(row, _Day) and (label := labels.get((row.comparison, row.variant))):
                figures[label].add(row.figures)
    return figures

"""The report, for a terminal."""

from collections.abc import Callable

from rich.console import Console
from rich.table import Table

from rulestream.experiments.report import ItemCount, PlacementReport, VariantResults

SHOWN_ITEMS = 3


def _printable(text: str) -> str:
    """Names come from users, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _items(counts: list[ItemCount]) -> str:
    return "\n".join(f"{_printable(one.item)} ({one.count:,})" for one in counts[:SHOWN_ITEMS])


def _lift(variant: VariantResults) -> str:
    evidence = variant.evidence
    return "" if evidence is None or evidence.lift is None else f"{evidence.lift:+.1%}"


ROWS: dict[str, Callable[[VariantResults], str]] = {
    "Share": lambda variant: f"{variant.share:.1%}",
    "Visitors": lambda variant: f"{variant.visitors:,}",
    "Lists": lambda variant: f"{variant.lists:,}",
    "Impressions": lambda variant: f"{variant.impressions:,}",
    "Clicks": lambda variant: f"{variant.clicks:,}",
    "Click-through": lambda variant: f"{variant.click_through:.2%}",
    "Orders": lambda variant: f"{variant.orders:,}",
    "Revenue": lambda variant: f"{variant.revenue:,.2f}",
    "Revenue per visitor": lambda variant: f"{variant.revenue_per_visitor:,.2f}",
    "Revenue after a click": lambda variant: f"{variant.revenue_after_click:,.2f}",
    "Refunded": lambda variant: f"{variant.refunded:,.2f}",
    "Lift in the goal": _lift,
    "Most recommended": lambda variant: _items(variant.most_recommended),
    "Most clicked": lambda variant: _items(variant.most_clicked),
}


def show(reports: dict[str, PlacementReport]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not reports:
        console.print("No placement is defined. A `placement` event defines one.")
    for name, report in reports.items():
        console.print(f"{_printable(name)}, since {report.since:%Y-%m-%d %H:%M} UTC", style="bold")
        table = Table("", box=None)
        for variant in report.variants:
            table.add_column(_printable(variant), justify="right", overflow="fold")
        for label, cell in ROWS.items():
            table.add_row(label, *map(cell, report.variants.values()))
        console.print(table)
        for sentence in (report.verdict, *report.warnings):
            console.print(_printable(sentence))
        console.print()

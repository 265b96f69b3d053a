"""A report as a table and a bar chart for the terminal, and as a picture."""

from collections.abc import Mapping
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table

from rulestream_service.evaluation.scores import PERIODS, Report

OVERALL = {
    "Hit\nrate": "hit_rate",
    "MRR": "mrr",
    "NDCG": "ndcg",
    "Coverage": "coverage",
    "False\npositives": "false_positives",
}
# Each is a hit rate in Scores, and a number of predictions in the Report.
CASES = {
    "New\nusers": "new_users",
    "New\nitems": "new_items",
    "Unusual\nusers": "unusual_users",
    "Repeat\npurchases": "repeat_purchases",
    "New\npurchases": "new_purchases",
}


def _table(columns: dict[str, str], methods: Mapping[str, object], digits: int = 1) -> Table:
    table = Table("Method", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.columns[0].no_wrap = True
    for heading in columns:
        table.add_column(heading, justify="right")
    for name, scores in methods.items():
        figures = [getattr(scores, field) for field in columns.values()]
        table.add_row(name, *("-" if figure is None else f"{figure:.{digits}f}" for figure in figures))
    return table


def _bars(report: Report) -> Table:
    bars = Table.grid(padding=(0, 2))
    best = max(scores.hit_rate or 0 for scores in report.methods.values())
    for name, scores in report.methods.items():
        bar = ProgressBar(best or 1, scores.hit_rate or 0, 50, complete_style="cyan", finished_style="cyan")
        bars.add_row(name, bar, f"{scores.hit_rate or 0:.1f}")
    return bars


def print_report(report: Report) -> None:
    console = Console(highlight=False)
    console.print(
        f"{report.visitors:,} visitors and {report.items:,} items, with a density of {report.density:.3g}%.\n"
        f"Percentages for lists of {report.top}, over {report.predictions:,} clicks and likes "
        f"and {report.dislikes:,} dislikes.",
        soft_wrap=True,
    )
    console.print("", _table(OVERALL, report.methods))
    cases = _table(CASES, report.methods)
    cases.add_row("(predictions)", *(f"{getattr(report, field):,}" for field in CASES.values()), style="dim")
    console.print("\nHit rate in hard cases", cases)
    if report.ratings:
        errors = _table({"MAE": "mae", "RMSE": "rmse"}, report.rating_error, digits=3)
        console.print(f"\nError of {report.ratings:,} predicted ratings", errors)
    console.print("\nHit rate", _bars(report))


def draw_report(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    overall, course = figure.subplots(1, 2, width_ratios=(2, 3))
    for n, (name, scores) in enumerate(report.methods.items()):
        alone = name.startswith(("only ", "no "))
        bars = overall.barh(name, scores.hit_rate or 0, color="silver" if alone else f"C{n}")
        overall.bar_label(bars, fmt="%.1f", padding=3)
        if not alone:
            rates = [float("nan") if rate is None else rate for rate in scores.by_period]
            course.plot(range(1, PERIODS + 1), rates, color=f"C{n}", marker="o", label=name)
    overall.invert_yaxis()
    overall.margins(x=0.15)
    overall.set(title="Over the whole history", xlabel=f"Hit rate at {report.top} (%)")
    course.set(title="As it learns", xlabel="Tenth of the history", xticks=range(1, PERIODS + 1))
    course.set(ylabel=f"Hit rate at {report.top} (%)", ylim=(0, None))
    course.legend(frameon=False)
    figure.savefig(path, dpi=120)

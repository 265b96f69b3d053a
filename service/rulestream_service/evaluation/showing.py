"""A report as a table and a bar chart for the terminal, and as a picture."""

from dataclasses import astuple
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table

from rulestream_service.evaluation.scores import PERIODS, Report

HEADINGS = ("Hit\nrate", "MRR", "NDCG", "Coverage", "False\npositives", "New\nusers", "New\nitems")


def print_report(report: Report) -> None:
    table = Table("Method", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.columns[0].no_wrap = True
    for heading in HEADINGS:
        table.add_column(heading, justify="right")
    bars = Table.grid(padding=(0, 2))
    best = max(scores.hit_rate or 0 for scores in report.methods.values())
    for name, scores in report.methods.items():
        figures = astuple(scores)[: len(HEADINGS)]
        table.add_row(name, *("-" if figure is None else f"{figure:.1f}" for figure in figures))
        bar = ProgressBar(best or 1, scores.hit_rate or 0, 50, complete_style="cyan", finished_style="cyan")
        bars.add_row(name, bar, f"{scores.hit_rate or 0:.1f}")
    console = Console(highlight=False)
    console.print(
        f"Percentages for lists of {report.top}, over {report.predictions:,} clicks and likes "
        f"({report.new_users:,} by new users, {report.new_items:,} of new items) "
        f"and {report.dislikes:,} dislikes.",
        soft_wrap=True,
    )
    console.print("", table, "\nHit rate", bars)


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

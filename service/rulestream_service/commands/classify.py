"""`rulestream classify`: how well an associative classifier does on a table."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from rulestream.settings import CLASSIFIERS
from rulestream_service.files.labelled import read_labelled
from rulestream_service.files.opening import open_source
from rulestream_service.files.settings import FILE, TextSettings
from rulestream_service.options import with_settings

POSITIVES = ("like", "liked", "recommended", "yes", "y", "true", "1", "positive", "good")
SHARE = click.FloatRange(0, 1)


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--method", type=click.Choice(CLASSIFIERS, case_sensitive=False), default="cmar", show_default=True
)
@click.option("--label", metavar="NAME", help="The column to predict. Default: the last.")
@click.option("--ignore", metavar="NAME", multiple=True, help="A column to leave out. May be repeated.")
@click.option("--positive", metavar="CLASS", help="The class whose false positives are reported.")
@click.option("--min-support", type=SHARE, help="Default: 0.01, and 0.05 for MCAR.")
@click.option("--min-confidence", type=SHARE, help="Default: 0.5, and 0.35 for MCAR.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="For numbers such as 1,234.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@with_settings(text=TextSettings)
def classify(
    file: Path,
    label: str | None,
    ignore: tuple[str, ...],
    positive: str | None,
    decimal_mark: str | None,
    text: TextSettings,
    as_json: bool,
    **fitting: Any,
) -> None:
    """Report ten-fold accuracy, false positives and rule count on a CSV or ARFF file."""
    from rulestream.mining.classifiers.fitting import fit
    from rulestream.mining.classifiers.validation import cross_validate

    with open_source(file, text.encoding) as source:
        rows, labels, notes = read_labelled(source, label, ignore, decimal_mark, text.mark)
    for note in notes:
        click.echo(note, err=True)
    positive = _positive(sorted(set(labels)), positive)
    try:
        predicted, rules = cross_validate(partial(fit, **fitting), rows, labels)
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    figures = {"method": fitting["method"], "rules": rules, **_figures(labels, predicted, positive)}
    click.echo(msgspec.json.encode(figures) if as_json else _report(figures))


def _positive(classes: list[str], wanted: str | None) -> str | None:
    if wanted is None:
        return next((name for name in classes if name.lower() in POSITIVES and len(classes) == 2), None)
    if wanted not in classes:
        raise click.BadParameter(f"the classes are {', '.join(classes):.500}", param_hint="--positive")
    return wanted


def _figures(labels: list[str], predicted: list[str], positive: str | None) -> dict[str, Any]:
    sizes = Counter(labels)
    wrong = Counter(guess for guess, label in zip(predicted, labels, strict=True) if guess != label)
    return {
        "rows": len(labels),
        "accuracy": round(100 - 100 * wrong.total() / len(labels), 2),
        "majority_accuracy": round(100 * max(sizes.values()) / len(labels), 2),
        "positive": positive,
        "false_positives": wrong.total() if positive is None else wrong[positive],
        "classes": {name: {"rows": sizes[name], "false_positives": wrong[name]} for name in sorted(sizes)},
    }


def _report(figures: dict[str, Any]) -> str:
    lines = [
        f"{figures['method'].upper()}, ten folds over {figures['rows']:,} rows",
        f"accuracy         {figures['accuracy']:.2f}% (majority class: {figures['majority_accuracy']:.2f}%)",
        f"rules            {figures['rules']:.1f}",
    ]
    for name, counts in figures["classes"].items():
        if figures["positive"] in (None, name):
            others = figures["rows"] - counts["rows"]
            lines.append(f"false positives  {counts['false_positives']:,} of {others:,} taken for {name!r}")
    return "\n".join(lines)

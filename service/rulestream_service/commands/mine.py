"""`rulestream mine`: the miners alone, over a file of transactions."""

from pathlib import Path
from typing import Any

import click
import msgspec

from rulestream_service.files.settings import FILE, TextSettings
from rulestream_service.files.transactions import read_transactions
from rulestream_service.options import with_settings


@click.group()
def mine() -> None:
    """Mine rules from a file with one transaction a line, its items split by spaces."""


@mine.command()
@click.argument("file", type=FILE)
@click.option("--target", required=True, help="The item that every rule has as its head.")
@click.option("--min-confidence", default=0.9, show_default=True, help="From 0 to 1.")
@click.option("--rules", default=(10, 100), type=(int, int), show_default=True, metavar="MIN MAX")
@click.option("--max-length", default=8, show_default=True, help="Items in a rule, the head included.")
@click.option(
    "--budget-ms",
    default=60_000,
    type=click.IntRange(1),
    show_default=True,
    help="Work after which the best rules so far are printed, and the exit status is 1.",
)
@with_settings(text=TextSettings)
def asarm(file: Path, text: TextSettings, target: str, **limits: Any) -> None:
    """Print the best supported rules for one item, best first, as JSON Lines."""
    from rulestream.mining.asarm import Transactions

    transactions = Transactions(read_transactions(file, text))
    if target not in transactions.names:
        raise click.ClickException(f"no transaction holds {target!r}")
    try:
        found = transactions.mine(target, **limits)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    for rule in found.rules:
        line = {"if": rule.body, "then": rule.head, "count": rule.hits, "confidence": rule.confidence}
        click.echo(msgspec.json.encode(line))
    if not found.complete:
        raise click.ClickException(
            "the search stopped early, so better rules may exist; "
            "lower --min-confidence or --max-length, or raise --budget-ms"
        )
    if not found.enough:
        click.echo(f"Only {len(found.rules)} rules are confident enough, at any support.", err=True)


def _support(text: str) -> int | float:
    """A whole number is a count; anything else is a share."""
    number = float(text.removesuffix("%"))
    if text.endswith("%"):
        return number / 100
    return int(number) if number >= 1 and number.is_integer() else number


@mine.command()
@click.argument("file", type=FILE)
@click.option(
    "--min-support",
    default="1%",
    type=_support,
    metavar="S",
    show_default=True,
    help="A share of the transactions (0.01 or 1%), or a count of them (2).",
)
@click.option("--min-confidence", default=0.0, show_default=True, help="From 0 to 1.")
@click.option("--max-rules", default=2_000_000, show_default=True, help="Refuse to consider more rules.")
@with_settings(text=TextSettings)
def families(
    file: Path, text: TextSettings, min_support: float, min_confidence: float, max_rules: int
) -> None:
    """Print two-step rule families as JSON Lines: one family a line, its leading rule first."""
    from rulestream.mining.families import Families

    try:
        mined = Families(read_transactions(file, text), min_support, min_confidence, max_rules)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    for number, family in enumerate(mined.families, 1):
        rules = [dict(zip(("if", "then", "count", "confidence"), rule, strict=True)) for rule in family]
        click.echo(msgspec.json.encode({"family": number, "rules": rules}))
    if not mined.families:
        click.echo("No rule reaches this support and confidence.", err=True)

"""`rulestream mine`: the miners alone, over a file of transactions."""

import csv
import re
from collections.abc import Callable
from typing import Any, TextIO

import click
import msgspec


@click.group()
def mine() -> None:
    """Mine rules from a file with one transaction a line, its items split by spaces."""


def transaction_file(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the `file` and `separator` that `read_transactions` takes."""
    separator = click.option("--separator", help="The character between items, if not a space.")
    return click.argument("file", type=click.File(encoding="utf-8-sig"))(separator(command))


def _separator(text: str) -> str:
    marks = [mark for mark in ",;\t" if mark in text]
    if not marks:
        return " "
    if len(marks) > 1 or re.search(r"[^\s,;] +[^\s,;]", text):
        options = " or ".join(map(repr, [*marks, " "]))
        raise click.ClickException(f"items could be split by {options}; say which with --separator")
    return marks[0]


def read_transactions(file: TextIO, separator: str | None) -> list[list[str]]:
    """Return the items of each line that has any."""
    separator = "\t" if separator == r"\t" else separator
    if separator is not None and len(separator) != 1:
        raise click.BadParameter("it must be one character", param_hint="--separator")
    try:
        text = file.read()
        separator, lines = separator or _separator(text), text.split("\n")
        if separator == " ":
            return [items for items in map(str.split, lines) if items]
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        return [items for row in rows if (items := [cell.strip() for cell in row if cell.strip()])]
    except (ValueError, csv.Error) as error:
        raise click.ClickException(f"cannot read the transactions: {error}") from None


@mine.command()
@transaction_file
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
def asarm(file: TextIO, separator: str | None, target: str, **limits: Any) -> None:
    """Print the best supported rules for one item, best first, as JSON Lines."""
    from rulestream.mining.asarm import Transactions

    transactions = Transactions(read_transactions(file, separator))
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

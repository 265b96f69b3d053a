"""`rulestream mine families`."""

from typing import TextIO

import click
import msgspec

from rulestream_service.commands.mine import read_transactions, transaction_file


def _support(text: str) -> int | float:
    """A whole number is a count; anything else is a share."""
    number = float(text.removesuffix("%"))
    if text.endswith("%"):
        return number / 100
    return int(number) if number >= 1 and number.is_integer() else number


@click.command()
@transaction_file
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
def families(
    file: TextIO, separator: str | None, min_support: float, min_confidence: float, max_rules: int
) -> None:
    """Print two-step rule families as JSON Lines: one family a line, its leading rule first."""
    from rulestream.mining.families import Families

    try:
        mined = Families(read_transactions(file, separator), min_support, min_confidence, max_rules)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    for number, family in enumerate(mined.families, 1):
        rules = [dict(zip(("if", "then", "count", "confidence"), rule, strict=True)) for rule in family]
        click.echo(msgspec.json.encode({"family": number, "rules": rules}))
    if not mined.families:
        click.echo("No rule reaches this support and confidence.", err=True)

"""Prints a record, and under it what it becomes."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click
import msgspec

from rulestream.events import BadEventError, EventDecoder
from rulestream.settings import Settings, flag

WIDTH = 400
_BASE64_PRICE = re.compile(rb'price\w*":"[A-Za-z0-9+/]*[A-Za-z=][A-Za-z0-9+/=]*"', re.IGNORECASE)


def show(text: str) -> None:
    """A record is somebody's text, and must not drive the terminal."""
    text = text if len(text) <= WIDTH else text[:WIDTH] + "…"
    click.echo("".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in text))


def flags_of(settings: Any, names: Iterable[str]) -> list[str]:
    """Return the flags that give these settings their values, so that the advice is a whole command."""
    usual = type(settings)()
    flags = []
    for name in names:
        value = getattr(settings, name)
        if value == getattr(usual, name):
            continue
        if isinstance(value, dict):
            flags += [part for key, one in value.items() for part in (flag(name), f"{key}={one}")]
        else:
            flags += [flag(name), ",".join(value) if isinstance(value, tuple) else str(value)]
    return flags


class Shown:
    def __init__(self, settings: Settings, mapped: bool) -> None:
        """Events that are `mapped` have had --field applied already."""
        self._decode = EventDecoder(replace(settings, field={}) if mapped else settings).decode
        self.flags = flags_of(settings, ("max_rating", "placeholder_ids", "action_weight", "field"))
        self.events = 0
        self._encoded_prices = False

    def event(self, value: bytes) -> None:
        try:
            event = self._decode(value)
        except BadEventError as error:
            return self.refused(str(error))
        self.events += 1
        self._encoded_prices |= bool(_BASE64_PRICE.search(value))
        show(f"  -> {msgspec.json.encode(event).decode()}")

    def skipped(self, kind: str) -> None:
        show(f"  -> skipped: {kind}")

    def refused(self, reason: str) -> None:
        show(f"  -> refused: {reason}")

    def advise(self, format: str, command: Iterable[str]) -> None:
        click.echo(f"\nFormat: {format}")
        if format == "debezium" and self._encoded_prices:
            click.echo("Prices are encoded. Set the connector's decimal.handling.mode to double.")
        if not self.events:
            click.echo(
                "None of these became an event. Say where fields are, as in --field item=properties.sku, "
                "or edit a copy of a mapping file: rulestream formats NAME > mine.toml"
            )
        click.echo(f"Use: {shlex.join(['rulestream', *command, *self.flags])}")

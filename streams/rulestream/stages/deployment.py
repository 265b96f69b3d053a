"""The settings that affect counts. They belong to the deployment, and reach the stages through their logs.

So every worker counts alike, and a replay after a crash runs each event under the settings that it first had.
"""

import logging
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, TypeAlias

import msgspec

from rulestream.formats import Format
from rulestream.settings import SettingError, Settings, flag
from rulestream.stages.sharding import Copied
from rulestream.stages.table import Table

# Each shared setting that anyone has given: when, and its value. The others have their defaults.
Chosen: TypeAlias = dict[str, tuple[float, Any]]

CHOSEN_FORMAT = Format("choice of settings")
SHARED = {spec.name: spec for spec in fields(Settings) if spec.metadata.get("shared")}

log = logging.getLogger(__name__)


def merged(known: Chosen, news: Chosen) -> Chosen:
    """For each setting, the later choice wins."""
    return known | {name: one for name, one in news.items() if name not in known or one[0] >= known[name][0]}


def unusual(settings: Settings) -> Chosen:
    """Return the shared settings that differ from their defaults, as chosen before any other choice."""
    defaults = Settings()
    values = {name: getattr(settings, name) for name in SHARED}
    return {name: (0.0, value) for name, value in values.items() if value != getattr(defaults, name)}


def applied(own: Settings, chosen: Chosen) -> Settings:
    """Return a process's own settings, with the deployment's in place of the shared ones."""
    defaults = Settings()
    values = {
        name: msgspec.convert(chosen[name][1], spec.type) if name in chosen else getattr(defaults, name)
        for name, spec in SHARED.items()
    }
    return replace(own, **values)


def changes_by(own: Settings, given: Collection[str], chosen: Chosen) -> Chosen:
    """Return what a starting process changes by the settings that it was given, and log how they compare."""
    before = applied(own, chosen)
    now = max([time.time(), *(when + 1 for when, _ in chosen.values())])
    changes: Chosen = {}
    for name in SHARED:
        ours, theirs = getattr(own, name), getattr(before, name)
        if ours == theirs:
            continue
        if name in given:
            changes[name] = now, ours
            log.warning("the deployment's %s changes from %s to %s", flag(name), theirs, ours)
        else:
            log.info("taking the deployment's %s, which is %s", flag(name), theirs)
    applied(own, chosen | changes)  # raises if they cannot go together
    return changes


def _merged_rows(one: bytes, other: bytes) -> bytes:
    return msgspec.msgpack.encode(merged(msgspec.msgpack.decode(one), msgspec.msgpack.decode(other)))


class LoggedSettings:
    """One stage's settings, as far as it has read its log. Until that names any, they are the process's."""

    def __init__(self, own: Settings) -> None:
        self.table = Table(b"s", CHOSEN_FORMAT, sharding=Copied(_merged_rows))
        self.current = own

    def take(self, news: Chosen) -> bool:
        """Store a choice, and say whether that changes `current`."""
        stored = self.table.get(0)
        row = msgspec.msgpack.encode(merged(msgspec.msgpack.decode(stored) if stored else {}, news))
        if row != stored:
            self.table.put(0, row)
        return self.resume()

    def resume(self) -> bool:
        before = self.current
        if stored := self.table.get(0):
            with suppress(SettingError):  # two workers, started at once, chose what cannot go together
                self.current = applied(before, msgspec.msgpack.decode(stored))
        return self.current != before

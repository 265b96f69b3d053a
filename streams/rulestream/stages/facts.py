"""Attributes that merge, where for each one the latest event time wins."""

from typing import Any, TypeAlias

import msgspec

from rulestream.events import MAX_ATTRIBUTES, MAX_BYTES
from rulestream.stages.messages import Routed

# A deleted attribute stays as None, so that an older event cannot bring it back.
Facts: TypeAlias = dict[str, tuple[float, Any]]


def merge(facts: Facts, news: dict[str, Any], routed: Routed) -> None:
    """Past the limits on one event's attributes, the oldest are dropped."""
    for name, value in news.items():
        if name not in facts or routed.supersedes(facts[name][0]):
            facts[name] = (routed.time, value)
    while len(facts) > MAX_ATTRIBUTES or len(msgspec.msgpack.encode(facts)) > 2 * MAX_BYTES:
        del facts[min(facts, key=lambda name: facts[name][0])]


def current(facts: Facts) -> dict[str, Any]:
    return {name: value for name, (_, value) in facts.items() if value is not None}

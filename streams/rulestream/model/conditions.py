"""Turning a request's `where` into the Conditions that kernels try."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from rulestream.events.where import date_in, is_reference, negates_others
from rulestream.mining.sieve import BETWEEN, BETWEEN_DATES, ONE_OF, Condition
from rulestream.model.attributes import name_hash, number_in, text_of

# Given "item" or "user" and a name, it returns that attribute's values for the item in hand or the visitor.
LookUp: TypeAlias = Callable[[str, str], list[str | float]]


def pack_where(where: Mapping[str, Any], look_up: LookUp) -> bytes:
    """Turn a `where` that has been checked into packed Conditions."""
    return b"".join(_clauses(where, look_up))


def pack_none_of(name: str, values: list[str]) -> bytes:
    """Return the condition that an item has none of these values."""
    return _pack(name, values, lambda _owner, _name: [], negated=True, or_next=False)


def _clauses(where: Mapping[str, Any], look_up: LookUp) -> Iterator[bytes]:
    for name, wanted in where.items():
        if negates_others(name, wanted):  # not all of them hold, so one of them fails
            for number, (inner, condition) in enumerate(wanted.items(), 1):
                yield _pack(inner, condition, look_up, negated=True, or_next=number < len(wanted))
        else:
            yield _pack(name, wanted, look_up, negated=False, or_next=False)


def _pack(name: str, wanted: Any, look_up: LookUp, negated: bool, or_next: bool) -> bytes:
    pack = Condition.packer.pack
    if is_reference(wanted):
        wanted = look_up(*next(iter(wanted.items())))
    if not isinstance(wanted, dict):
        values = wanted if isinstance(wanted, list) else [wanted]
        words = sorted({hash(text_of(value)) for value in values if value is not None})
        head = pack(name_hash(name), 0, 0, 0, len(words), ONE_OF, negated, or_next)
        return head + b"".join([pack(0, word, 0, 0, 0, 0, 0, 0) for word in words])
    if "not" in wanted:
        return _pack(name, wanted["not"], look_up, not negated, or_next)
    least = _bound(wanted.get("min", -math.inf), look_up, end_of_day=False)
    most = _bound(wanted.get("max", math.inf), look_up, end_of_day=True)
    of_dates = any(isinstance(bound, str) and date_in(bound) is not None for bound in wanted.values())
    return pack(name_hash(name), 0, least, most, 0, BETWEEN_DATES if of_dates else BETWEEN, negated, or_next)


def _bound(bound: Any, look_up: LookUp, end_of_day: bool) -> float:
    if is_reference(bound):
        bound = next(iter(look_up(*next(iter(bound.items())))), math.nan)
    seconds = date_in(bound, end_of_day) if isinstance(bound, str) else None
    return number_in(bound) if seconds is None else seconds

"""A placement: its variants, who gets which, and the comparisons that its changes have begun."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

SLOTS = 10_000  # visitors are hashed to these, so a share is kept to a hundredth of a percent
KEPT_COMPARISONS = 6  # of one placement: the running one, and those before it


class Arm(NamedTuple):
    """One variant of one comparison, while the shares stay the same."""

    comparison: int
    period: int
    variant: int


class Variant(msgspec.Struct, array_like=True):
    name: str
    share: float  # as it was given: a weight beside the others
    fields: dict[str, Any]  # of a request

    @property
    def is_hold_out(self) -> bool:
        return self.fields.get("top") == 0


class Comparison(msgspec.Struct, array_like=True):
    """A time in which no variant changed. A change of shares begins a new period within it."""

    id: int  # unique in the cluster, and higher for a later one
    variants: list[Variant]  # by name
    baseline: str  # the variant that the others are measured against
    goal: str | None
    since: float
    period_since: float
    period: int = 0
    until: float | None = None

    def shares(self) -> list[float]:
        """Return the part of all visitors that each variant gets."""
        return [count / SLOTS for count in _slot_counts(self.variants)]


class Placement(msgspec.Struct, array_like=True):
    name: str
    time: float  # of the event that last changed it
    revision: int  # rises with every change to any placement
    comparisons: list[Comparison]  # oldest first
    slots: bytes  # for each slot, its variant's number; empty once the placement is removed
    fingerprints: bytes = b""  # of recent events that had an id

    @property
    def running(self) -> Comparison | None:
        return self.comparisons[-1] if self.slots else None

    def arm_of(self, seed: int) -> Arm:
        """Return a visitor's arm. The name is hashed too, so that placements split visitors independently."""
        comparison = self.comparisons[-1]
        slot = xxh3_64_intdigest(self.name.encode(), seed) % SLOTS
        return Arm(comparison.id, comparison.period, self.slots[slot])


class Change(NamedTuple):
    """A `placement` event, as it takes effect."""

    name: str
    variants: Mapping[str, Mapping[str, Any]] | None
    goal: str | None
    time: float
    revision: int
    now: float


def changed(old: Placement | None, change: Change) -> Placement:
    """Return the placement after an event. One that repeats the definition disturbs nothing."""
    comparisons = [msgspec.structs.replace(one) for one in old.comparisons] if old else []
    running = comparisons[-1] if old and old.running else None
    if change.variants is None:
        if running:
            running.until = change.now
        return Placement(change.name, change.time, change.revision, comparisons, b"")

    given = [_variant(name, fields) for name, fields in change.variants.items()]
    baseline = next((variant for variant in given if variant.is_hold_out), given[0]).name
    variants = sorted(given, key=lambda variant: variant.name)
    owners = [running.variants[number].name for number in old.slots] if old and running else []
    if running and _fields(running.variants) == _fields(variants):
        if _slot_counts(running.variants) != _slot_counts(variants):
            running.period += 1
            running.period_since = change.now
        running.variants = variants
        running.baseline = baseline
        running.goal = change.goal
    else:
        if running:
            running.until = change.now
        comparisons.append(
            Comparison(change.revision, variants, baseline, change.goal, change.now, change.now)
        )
    slots = _share_out(owners, variants)
    return Placement(change.name, change.time, change.revision, comparisons[-KEPT_COMPARISONS:], slots)


def _variant(name: str, given: Mapping[str, Any]) -> Variant:
    fields = {field: value for field, value in given.items() if field != "share" and value is not None}
    share = given.get("share")
    return Variant(name, 1 if share is None else share, fields)


def _fields(variants: list[Variant]) -> dict[str, dict[str, Any]]:
    return {variant.name: variant.fields for variant in variants}


def _slot_counts(variants: list[Variant]) -> list[int]:
    reached = list(accumulate(variant.share for variant in variants))
    ends = [round(SLOTS * share / reached[-1]) for share in reached]
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]


def _share_out(owners: list[str], variants: list[Variant]) -> bytes:
    """Leave every slot with its owner that can stay. No other way moves fewer visitors."""
    numbers = {variant.name: number for number, variant in enumerate(variants)}
    lacking = _slot_counts(variants)
    slots = bytearray(SLOTS)
    free = []
    for slot in range(SLOTS):
        number = numbers.get(owners[slot]) if owners else None
        if number is not None and lacking[number]:
            slots[slot] = number
            lacking[number] -= 1
        else:
            free.append(slot)
    takers = [number for number, count in enumerate(lacking) for _ in range(count)]
    for slot, number in zip(free, takers, strict=True):
        slots[slot] = number
    return bytes(slots)

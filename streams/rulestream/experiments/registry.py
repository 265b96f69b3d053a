"""The placements that are known, found by name or by one of their comparisons."""

from typing import Any

from rulestream.events import Event
from rulestream.events.placement import request_fields
from rulestream.experiments.placements import Arm, Comparison, Placement
from rulestream.formats import key_of


class Registry:
    def __init__(self) -> None:
        self.all: dict[int, Placement] = {}  # by hashed name; removed ones too
        self.running: dict[str, Placement] = {}
        self.comparisons: dict[int, Comparison] = {}
        self.revision = 0  # the highest seen
        self._fields: dict[str, list[dict[str, Any]]] = {}

    def put(self, placement: Placement) -> None:
        self.drop(key_of(placement.name))
        self.all[key_of(placement.name)] = placement
        self.comparisons.update({comparison.id: comparison for comparison in placement.comparisons})
        self.revision = max(self.revision, placement.revision)
        if comparison := placement.running:
            self.running[placement.name] = placement
            self._fields[placement.name] = [request_fields(one.fields) for one in comparison.variants]

    def drop(self, key: int) -> None:
        if placement := self.all.pop(key, None):
            self.running.pop(placement.name, None)
            self._fields.pop(placement.name, None)
            for comparison in placement.comparisons:
                del self.comparisons[comparison.id]

    def fields(self, name: str, variant: int) -> dict[str, Any]:
        """Return the request fields of a running placement's variant."""
        return self._fields[name][variant]

    def is_overridden(self, request: Event, arm: Arm) -> bool:
        """Say whether a request's own fields replace one that sets its variant apart from another."""
        placement = self.running.get(request.placement or "")
        if placement is None or placement.comparisons[-1].id != arm.comparison:
            return False
        variants = self._fields[placement.name]
        for name, value in variants[arm.variant].items():
            if getattr(request, name) in (None, value):
                continue
            if any(other.get(name) != value for other in variants):
                return True
        return False

    def has_arm(self, arm: Arm) -> bool:
        known = self.comparisons.get(arm.comparison)
        return known is not None and arm.variant < len(known.variants) and arm.period <= known.period

    def is_kept(self, comparison: int) -> bool:
        """One that is newer than all we know is on its way here."""
        return comparison in self.comparisons or comparison > self.revision

    def was_running(self, comparison: int, time: float) -> bool:
        if known := self.comparisons.get(comparison):
            return known.until is None or time < known.until
        return self.is_kept(comparison)

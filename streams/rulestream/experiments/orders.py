"""A visitor's order as the report sees it: its lines, its refunds, and the arms that it counts for."""

import math
from typing import NamedTuple

import msgspec

from rulestream.experiments.placements import Arm
from rulestream.experiments.totals import DAY, Figures

CLOCK_SKEW = 60.0  # event times that are closer may be in the wrong order
KEPT_ITEMS = 100  # of one line
KEPT_LINES = 100  # of one order; further ones join the last
KEPT_REFUNDS = 100


class Moment(NamedTuple):
    time: float  # by the event
    logged: float  # when it was written to the log, or served

    @property
    def day(self) -> int:
        return max(int(self.time // DAY), 0)

    def follows(self, other: "Moment", or_within: float = 0.0) -> bool:
        if abs(self.time - other.time) > CLOCK_SKEW:
            return self.time > other.time
        return self.logged > other.logged - or_within


class Line(msgspec.Struct, array_like=True):
    """What one purchase event added to an order."""

    items: list[int]
    value: float
    clicked_in: list[int] = []  # the comparisons from whose lists one of the items had been clicked


class Refund(msgspec.Struct, array_like=True):
    items: list[int]  # none for the whole order
    value: float | None  # none for those items' part of the order
    event: int  # its hashed id, by which two refunds of the same amount differ


class Order(msgspec.Struct, array_like=True):
    """A refund may arrive first, so the figures are always worked out from the whole."""

    key: int  # 0 for a purchase that named no order
    moment: Moment
    lines: list[Line] = []
    refunds: list[Refund] = []
    arms: list[Arm] = []

    def add_line(self, line: Line, moment: Moment) -> None:
        """A line whose items the order already has was sent again."""
        if self.lines and {item for known in self.lines for item in known.items}.issuperset(line.items):
            return
        if not self.lines:
            self.moment = moment
        if len(self.lines) < KEPT_LINES:
            self.lines.append(line)
        else:
            self.lines[-1].value += line.value

    def add_refund(self, refund: Refund) -> None:
        if refund not in self.refunds and len(self.refunds) < KEPT_REFUNDS:
            self.refunds.append(refund)

    def figures(self, comparison: int) -> Figures:
        """An order that is wholly refunded is no longer one."""
        left = self._left()
        clicked = [value for at, value in left.items() if comparison in self.lines[at].clicked_in]
        revenue = math.fsum(left.values())
        refunded = math.fsum(line.value for line in self.lines) - revenue
        return Figures(
            orders=int(bool(left)),
            revenue=revenue,
            orders_after_click=int(bool(clicked)),
            revenue_after_click=math.fsum(clicked),
            refunds=int(refunded > 0 or len(left) < len(self.lines)),
            refunded=refunded,
        )

    def _left(self) -> dict[int, float]:
        """Return what remains of each line that has not been taken back, by its number."""
        left = {at: line.value for at, line in enumerate(self.lines)}
        returned: set[int] = set()
        for refund in self.refunds:
            if refund.value is not None:
                self._take_amount(left, abs(refund.value), set(refund.items))
            elif refund.items:
                self._take_items(left, set(refund.items), returned)
            else:
                left.clear()
            returned.update(refund.items)
        return left

    def _take_amount(self, left: dict[int, float], due: float, items: set[int]) -> None:
        """A site may put the whole order's value on one line, so the others pay what the named cannot."""
        named_first = sorted(left, key=lambda at: items.isdisjoint(self.lines[at].items))
        for at in named_first:
            if due > 0 and left[at] > 0:
                taken = min(due, left[at])
                due = round(due - taken, 6)
                left[at] = round(left[at] - taken, 6)
                if left[at] <= 0:
                    del left[at]
        if len(left) < len(self.lines) and not any(left.values()):
            left.clear()

    def _take_items(self, left: dict[int, float], items: set[int], returned: set[int]) -> None:
        """The items of one line have no prices of their own, so each stands for an equal part of it."""
        for at in list(left):
            in_line = set(self.lines[at].items)
            if items.isdisjoint(in_line):
                continue
            if staying := in_line - returned - items:
                left[at] = round(left[at] * len(staying) / len(in_line - returned), 6)
            else:
                del left[at]

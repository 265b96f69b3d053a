"""The totals that a partition keeps. They add up over partitions, and name no visitor."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self, TypeAlias

import msgspec

DAY = 86_400
KEPT_DAYS = 400
LONG_AGO = 0  # the day that all older ones are merged into
BANDS_PER_DOUBLING = 4
NAME_BYTES = 200_000  # of one tally of items, so that a row fits in a Kafka record


class Figures(msgspec.Struct, array_like=True, gc=False):
    visitors: int = 0  # who were active on the day
    last_seen: int = 0  # visitors for whom it is their latest day; over several days, each is in one
    lists: int = 0
    impressions: int = 0
    clicks: int = 0
    orders: int = 0
    revenue: float = 0.0
    orders_after_click: int = 0
    revenue_after_click: float = 0.0
    refunds: int = 0
    refunded: float = 0.0

    def add(self, other: "Figures", sign: int = 1) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + sign * getattr(other, name))


class TopItems(msgspec.Struct, array_like=True):
    """The most frequent items, by lossy counting. A count is exact unless its item was once dropped."""

    counts: dict[str, int] = {}
    missed: dict[str, int] = {}  # the most that an item can have had before it was taken in
    floor: int = 0  # the most that an item which is not here can have had

    def add(self, items: Iterable[str]) -> None:
        counts = self.counts
        for item in items:
            if item in counts:
                counts[item] += 1
            else:
                counts[item] = 1
                if self.floor:
                    self.missed[item] = self.floor

    def merge(self, other: Self) -> None:
        for item, count in other.counts.items():
            self.counts[item] = self.counts.get(item, 0) + count

    def trim(self, size: int) -> None:
        if len(self.counts) > size:
            for item in sorted(self.counts, key=self._at_most, reverse=True)[size:]:
                self.floor = max(self.floor, self._at_most(item))
                del self.counts[item]
                self.missed.pop(item, None)
        if len("".join(self.counts).encode()) > NAME_BYTES:
            self.trim(len(self.counts) // 2)

    def _at_most(self, item: str) -> int:
        return self.counts[item] + self.missed.get(item, 0)


class DayTotals(msgspec.Struct, array_like=True, tag=1):
    comparison: int
    variant: int
    day: int  # since 1970, in UTC
    figures: Figures = msgspec.field(default_factory=Figures)
    recommended: TopItems = msgspec.field(default_factory=TopItems)
    clicked: TopItems = msgspec.field(default_factory=TopItems)

    def merge(self, other: Self) -> None:
        self.figures.add(other.figures)
        self.recommended.merge(other.recommended)
        self.clicked.merge(other.clicked)


class Band(NamedTuple):
    """The visitors who spent about the same."""

    visitors: int = 0
    total: float = 0.0
    squares: float = 0.0


def band_of(revenue: float) -> int:
    return math.ceil(math.log2(revenue) * BANDS_PER_DOUBLING)


class Outcomes(msgspec.Struct, array_like=True, tag=2):
    """All that the verdict needs of one arm: what its visitors did, each taken once, and what they got."""

    comparison: int
    period: int
    variant: int
    visitors: int = 0
    clickers: int = 0
    buyers: int = 0
    spending: dict[int, Band] = {}
    lists: int = 0
    empty_lists: int = 0
    overridden_lists: int = 0  # whose request replaced a field that sets this variant apart

    def add_visitor(self, clicked: bool, orders: int, revenue: float, sign: int = 1) -> None:
        """With a sign of -1, take back what an earlier call added."""
        self.visitors += sign
        self.clickers += sign * clicked
        self.buyers += sign * (orders > 0)
        if revenue > 0:
            self._add_band(band_of(revenue), Band(sign, sign * revenue, sign * revenue**2))

    def merge(self, other: Self) -> None:
        self.visitors += other.visitors
        self.clickers += other.clickers
        self.buyers += other.buyers
        self.lists += other.lists
        self.empty_lists += other.empty_lists
        self.overridden_lists += other.overridden_lists
        for number, band in other.spending.items():
            self._add_band(number, band)

    def _add_band(self, number: int, more: Band) -> None:
        had = self.spending.pop(number, Band())
        if visitors := had.visitors + more.visitors:
            self.spending[number] = Band(visitors, had.total + more.total, had.squares + more.squares)


Totals: TypeAlias = DayTotals | Outcomes

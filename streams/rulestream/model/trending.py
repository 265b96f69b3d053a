"""The items that lists are filled up with: those in fashion, and those that are brand new."""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, inline, tight
from rulestream.arrays.rows import Rows, find
from rulestream.mining.rules.support import TREND_SPANS, support_of
from rulestream.model.catalogue import Catalogue, on_offer
from rulestream.model.items import Items
from rulestream.settings import Settings

TRENDING, NEWEST = 512, 32
COMPLETE_BELOW = TRENDING // 2  # with fewer leaders than this, no other item is on offer
NEW_BELOW = 5  # an item is new until it has this much support


@inline
def trend_of(item: Row, now: float, half_life: float) -> float:
    """Recent weight first; older weight and plain support settle ties, and dislikes count against."""
    age = max(0.0, now - item.latest) / half_life
    trend = 1e-6 * (1 + support_of(item))
    for n in range(len(TREND_SPANS)):
        trend += item.trend[n] * 2.0 ** (-age / TREND_SPANS[n]) / TREND_SPANS[n]
    return float(trend * (support_of(item) + 1) / (support_of(item) + 1 + item.dislikes))


class _Rating(NamedTuple):
    items: Rows
    listed: Rows
    catalogue_only: bool
    half_life: float
    latest: float


@tight
def _rate(by: _Rating, keys: Array, now: float, trend: Array, birth: Array) -> None:
    for n in range(len(keys)):
        slot = find(by.items, keys[n])
        if slot >= 0 and on_offer(by.listed, by.catalogue_only, keys[n], by.latest):
            item = by.items.headers[slot]
            trend[n] = trend_of(item, now, by.half_life)
            if support_of(item) < NEW_BELOW and not item.dislikes:
                birth[n] = item.born + 1


def _best(keys: Array, worth: Array, count: int) -> Array:
    if len(keys) > 8 * count:  # spare the sort
        near = worth >= max(np.partition(worth, -count)[-count], 1e-300)
        keys, worth = keys[near], worth[near]
    order = np.argsort(-worth, kind="stable")[:count]
    return keys[order[worth[order] > 0]]


class Trending:
    """Only an item that has changed can join the leaders, so the rest wait until few are left."""

    def __init__(self, items: Items, catalogue: Catalogue, settings: Settings) -> None:
        self._items, self._catalogue, self._catalogue_only = items, catalogue, settings.catalogue_only
        self._half_life = settings.trend_half_life * 3600.0
        self._changed: list[Array] = []
        self._waiting, self._sorted_at = 0, 0.0
        self._latest = 0.0  # the time of the latest click or like
        self._leaders = self._newest = np.zeros(0, "u8")
        self._complete = True  # the leaders are all the items on offer

    def note(self, headers: Array) -> None:
        self._latest = max(self._latest, float(headers["latest"].max(initial=0)))
        self.reconsider(headers["key"].copy())

    def reconsider(self, keys: Array) -> None:
        self._changed.append(keys)
        self._waiting += len(keys) + 64
        if self._waiting > 200_000:  # nobody is asking
            self._sort(self._latest)

    def at(self, now: float) -> tuple[Array, Array]:
        """Return the keys of the trending items and of the newest, both best first."""
        # All share this order, so an old event must not turn it back, nor may it matter who asked before.
        now = max(now - now % (self._half_life / 8), self._latest)
        if self._changed or now != self._sorted_at:
            self._sort(now)
        return self._leaders, self._newest

    def _sort(self, now: float) -> None:
        self._choose(np.concatenate([self._leaders, self._newest, *self._changed]), now)
        if len(self._leaders) < COMPLETE_BELOW and not self._complete:
            self._complete = True
            self._choose(self._items.rows.headers["key"], now)
        self._changed, self._waiting, self._sorted_at = [], 0, now

    def _choose(self, keys: Array, now: float) -> None:
        keys = np.sort(keys)
        keys = keys[keys != np.append(keys[1:], np.uint64(0))]
        trend, birth = np.zeros((2, len(keys)))
        rows = self._items.rows, self._catalogue.rows
        _rate(_Rating(*rows, self._catalogue_only, self._half_life, self._latest), keys, now, trend, birth)
        self._leaders, self._newest = _best(keys, trend, TRENDING), _best(keys, birth, NEWEST)
        self._complete &= len(self._leaders) < TRENDING

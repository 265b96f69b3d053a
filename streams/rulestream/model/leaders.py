"""The best items in one order of the whole catalogue, such as by trend, among those that pass a filter."""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Row, direct, inline
from rulestream.arrays.rows import Rows, find, prefetch_row
from rulestream.arrays.typed import Doubles, Keys
from rulestream.mining.rules.support import BURST_SECONDS, TREND_SPANS, support_of
from rulestream.mining.sieve import Where, meets
from rulestream.model.catalogue import is_public, on_offer

# The orders: in fashion; rising above its own usual demand; newest in the catalogue; new and hardly tried.
TREND, RISING, NEWEST, UNTRIED = range(4)

TRIED_FROM = 5  # an item is untried until it has this much support
LATELY, USUALLY = TREND_SPANS.index(1.0), TREND_SPANS.index(16.0)
LEAST_RISING = 0.25  # one click, two half-lives ago
RISE_DOUBT = 16  # the variance that one order brings, or any order of a dormant item would lead the rising
BURST_DOUBT = 10  # clicks added to both sides of a burst, so that it takes a crowd to move an item
AHEAD = 8  # keys whose rows are on their way into the cache
NO_KEYS = np.zeros(0, "u8")


class Stock(NamedTuple):
    """What an order is worked out from."""

    items: Rows
    listed: Rows
    catalogue_only: bool
    min_visitors: int
    half_life: float
    latest: float  # the time of the latest click or like
    now: float


@inline
def _faded(item: Row, span: int, now: float, half_life: float) -> float:
    """Return the weight of an item's clicks in each half-life, over one span of time."""
    if not item.trend[span]:
        return 0.0
    age = max(0.0, now - item.latest) / half_life
    return item.trend[span] * 2.0 ** (-age / TREND_SPANS[span]) / TREND_SPANS[span]


@inline
def _burst_of(item: Row, now: float, half_life: float) -> float:
    """Return how many times its trend's demand an item has had in the last minutes. If quiet, 1."""
    usual = _faded(item, LATELY, now, half_life) / half_life  # in each second
    age, factor = max(0.0, now - item.latest), 1.0
    for span in range(len(BURST_SECONDS) - 1, -1, -1):
        clicks = item.burst[span] * 2.0 ** (-age / BURST_SECONDS[span])
        factor *= (clicks + BURST_DOUBT) / (usual * factor * BURST_SECONDS[span] + BURST_DOUBT)
    return factor


@inline
def trend_of(item: Row, now: float, half_life: float) -> float:
    """Recent weight first; older weight and plain support settle ties, and dislikes count against."""
    trend = 1e-6 * (1 + support_of(item))
    for span in range(len(TREND_SPANS)):
        trend += _faded(item, span, now, half_life)
    if item.trend[LATELY] >= BURST_DOUBT:
        trend *= _burst_of(item, now, half_life)
    return float(trend * (support_of(item) + 1) / (support_of(item) + 1 + item.dislikes))


@inline
def _rise_of(item: Row, now: float, half_life: float) -> float:
    """Recent demand above the usual, in standard deviations. Steady demand counts for a tenth."""
    lately = _faded(item, LATELY, now, half_life)
    usually = min(_faded(item, USUALLY, now, half_life), lately)
    return (lately - 0.9 * usually) / np.sqrt(usually + RISE_DOUBT) if lately >= LEAST_RISING else 0.0


@inline
def announced_at(listed: Rows, key: int, item: Row) -> float:
    """Return 0 for an item that was never announced. Release 0.1 kept only when it was first met."""
    listing = find(listed, key)
    return (listed.headers[listing].announced or float(item.born)) if listing >= 0 else 0.0


@inline
def _merit(stock: Stock, order: int, item: Row) -> float:
    # Ties are broken by key, as slots differ from one copy of the model to the next.
    tie = item.key / 2.0**64
    if order == TREND:
        return trend_of(item, stock.now, stock.half_life) * (1 - 1e-9 * tie)
    if order == RISING:
        return _rise_of(item, stock.latest, stock.half_life)
    if order == NEWEST:  # those that were never announced come last
        return (announced_at(stock.listed, item.key, item) or item.born / 2.0**32) * (1 - 1e-13 * tie)
    return item.born + 1 - 1e-3 * tie if support_of(item) < TRIED_FROM and not item.dislikes else 0.0


@inline
def _may_fill(stock: Stock, item: Row) -> bool:
    """An unannounced item that nobody has met beside another is a health check, or the like."""
    if stock.min_visitors > 1 and not item.size:
        return bool(find(stock.listed, item.key) >= 0)
    return is_public(stock.listed, item, stock.min_visitors)


@inline
def _merit_if_wanted(stock: Stock, order: int, where: Where, item: Row) -> float:
    if len(where) and not meets(stock.listed, find(stock.listed, item.key), where):
        return 0.0
    offered = on_offer(stock.listed, stock.catalogue_only, item.key, stock.latest)
    return _merit(stock, order, item) if offered and _may_fill(stock, item) else 0.0


@direct
def _rate(stock: Stock, order: int, where: Where, keys: Keys, merits: Doubles) -> None:
    for n in range(len(keys)):
        for depth in range(2):
            ahead = keys[min(n + (2 - depth) * AHEAD, len(keys) - 1)]
            prefetch_row(stock.items, ahead, depth)
            prefetch_row(stock.listed, ahead, depth)
        slot = find(stock.items, keys[n])
        if slot >= 0:
            merits[n] = _merit_if_wanted(stock, order, where, stock.items.headers[slot])


@direct
def _rate_all(stock: Stock, order: int, where: Where, keys: Keys, merits: Doubles) -> int:
    """List the items that have any merit, and return how many. Going by slot spares a look-up for each."""
    headers, slots = stock.items.headers, stock.items.tally[0].slots
    count = 0
    for slot in range(slots):
        prefetch_row(stock.listed, headers[min(slot + 2 * AHEAD, slots - 1)].key, 0)
        item = headers[slot]
        if item.key and (order != RISING or item.trend[LATELY]):
            keys[count] = item.key
            merits[count] = _merit_if_wanted(stock, order, where, item)
            count += merits[count] > 0
    return count


@direct
def _list_passing(listed: Rows, where: Where, keys: Keys) -> int:
    """Return how many items of the catalogue pass, or -1 if an item that is not in it would pass too."""
    if meets(listed, -1, where):
        return -1
    count = 0
    for slot in range(listed.tally[0].slots):
        keys[count] = listed.headers[slot].key
        count += keys[count] != 0 and meets(listed, slot, where)
    return count


class Leaders:
    """Only an item that has changed can join the leaders, so the rest wait until few are left."""

    def __init__(self, order: int, where: Where, most: int, refill_below: int) -> None:
        self._order, self._where = order, where
        self._most, self._refill_below = most, refill_below
        self.keys = NO_KEYS  # best first
        self.merits = np.zeros(0)
        self.complete = False  # no other item has any merit
        self.changed: list[Keys] = []
        self.waiting = 0  # about how many keys those are
        self._now = -1.0

    def is_current(self, now: float) -> bool:
        return not self.changed and now == self._now

    def update(self, stock: Stock) -> None:
        self.choose_from(np.concatenate([self.keys, *self.changed]), stock)
        if len(self.keys) < self._refill_below and not self.complete:
            self.complete = True
            self.choose_from(self._near_the_top(*self._rate_everything(stock))[0], stock)
        self.changed, self.waiting, self._now = [], 0, stock.now

    def choose_from(self, keys: Keys, stock: Stock) -> None:
        keys = np.sort(keys)
        distinct = np.ones(len(keys), bool)
        distinct[1:] = keys[1:] != keys[:-1]
        keys = keys[distinct]
        merits = self._merits(keys, stock)
        if len(keys) > 8 * self._most:  # spare the sort
            keys, merits = self._near_the_top(keys, merits)
        order = np.argsort(-merits, kind="stable")[: min(self._most, np.count_nonzero(merits))]
        self.keys, self.merits = keys[order], merits[order]
        self.complete &= len(order) < self._most

    def _rate_everything(self, stock: Stock) -> tuple[Keys, Doubles]:
        """A filter that needs attributes is tried on the catalogue first, which is far quicker."""
        keys = np.empty(max(len(stock.items.headers), len(stock.listed.headers)) + 1, "u8")
        count = _list_passing(stock.listed, self._where, keys)
        if count >= 0:
            return keys[:count], self._merits(keys[:count], stock)
        merits = np.empty(len(keys))
        count = _rate_all(stock, self._order, self._where, keys, merits)
        return keys[:count], merits[:count]

    def _merits(self, keys: Keys, stock: Stock) -> Doubles:
        merits = np.zeros(len(keys))
        _rate(stock, self._order, self._where, keys, merits)
        return merits

    def _near_the_top(self, keys: Keys, merits: Doubles) -> tuple[Keys, Doubles]:
        least = np.partition(merits, -self._most)[-self._most] if len(keys) > self._most else 0
        near = merits >= max(least, 1e-300)
        return keys[near], merits[near]

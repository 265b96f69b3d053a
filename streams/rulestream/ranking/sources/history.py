"""The customer's own purchases: how often and how lately they bought an item, and whether it is due."""

import numpy as np

from rulestream.arrays.compiled import direct, f4, i8, inline, u8
from rulestream.arrays.numbering import MOST_NUMBERED, Numbering, empty_numbering, number, number_of, restart
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.select import offer
from rulestream.arrays.typed import ArrayOf, Floats, Ints
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import Purchase
from rulestream.mining.rules.support import ItemRow
from rulestream.model.model import Model
from rulestream.ranking.lists import Shortlists
from rulestream.ranking.pool import Best, empty_best
from rulestream.ranking.queries import Queries, in_session
from rulestream.ranking.scales import Features, Scale
from rulestream.ranking.sources.source import Source
from rulestream.settings import Settings

PROPOSED, PROPOSED_IN_SESSION = 72, 24
HOUR, DAY = 3600, 86_400
REMEMBERED_ORDERS = 32  # the bits of `Purchase.recent`
QUICK, SLOW = 0.7, 0.93  # what an order counts, beside the one after it
# For each byte of `Purchase.recent`, the sum of the weights of the orders whose bits are set.
_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
QUICK_SUMS, SLOW_SUMS = ((_BITS * fade ** np.arange(8)).sum(axis=1).astype("f4") for fade in (QUICK, SLOW))

SHARE, COUNT, DAYS = Scale(30, 0.35), Scale(1, 0.4), Scale(1 / DAY, 0.2)
FEATURES = Features()
FEATURES.add("history")
TIMES = FEATURES.add("times_bought", COUNT)
QUICK_SHARE = FEATURES.add("share_of_last_orders", SHARE)
SLOW_SHARE = FEATURES.add("share_of_recent_orders", SHARE)
CHANCE = FEATURES.add("chance_of_rebuy", Scale(100, 0.35), start=2.0)
ORDERS_SINCE = FEATURES.add("orders_since", COUNT)
TIME_SINCE = FEATURES.add("time_since", DAYS)
DUE = FEATURES.add("due", Scale(4, 0.4))  # the time since, in the customer's usual intervals
BOUGHT = FEATURES.add("bought")
REBUY_RATE = FEATURES.add("rebuy_rate", Scale(30, 0.3))  # of the item, among all its buyers
ORDERS = FEATURES.add("orders", Scale(1, 0.25))  # these three are the same for all candidates
LOYALTY = FEATURES.add("customer_rebuy_rate", Scale(30, 0.3))
TIME_AWAY = FEATURES.add("time_away", DAYS)


class HistorySource(Source):
    name = "history"
    features = FEATURES
    learns_from = "likes"
    describes = True

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._items = model.items
        self._best, self._numbering = empty_best(), empty_numbering()
        self._columns = np.zeros(MOST_NUMBERED, "i8")

    def idle(self, queries: Queries) -> bool:
        return not len(queries.purchases)

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        found = Evidence.empty(len(queries.asked) * PROPOSED)
        return found[: _propose(queries, self._items.rows, self._best, found)]

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        _describe(queries, shortlists, self._items.rows, self._numbering, self._columns, values)


@inline
def _order_count(purchases: ArrayOf[Purchase]) -> int:
    orders = 0
    for purchase in purchases:
        orders = max(orders, i8(purchase.order))
    return orders


@inline
def _share(purchase: Purchase, orders: int, sums: Floats, fade: float) -> float:
    """The share of the customer's orders that held the item, the later ones counting more."""
    held = f4(0)
    for byte in range(REMEMBERED_ORDERS // 8 - 1, -1, -1):
        held = held * f4(fade**8) + sums[(purchase.recent >> 8 * byte) & 0xFF]
    return f4(held * fade ** (orders - i8(purchase.order)) * (1 - fade) / (1 - fade ** (orders + 1)))


@inline
def _chance(purchase: Purchase, orders: int, item: ItemRow) -> float:
    """A first guess that the next order holds it. It is zero for what nobody has ever bought again."""
    again = i8(purchase.times) - 1
    habit = (again + 2 * item.rebuyers / (item.buyers + 1)) / (again + 2)
    return _share(purchase, orders, SLOW_SUMS, SLOW) * habit


@direct
def _propose(queries: Queries, items: Rows, best: Best, found: ArrayOf[Evidence]) -> int:
    written = 0
    for asked in range(len(queries.asked)):
        query = queries.asked[asked]
        purchases = queries.purchases[query.purchases : query.purchases_end]
        orders, count = _order_count(purchases), 0
        most, weight = (PROPOSED_IN_SESSION, 1) if in_session(query) else (PROPOSED, 30)
        for purchase in purchases:
            is_live = purchase.times > 1 or orders - i8(purchase.order) < REMEMBERED_ORDERS
            slot = find(items, purchase.item) if is_live else -1
            chance = _chance(purchase, orders, items.headers[slot]) if slot >= 0 else 0.0
            if chance > 0:
                count = offer(best.values, best.ids, count, most, chance, slot)
        for n in range(count):
            item, evidence = items.headers[best.ids[n]], found[written + n]
            evidence.item = evidence.body[0] = item.key
            evidence.body[1] = evidence.reason = 0
            evidence.query = asked
            evidence.strength = weight * best.values[n]
            evidence.claim = weight * best.values[n] + 1e-5
            evidence.support = item.rebuyers
            evidence.confidence = item.rebuyers / max(item.buyers, item.rebuyers, 1)
        written += count
    return written


@inline
def _short(key: int) -> int:
    return i8(u8(key) >> u8(33))


@inline
def _describe_purchase(purchase: Purchase, orders: int, item: ItemRow, now: float, values: Floats) -> None:
    since = max(now - purchase.last, 0.0)
    values[BOUGHT] = 1
    values[TIMES] = purchase.times
    values[QUICK_SHARE] = _share(purchase, orders, QUICK_SUMS, QUICK)
    values[SLOW_SHARE] = _share(purchase, orders, SLOW_SUMS, SLOW)
    values[CHANCE] = _chance(purchase, orders, item)
    values[ORDERS_SINCE] = orders - i8(purchase.order)
    values[TIME_SINCE] = since
    if purchase.times > 1:
        values[DUE] = since / (max(i8(purchase.last) - i8(purchase.first), HOUR) / (i8(purchase.times) - 1))


@direct
def _describe(
    queries: Queries, shortlists: Shortlists, items: Rows, numbering: Numbering, columns: Ints, values: Floats
) -> None:
    for n in range(shortlists.length):
        query, picks = queries.asked[shortlists.first + n], shortlists.picks[n, : shortlists.sizes[n]]
        purchases = queries.purchases[query.purchases : query.purchases_end]
        if not len(purchases) or not len(picks):
            continue
        restart(numbering)
        for column in range(len(picks)):
            columns[number(numbering, _short(picks[column].item))] = column
        orders, lines, latest = _order_count(purchases), 0, 0
        for purchase in purchases:
            lines += i8(purchase.times)
            latest = max(latest, i8(purchase.last))
            column = columns[number_of(numbering, _short(purchase.item))]
            if column < len(picks) and picks[column].item == purchase.item:
                item = items.headers[picks[column].slot]
                _describe_purchase(purchase, orders, item, query.now, values[n, :, column])
        for column in range(len(picks)):
            item = items.headers[picks[column].slot]
            values[n, REBUY_RATE, column] = item.rebuyers / (item.buyers + 3)
            values[n, ORDERS, column] = orders
            values[n, LOYALTY, column] = max(lines - len(purchases), 0) / (lines + 5)
            values[n, TIME_AWAY, column] = max(query.now - latest, 0.0)

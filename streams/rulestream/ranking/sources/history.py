"""The customer's own purchases: how often and how lately they bought an item, and whether it is due."""

import numpy as np

from rulestream.arrays.bits import popcount
from rulestream.arrays.compiled import direct, f4, i8, inline, inner, u8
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
# The ways to weigh a customer's orders. An item that is bought alone is likelier to be the very next thing
# than one among fifty, so the last two count a small order for more.
QUICKLY, SLOWLY, SMALL_FIRST, BY_LINE = range(4)
FADES = (0.7, 0.95, 0.96, 0.95)  # what an order counts, beside the one after it
SIZE_POWERS = (0.0, 0.0, 0.5, 1.0)
LONG_AGO = 0.001  # the share that each repeat keeps, however old it is

SHARE, COUNT, DAYS = Scale(30, 0.35), Scale(1, 0.4), Scale(1 / DAY, 0.2)
FEATURES = Features()
FEATURES.add("history")
TIMES = FEATURES.add("times_bought", COUNT)
SHARES = FEATURES.add("share_of_last_orders", SHARE)  # this and the next three follow FADES
FEATURES.add("share_of_recent_orders", SHARE)
FEATURES.add("share_of_small_orders", SHARE)
FEATURES.add("share_of_lines", SHARE)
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
        self._weights = np.zeros((len(FADES), REMEMBERED_ORDERS), "f4")

    def idle(self, queries: Queries) -> bool:
        return not len(queries.purchases)

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        found = Evidence.empty(len(queries.asked) * PROPOSED)
        return found[: _propose(queries, self._items.rows, self._weights, self._best, found)]

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        _describe(
            queries, shortlists, self._items.rows, self._weights, self._numbering, self._columns, values
        )


@inline
def _held(purchase: Purchase, orders: int) -> int:
    """Return a word whose bit n is set if the customer's nth order from the last held the item."""
    back = min(orders - i8(purchase.order), REMEMBERED_ORDERS)
    return (i8(purchase.recent) << back) & ((1 << REMEMBERED_ORDERS) - 1)


@inline
def _lowest(bits: int) -> int:
    return i8(popcount(u8((bits & -bits) - 1)))


@inner
def _weigh_orders(purchases: ArrayOf[Purchase], weights: Floats) -> int:
    """Write `weights[way, orders back]`, which add up to a little under 1. Return the number of orders."""
    orders = 0
    for purchase in purchases:
        orders = max(orders, i8(purchase.order))
    remembered = min(max(orders, 1), REMEMBERED_ORDERS)
    sizes = weights[BY_LINE]  # that way comes last
    for back in range(REMEMBERED_ORDERS):
        sizes[back] = 0
    for purchase in purchases:
        held = _held(purchase, orders)
        while held:
            sizes[_lowest(held)] += 1
            held &= held - 1
    for way in range(len(FADES)):
        faded, total, weight = f4(1), f4(0), f4(1)
        for back in range(remembered):
            weight = weights[way, back] = faded * max(sizes[back], f4(1)) ** f4(-SIZE_POWERS[way])
            total += weight
            faded *= f4(FADES[way])
        for back in range(remembered):
            weights[way, back] /= total + weight  # as if one more order had held none of the items
    return orders


@inline
def _share(purchase: Purchase, orders: int, weights: Floats) -> float:
    """The share of the customer's orders that held the item, by one way of weighing them."""
    held, share = _held(purchase, orders), f4(0)
    while held:
        share += weights[_lowest(held)]
        held &= held - 1
    return share


@inline
def _chance(purchase: Purchase, orders: int, item: ItemRow, weights: Floats) -> float:
    """A first guess that the next order holds it. It is zero for what nobody has ever bought again."""
    again = i8(purchase.times) - 1
    habit = (again + 2 * item.rebuyers / (item.buyers + 1)) / (again + 2)
    return (_share(purchase, orders, weights[SMALL_FIRST]) + again * LONG_AGO) * habit


@direct
def _propose(queries: Queries, items: Rows, weights: Floats, best: Best, found: ArrayOf[Evidence]) -> int:
    written = 0
    for asked in range(len(queries.asked)):
        query = queries.asked[asked]
        purchases = queries.purchases[query.purchases : query.purchases_end]
        orders, count = _weigh_orders(purchases, weights), 0
        most, weight = (PROPOSED_IN_SESSION, 1) if in_session(query) else (PROPOSED, 30)
        for purchase in purchases:
            is_live = purchase.times > 1 or orders - i8(purchase.order) < REMEMBERED_ORDERS
            slot = find(items, purchase.item) if is_live else -1
            chance = _chance(purchase, orders, items.headers[slot], weights) if slot >= 0 else 0.0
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
def _describe_purchase(
    purchase: Purchase, orders: int, weights: Floats, item: ItemRow, now: float, values: Floats
) -> None:
    since = max(now - purchase.last, 0.0)
    values[BOUGHT] = 1
    values[TIMES] = purchase.times
    for way in range(len(FADES)):
        values[SHARES + way] = _share(purchase, orders, weights[way])
    values[CHANCE] = _chance(purchase, orders, item, weights)
    values[ORDERS_SINCE] = orders - i8(purchase.order)
    values[TIME_SINCE] = since
    if purchase.times > 1:
        values[DUE] = since / (max(i8(purchase.last) - i8(purchase.first), HOUR) / (i8(purchase.times) - 1))


@direct
def _describe(
    queries: Queries,
    shortlists: Shortlists,
    items: Rows,
    weights: Floats,
    numbering: Numbering,
    columns: Ints,
    values: Floats,
) -> None:
    for n in range(shortlists.length):
        query, picks = queries.asked[shortlists.first + n], shortlists.picks[n, : shortlists.sizes[n]]
        purchases = queries.purchases[query.purchases : query.purchases_end]
        if not len(purchases) or not len(picks):
            continue
        restart(numbering)
        for column in range(len(picks)):
            columns[number(numbering, _short(picks[column].item))] = column
        orders, lines, latest = _weigh_orders(purchases, weights), 0, 0
        for purchase in purchases:
            lines += i8(purchase.times)
            latest = max(latest, i8(purchase.last))
            column = columns[number_of(numbering, _short(purchase.item))]
            if column < len(picks) and picks[column].item == purchase.item:
                item = items.headers[picks[column].slot]
                _describe_purchase(purchase, orders, weights, item, query.now, values[n, :, column])
        for column in range(len(picks)):
            item = items.headers[picks[column].slot]
            values[n, REBUY_RATE, column] = item.rebuyers / (item.buyers + 3)
            values[n, ORDERS, column] = orders
            values[n, LOYALTY, column] = max(lines - len(purchases), 0) / (lines + 5)
            values[n, TIME_AWAY, column] = max(query.now - latest, 0.0)

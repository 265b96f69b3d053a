"""What a query may not be shown, and filling a short list with what it may."""

from rulestream.arrays.compiled import Array, Row, inline, tight, u8
from rulestream.arrays.rows import find, prefetch_row
from rulestream.arrays.select import cut, offer
from rulestream.model.catalogue import on_offer
from rulestream.model.trending import COMPLETE_BELOW, trend_of
from rulestream.ranking import picks
from rulestream.ranking.candidates import Pool, place_of
from rulestream.ranking.features import Shortlist
from rulestream.ranking.queries import Queries
from rulestream.ranking.view import View

SHORTLIST = 128  # candidates that the ranker scores, unless the list is longer
TIE = 1e-9 / 2**64
NEW_EVERY, NEW_FROM_TOP = 16, 10  # one list in so many, if it is this long, ends with a new item


@inline
def _allowed(queries: Queries, query: Row, key: int) -> bool:
    if query.allowed < 0:
        return True
    low, high = query.allowed, query.allowed_end
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if queries.keys[middle] < key else (low, middle)
    return bool(low < query.allowed_end and queries.keys[low] == key)


@inline
def _slot_if_offered(view: View, key: int, time: float) -> int:
    return find(view.items, key) if on_offer(view.listed, view.options.catalogue_only, key, time) else -1


@inline
def _left_out_count(query: Row) -> int:
    seen = 0 if query.include_seen else query.clicks_end - query.clicks + query.ratings_end - query.ratings
    return int(query.excluded_end - query.excluded + seen)


@inline
def _left_out(queries: Queries, query: Row, n: int) -> int:
    """The nth of what was excluded, clicked or rated. A purchase alone leaves nothing out."""
    if n < query.excluded_end - query.excluded:
        return queries.keys[query.excluded + n]
    n -= query.excluded_end - query.excluded
    if n < query.clicks_end - query.clicks:
        return queries.clicks[query.clicks + n].item
    rated = queries.ratings[query.ratings + n - (query.clicks_end - query.clicks)]
    return rated.item if rated.explicit else u8(0)


@tight
def shortlist(view: View, queries: Queries, query: Row, pool: Pool, short: Shortlist) -> int:
    """Keep the most promising of the candidates that may be shown, and return how many."""
    for n in range(_left_out_count(query)):
        pool.worth[place_of(pool, _left_out(queries, query, n))] = 0
    if query.allowed >= 0:
        for at in range(1, pool.size[0]):
            pool.worth[at] *= _allowed(queries, query, pool.found[at].key)
    most = max(SHORTLIST, query.top)
    while True:
        # Looking an item up is slow, so that is done after the cut, which is made again if many fail.
        count, size = cut(pool.worth, pool.size[0], most, short.tally, short.places), 0
        for depth in range(2):
            for n in range(count):
                prefetch_row(view.items, pool.found[short.places[n]].key, depth)
        for n in range(count):
            at = short.places[n]
            short.places[size], short.slots[size] = at, _slot_if_offered(view, pool.found[at].key, query.time)
            if short.slots[size] >= 0:
                size += 1
            else:
                pool.worth[at] = 0
        if count < most or size >= max(query.top, most // 2):
            return size


@tight
def bar(
    view: View, queries: Queries, query: Row, entries: Array, start: int, size: int, barred: Array
) -> None:
    """Mark the slots of what is left out or in the list already. The last of `barred` is today's mark."""
    barred[-1] += 1
    count = _left_out_count(query)
    for n in range(count + size):
        key = _left_out(queries, query, n) if n < count else entries[start + n - count].item
        barred[find(view.items, key)] = barred[-1]


@inline
def _open_slot(view: View, key: int, time: float, barred: Array) -> int:
    slot = _slot_if_offered(view, key, time)
    return -1 if barred[slot] == barred[-1] else slot


@tight
def trending(view: View, queries: Queries, query: Row, wanted: int, barred: Array, pool: Pool) -> int:
    """After `bar`, leave the best open slots in `pool.ids` and their trends in `pool.values`."""
    count, half_life = 0, view.options.half_life
    for key in view.trending:
        slot = _open_slot(view, key, query.time, barred) if _allowed(queries, query, key) else -1
        if slot >= 0:
            trend = trend_of(view.items.headers[slot], query.now, half_life)
            count = offer(pool.values, pool.ids, count, wanted, trend, slot)
            if count == wanted:
                return count
    if len(view.trending) < COMPLETE_BELOW:
        return count
    count, everything = 0, query.allowed < 0
    for n in range(view.items.tally[0].slots if everything else query.allowed_end - query.allowed):
        key = view.items.headers[n].key if everything else queries.keys[query.allowed + n]
        slot = _open_slot(view, key, query.time, barred)
        if slot >= 0:
            trend = trend_of(view.items.headers[slot], query.now, half_life)
            trend *= 1 - key * TIE  # slots differ from one copy of the model to the next
            count = offer(pool.values, pool.ids, count, wanted, trend, slot)
    return count


@inline
def _draw(query: Row) -> int:
    return int((query.visitor ^ query.chosen) >> u8(40)) + int(query.now)


@inline
def explores(view: View, query: Row) -> bool:
    """In a small catalogue, a new item is seen soon enough without help."""
    large = view.items.tally[0].rows >= 5 * query.top
    return bool(query.top >= NEW_FROM_TOP and query.allowed < 0 and large and _draw(query) % NEW_EVERY == 0)


@tight
def give_a_chance(view: View, query: Row, barred: Array, pick: Row) -> None:
    """After `bar`, put a brand-new item in this entry's place."""
    for n in range(len(view.newest)):
        slot = _open_slot(
            view, view.newest[(_draw(query) // NEW_EVERY + n) % len(view.newest)], query.time, barred
        )
        if slot >= 0:
            pick.item = view.items.headers[slot].key
            picks.by_itself(pick, view.items.headers[slot], picks.NEW)
            return

"""Filling a short list with trending items, and now and then ending a full one with a new item."""

from rulestream.arrays.compiled import direct, inline, tight, u8
from rulestream.arrays.select import offer
from rulestream.model.trending import COMPLETE_BELOW, trend_of
from rulestream.ranking.explain import NEW
from rulestream.ranking.filters import Barred, bar, bar_for, open_slot
from rulestream.ranking.lists import BY_STEP, BY_TREND, Lists, Pick, Span, put_plain
from rulestream.ranking.pool import Best
from rulestream.ranking.queries import ABSENT, Queries, Query
from rulestream.ranking.view import View

TIE = 1e-9 / 2**64
NEW_EVERY, NEW_FROM_TOP = 16, 10  # one list in so many, if it is this long, ends with a new item


@tight
def _trending(view: View, queries: Queries, query: Query, wanted: int, barred: Barred, best: Best) -> int:
    """Leave the best open slots and their trends in `best`, and return how many."""
    count, half_life = 0, view.options.half_life
    for key in view.trending:
        slot = open_slot(view, queries, query, barred, key)
        if slot >= 0:
            trend = trend_of(view.items.headers[slot], query.now, half_life)
            count = offer(best.values, best.ids, count, wanted, trend, slot)
            if count == wanted:
                return count
    if len(view.trending) < COMPLETE_BELOW:
        return count
    count, everything = 0, query.allowed == ABSENT
    for n in range(view.items.tally[0].slots if everything else query.allowed_end - query.allowed):
        key = view.items.headers[n].key if everything else queries.keys[query.allowed + n]
        slot = open_slot(view, queries, query, barred, key)
        if slot >= 0:
            trend = trend_of(view.items.headers[slot], query.now, half_life)
            trend *= 1 - key * TIE  # slots differ from one copy of the model to the next
            count = offer(best.values, best.ids, count, wanted, trend, slot)
    return count


@inline
def _add_trending(
    view: View, queries: Queries, query: Query, lists: Lists, span: Span, barred: Barred, best: Best
) -> None:
    count = _trending(view, queries, query, query.top - span.size, barred, best)
    end = span.start + span.size
    ceiling = lists.picks[end - 1].score / 2 if span.size else 1.0
    for rank in range(count):
        pick, slot = lists.picks[end + rank], best.ids[rank]
        put_plain(pick, view.items.headers[slot].key, slot, BY_TREND, 0)
        pick.score = ceiling * best.values[rank] / best.values[0]
        bar(barred, slot)
    span.size += count


@inline
def _draw(query: Query) -> int:
    return int((query.visitor ^ query.chosen) >> u8(40)) + int(query.now)


@inline
def _explores(view: View, query: Query) -> bool:
    """In a small catalogue, a new item is seen soon enough without help."""
    large = view.items.tally[0].rows >= 5 * query.top
    unfiltered = query.allowed == ABSENT
    return bool(query.top >= NEW_FROM_TOP and unfiltered and large and _draw(query) % NEW_EVERY == 0)


@inline
def _give_a_chance(view: View, queries: Queries, query: Query, barred: Barred, pick: Pick) -> None:
    """Put a brand-new item in this pick's place."""
    for n in range(len(view.newest)):
        key = view.newest[(_draw(query) // NEW_EVERY + n) % len(view.newest)]
        slot = open_slot(view, queries, query, barred, key)
        if slot >= 0:
            put_plain(pick, key, slot, BY_STEP, NEW)
            return


@direct
def fill(view: View, queries: Queries, lists: Lists, barred: Barred, best: Best) -> None:
    for number in range(len(queries.asked)):
        query, span = queries.asked[number], lists.spans[number]
        if span.size == query.top and not _explores(view, query):
            continue
        bar_for(view, queries, query, lists, span, barred)
        if span.size < query.top:
            _add_trending(view, queries, query, lists, span, barred, best)
        if span.size == query.top and _explores(view, query):
            _give_a_chance(view, queries, query, barred, lists.picks[span.start + span.size - 1])

"""Choosing each list from its ranked candidates, and filling a short one with the leaders of an order.

Entries are taken one by one in an order that does not depend on `top`, and so pages join up.
"""

from typing import NamedTuple

from rulestream.arrays.compiled import direct, flag, i8, inline, inner, u8
from rulestream.arrays.rows import find
from rulestream.arrays.typed import Doubles, Keys
from rulestream.ranking.arrange.quotas import HAS_ROOM, PRODUCT_TAKEN, Taken, room_for, take, take_product
from rulestream.ranking.explain import NEW
from rulestream.ranking.filters import bar, bar_left_out, is_filtered, open_slot, prefetch_item
from rulestream.ranking.lists import BY_STEP, Lists, Span, put_plain
from rulestream.ranking.queries import Queries, Query
from rulestream.ranking.view import View

NEW_EVERY, NEW_PLACE = 16, 10  # one list in so many has a hardly tried item in this place
NEW_FROM_ITEMS = 50  # in a smaller catalogue, a new item is seen soon enough without help
AHEAD = 4  # leaders whose rows are on their way into the cache


class Filler(NamedTuple):
    keys: Keys  # best first
    merits: Doubles
    reason: int


class Choice(NamedTuple):
    """One list being chosen."""

    model: View  # numba keeps the name `view` for itself
    queries: Queries
    query: Query
    taken: Taken
    lists: Lists
    span: Span


@inline
def _admit(choice: Choice, key: int, with_quotas: bool) -> int:
    """Return the slot of an item that may join the list, and count it as in it; or return -1."""
    view, queries, query, taken, _, _ = choice
    slot = open_slot(view, queries, query, taken.barred, key)
    if slot >= 0 and with_quotas and (view.variants or query.where_end < query.quotas_end):
        if room_for(view, queries, query, taken, key) != HAS_ROOM:
            return -1
        take(view, queries, query, taken, key)
    bar(taken.barred, slot)
    return slot


@inner
def begin(choice: Choice, ranked: Lists, number: int) -> None:
    """Count as taken the products in hand, the pins, and what the list holds already.

    A pin that may not be shown gets the slot -1. The others are put in their places later.
    """
    view, queries, query, taken, lists, span = choice
    bar_left_out(view, queries, query, taken.barred)
    for n in range(query.in_hand, query.in_hand_end if view.variants else query.in_hand):
        listing = find(view.listed, queries.keys[n])
        if not query.include_seen or (listing >= 0 and view.listed.headers[listing].product):
            take_product(view, taken, queries.keys[n])
    for n in range(query.pins + span.size):
        is_pin = n < query.pins
        pick = (
            ranked.picks[ranked.spans[number].start + n]
            if is_pin
            else lists.picks[span.start + n - query.pins]
        )
        if is_pin:
            is_twin = room_for(view, queries, query, taken, pick.item) == PRODUCT_TAKEN
            pick.slot = -1 if is_twin else open_slot(view, queries, query, taken.barred, pick.item)
        if pick.slot >= 0 and taken.barred.marks[pick.slot] != taken.barred.mark[0]:
            bar(taken.barred, pick.slot)
            take(view, queries, query, taken, pick.item)


@inner
def _take_ranked(choice: Choice, ranked: Lists, start: int, end: int, size: int) -> None:
    """Take of a run of ranked picks until the list has this size."""
    picks, span = choice.lists.picks, choice.span
    for n in range(start, end):
        if span.size >= size:
            break
        if _admit(choice, ranked.picks[n].item, True) >= 0:
            picks[span.start + span.size] = ranked.picks[n]
            span.size += 1


@inner
def _take_filler(choice: Choice, filler: Filler, size: int, with_quotas: bool) -> None:
    """Scores go on from half of the last entry's, in proportion to merit."""
    picks, span = choice.lists.picks, choice.span
    scale = -1.0
    for n in range(len(filler.keys)):
        if span.size >= size:
            break
        for depth in range(3):
            prefetch_item(
                choice.model, filler.keys[min(n + (3 - depth) * AHEAD, len(filler.keys) - 1)], depth
            )
        slot = _admit(choice, filler.keys[n], with_quotas)
        if slot >= 0:
            end = span.start + span.size
            if scale < 0:
                scale = (picks[end - 1].score / 2 if span.size else 1.0) / filler.merits[n]
            put_plain(picks[end], filler.keys[n], slot, BY_STEP, filler.reason)
            picks[end].score = scale * filler.merits[n]
            span.size += 1


@inline
def _draw(view: View, query: Query) -> int:
    """It changes when something is learned, and not from one page of a list to the next."""
    return i8((query.visitor ^ query.chosen) >> u8(40)) + i8(view.latest)


@inline
def _explores(view: View, query: Query) -> bool:
    large = view.items.tally[0].rows >= NEW_FROM_ITEMS
    return query.top >= NEW_PLACE and large and not is_filtered(query) and _draw(view, query) % NEW_EVERY == 0


@inline
def _give_a_chance(choice: Choice) -> None:
    keys = choice.model.untried
    first = _draw(choice.model, choice.query) // NEW_EVERY % max(len(keys), 1)
    for start in (first, 0):
        _take_filler(
            choice,
            Filler(keys[start:], choice.model.untried_merits[start:], i8(NEW)),
            i8(NEW_PLACE),
            flag(True),
        )


@direct
def choose(
    view: View, queries: Queries, ranked: Lists, filler: Filler, explore: bool, taken: Taken, lists: Lists
) -> int:
    """Make the lists, and return how many are short. Ranked picks are the pins, the fresh, and the rest."""
    short = 0
    for number in range(len(queries.asked)):
        query, span, found = queries.asked[number], lists.spans[number], ranked.spans[number]
        span.start = query.start
        span.size = 0
        explores = explore and _explores(view, query)
        if not query.top or (found.size == query.top == query.depth and not explores):
            for n in range(query.top):  # the shortlist has been filtered, and nothing else is asked
                lists.picks[span.start + n] = ranked.picks[found.start + n]
            span.size = query.top
            continue
        choice = Choice(view, queries, query, taken, lists, span)
        begin(choice, ranked, number)
        fresh = found.start + i8(query.pins)
        rest = fresh + query.fresh
        _take_ranked(choice, ranked, fresh, rest, i8(min(query.fresh_slots, query.top)))
        for size in (NEW_PLACE - 1 if explores else 0, i8(query.top)):
            if size > NEW_PLACE - 1 == span.size and explores:
                _give_a_chance(choice)
            _take_ranked(choice, ranked, rest, found.start + i8(found.size), size)
            _take_filler(choice, filler, size, flag(True))
        for n in range(span.start + span.size - 1, span.start, -1):  # scores never rise along a list
            lists.picks[n - 1].score = max(lists.picks[n - 1].score, lists.picks[n].score)
        short += span.size < query.top
    return short


@direct
def fill_up(
    view: View,
    queries: Queries,
    ranked: Lists,
    filler: Filler,
    number: int,
    taken: Taken,
    lists: Lists,
    size: int,
) -> bool:
    """Add to one query's list, or with a `size` to its ranked candidates. Say whether that is full now."""
    query = queries.asked[number]
    target = ranked if size else lists
    span, wanted = target.spans[number], size or i8(query.top)
    choice = Choice(view, queries, query, taken, target, span)
    if span.size < wanted:
        begin(choice, ranked, number)
        _take_filler(choice, filler, wanted, not size)
    return span.size >= wanted

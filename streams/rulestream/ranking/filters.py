"""The one place that decides whether a query may be shown an item.

An item may be shown if `offered_slot` finds it and it is none of those that `left_out` lists.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import direct, inline, inner, u8
from rulestream.arrays.rows import Rows, find, prefetch_row
from rulestream.arrays.typed import Ints, Keys
from rulestream.mining.sieve import Sieve, passes
from rulestream.model.catalogue import is_public, on_offer
from rulestream.ranking.queries import ABSENT, Queries, Query
from rulestream.ranking.view import View


@inline
def public_slot(view: View, key: int, time: float) -> int:
    """Return the slot of an item that anybody may be shown at this time, or -1."""
    slot = find(view.items, key) if on_offer(view.listed, view.options.catalogue_only, key, time) else -1
    return (
        slot
        if slot >= 0 and is_public(view.listed, view.items.headers[slot], view.options.min_visitors)
        else -1
    )


@inline
def sieve_of(listed: Rows, queries: Queries, query: Query) -> Sieve:
    """Return the query's `where` and `candidates`, for a source to search within."""
    where = queries.conditions[query.where : query.where_end]
    return Sieve(listed, where, queries.keys[query.allowed : query.allowed_end], query.allowed != ABSENT)


@inline
def is_filtered(query: Query) -> bool:
    return query.allowed != ABSENT or query.where < query.where_end


@inline
def allowed(view: View, queries: Queries, query: Query, key: int) -> bool:
    """Say whether an item passes the query's `candidates` and `where`."""
    return not is_filtered(query) or passes(sieve_of(view.listed, queries, query), key)


@inline
def offered_slot(view: View, queries: Queries, query: Query, key: int) -> int:
    """Return the slot of a public item that passes the query's own filters, or -1."""
    return public_slot(view, key, query.time) if allowed(view, queries, query, key) else -1


@inline
def left_out_count(query: Query) -> int:
    seen = 0 if query.include_seen else query.clicks_end - query.clicks + query.ratings_end - query.ratings
    return int(query.excluded_end - query.excluded + seen)


@inline
def left_out(queries: Queries, query: Query, n: int) -> int:
    """Return the nth of what was excluded, clicked or rated. What was bought is among the excluded."""
    if n < query.excluded_end - query.excluded:
        return queries.keys[query.excluded + n]
    n -= query.excluded_end - query.excluded
    if n < query.clicks_end - query.clicks:
        return queries.clicks[query.clicks + n].item
    rated = queries.ratings[query.ratings + n - (query.clicks_end - query.clicks)]
    return rated.item if rated.explicit else u8(0)


class Barred(NamedTuple):
    """The items that a step may not add to one list. A new mark unbars them all at a stroke."""

    marks: Ints  # by slot
    mark: Ints  # one element


def nothing_barred(slots: int, mark: Ints) -> Barred:
    return Barred(np.zeros(slots, "i8"), mark)


@inline
def bar(barred: Barred, slot: int) -> None:
    if slot >= 0:
        barred.marks[slot] = barred.mark[0]


@inner
def bar_left_out(view: View, queries: Queries, query: Query, barred: Barred) -> None:
    """Start on a list: bar what the query leaves out, and nothing else."""
    barred.mark[0] += 1
    for n in range(left_out_count(query)):
        bar(barred, find(view.items, left_out(queries, query, n)))


@inline
def open_slot(view: View, queries: Queries, query: Query, barred: Barred, key: int) -> int:
    """After `bar_left_out`, return the slot of an item that may be added to the list, or -1."""
    slot = offered_slot(view, queries, query, key)
    return -1 if slot < 0 or barred.marks[slot] == barred.mark[0] else slot


@inline
def prefetch_item(view: View, key: int, depth: int) -> None:
    """Fetch ahead what `offered_slot` will read, as `prefetch_row` does."""
    prefetch_row(view.listed, key, depth)
    if depth < 2:
        prefetch_row(view.items, key, depth)


@direct
def find_showable(view: View, queries: Queries, number: int, barred: Barred, keys: Keys, places: Ints) -> int:
    """Fill `places` with those of the first keys that may be shown, each item once, and return how many."""
    query = queries.asked[number]
    bar_left_out(view, queries, query, barred)
    count = 0
    for n in range(len(keys)):
        if count == len(places):
            break
        slot = open_slot(view, queries, query, barred, keys[n])
        if slot >= 0:
            bar(barred, slot)
            places[count] = n
            count += 1
    return count


@direct
def _try_all(listed: Rows, queries: Queries, number: int, keys: Keys, passed: npt.NDArray[np.bool_]) -> None:
    sieve = sieve_of(listed, queries, queries.asked[number])
    for n in range(len(keys)):
        passed[n] = passes(sieve, keys[n])


def passing(listed: Rows, queries: Queries, number: int, keys: Keys) -> npt.NDArray[np.bool_]:
    """Say of each item whether it passes a query's `where` and `candidates`."""
    passed = np.empty(len(keys), bool)
    _try_all(listed, queries, number, np.array(keys, "u8"), passed)
    return passed

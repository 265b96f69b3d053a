"""One pass over a batch of queries: each is either answered with a list or learned from."""

from typing import NamedTuple

from rulestream.arrays.compiled import Array, Row, i8, inline, tight
from rulestream.arrays.select import offer
from rulestream.ranking import picks
from rulestream.ranking.candidates import (
    BY_HOP,
    BY_LIKED,
    BY_METHOD,
    BY_NOTHING,
    BY_REVISIT,
    Pool,
    gather,
    in_session,
)
from rulestream.ranking.features import Shortlist, describe, describe_method
from rulestream.ranking.filters import bar, explores, give_a_chance, shortlist, trending
from rulestream.ranking.queries import Queries
from rulestream.ranking.ranker import Activity, learn, score
from rulestream.ranking.view import View


class Found(NamedTuple):
    """The other methods' evidence, in order of query."""

    evidence: Array
    methods: Array


class Desk(NamedTuple):
    """Working space, used again for every query."""

    pool: Pool
    short: Shortlist
    activity: Activity
    barred: Array  # one longer than the model has slots


class Lists(NamedTuple):
    entries: Array  # PICK
    ends: Array  # where each query's entries end


@inline
def _explain(view: View, found: Found, candidate: Row, item: Row, pick: Row) -> None:
    if candidate.by == BY_METHOD:
        picks.by_method(pick, found.methods[candidate.at], found.evidence[candidate.at])
    elif candidate.by == BY_REVISIT and item.repeats:
        picks.by_revisit(pick, item)
    elif candidate.by == BY_REVISIT or candidate.by == BY_NOTHING:
        picks.by_itself(pick, item, picks.TRENDING)
    else:
        body, rule = view.items.headers[candidate.body], view.items.cells[candidate.at]
        picks.by_rule(pick, body, rule, candidate.by == BY_LIKED)
        if candidate.by == BY_HOP:
            pick.source = picks.SECOND_HOP


@tight
def _choose(view: View, found: Found, desk: Desk, size: int, top: int, entries: Array, start: int) -> int:
    pool, count = desk.pool, 0
    for n in range(size):
        count = offer(pool.values, pool.ids, count, top, desk.activity.scores[n], n)
    for rank in range(count):
        n, pick = pool.ids[rank], entries[start + rank]
        candidate = pool.found[desk.short.places[n]]
        pick.item, pick.score = candidate.key, pool.values[rank]
        _explain(view, found, candidate, view.items.headers[desk.short.slots[n]], pick)
    return count


@tight
def _fill(view: View, queries: Queries, query: Row, desk: Desk, entries: Array, start: int, size: int) -> int:
    """Fill a short list with trending items; now and then, end a full one with a new item."""
    if size == query.top and not explores(view, query):
        return size
    bar(view, queries, query, entries, start, size, desk.barred)
    count = (
        trending(view, queries, query, query.top - size, desk.barred, desk.pool) if size < query.top else 0
    )
    ceiling = entries[start + size - 1].score / 2 if size else 1.0
    for rank in range(count):
        pick, item = entries[start + size + rank], view.items.headers[desk.pool.ids[rank]]
        pick.item, pick.score = item.key, ceiling * desk.pool.values[rank] / desk.pool.values[0]
        picks.by_itself(pick, item, picks.TRENDING)
        desk.barred[desk.pool.ids[rank]] = desk.barred[-1]
    if size + count == query.top and explores(view, query):
        give_a_chance(view, query, desk.barred, entries[start + query.top - 1])
    return size + count


@tight
def make_lists(view: View, queries: Queries, found: Found, networks: Array, desk: Desk, lists: Lists) -> None:
    pool, short, first, written = desk.pool, desk.short, 0, 0
    for number in range(len(queries.asked)):
        query, last = queries.asked[number], first
        while last < len(found.evidence) and found.evidence[last].query == number:
            last += 1
        gather(view, queries, query, found.evidence, first, last, pool)
        size, chosen = shortlist(view, queries, query, pool, short), -1
        for n in range(size if query.target else 0):
            chosen = n if pool.found[short.places[n]].key == query.target else chosen
        network = networks[0 if in_session(query) else 1]
        if size and (chosen >= 0 or not query.target):
            describe(view, queries, query, pool, short, size)
            for n in range(first, last):
                describe_method(pool, short, size, found.methods[n], found.evidence[n])
            score(network.weights if query.target else network.average, short.features, size, desk.activity)
        if chosen >= 0:
            learn(network, short.features, size, desk.activity, chosen)
        if query.target:
            network.lessons += 1
        else:
            count = _choose(view, found, desk, size, i8(query.top), lists.entries, written)
            written += _fill(view, queries, query, desk, lists.entries, written, count)
        lists.ends[number], first = written, last

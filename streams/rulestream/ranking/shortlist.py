"""From queries to shortlists: gather the candidates, filter them, and describe the most promising.

The three run one after another for each query, while its pool is still in the processor's cache.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import direct, f4, i8, inline, inner, u8
from rulestream.arrays.rows import prefetch_row
from rulestream.arrays.select import GRADES, cut, log2, offer, place_among
from rulestream.arrays.typed import ArrayOf, Bytes, Floats, Ints
from rulestream.ranking import features
from rulestream.ranking.filters import (
    allowed,
    is_filtered,
    left_out,
    left_out_count,
    prefetch_item,
    public_slot,
)
from rulestream.ranking.gather import gather
from rulestream.ranking.layout import Matrix
from rulestream.ranking.lists import WIDTH, Lists, Pick, Proposals, Shortlists
from rulestream.ranking.pool import MAX_CANDIDATES, Pool, place_of
from rulestream.ranking.queries import ABSENT, Example, Queries, Query
from rulestream.ranking.variants import unite_variants
from rulestream.ranking.view import View

SHORTLIST = 128  # candidates that the ranker scores
SURELY_KEPT = SHORTLIST // 2  # it scores at least so many, if there are so many
DEEPEST = 2 * SHORTLIST  # with the runners-up, which follow in order of prescore
RULE_ROWS = len(features.OF_RULES)


class Kept(NamedTuple):
    """Scratch: the candidates of one query that passed the cut."""

    places: Ints  # in the pool
    columns: Bytes  # for each place in the pool, where it is among `places`, if it is
    grades: npt.NDArray[np.int32]  # for `cut`
    runners_up: ArrayOf[Pick]


def nothing_kept() -> Kept:
    places, columns = np.zeros(WIDTH + 1, "i8"), np.zeros(MAX_CANDIDATES, "u1")
    return Kept(places, columns, np.zeros(GRADES, "i4"), Pick.zeros(SHORTLIST))


@inline
def _leave_out(queries: Queries, query: Query, pool: Pool) -> None:
    for n in range(left_out_count(query)):
        pool.prescore[place_of(pool, left_out(queries, query, n))] = 0


@inner
def _filter(view: View, queries: Queries, query: Query, pool: Pool) -> None:
    """Put out of the running what the query leaves out or does not allow."""
    _leave_out(queries, query, pool)
    if view.variants:
        unite_variants(view, queries, query, pool)
        _leave_out(queries, query, pool)  # of the variants that have just become candidates
    if not is_filtered(query):
        return
    for depth in range(3):
        for at in range(1, pool.size[0]):
            prefetch_row(view.listed, pool.found[at].key, depth)
    for at in range(1, pool.size[0]):
        pool.prescore[at] *= allowed(view, queries, query, pool.found[at].key)


@inner
def _keep_best(view: View, time: float, pool: Pool, kept: Kept, picks: ArrayOf[Pick]) -> int:
    """Keep the most promising of the candidates that are public, and return how many."""
    while True:
        # Looking an item up is slow, so that is done after the cut, which is made again if many fail.
        count = cut(pool.prescore, pool.size[0], SHORTLIST, kept.grades, kept.places)
        for depth in range(2):
            for n in range(count):
                prefetch_item(view, pool.found[kept.places[n]].key, depth)
        size = 0
        for n in range(count):
            at = kept.places[n]
            found, pick = pool.found[at], picks[size]
            pick.slot = public_slot(view, found.key, time)
            if pick.slot < 0:
                pool.prescore[at] = 0
                continue
            pick.item = found.key
            pick.by = found.by
            pick.body = found.body
            pick.at = found.at
            pick.score = pool.prescore[at]
            kept.places[size] = at
            kept.columns[at] = size
            size += 1
        if count < SHORTLIST or size >= SURELY_KEPT:
            return size


@inline
def _add_runners_up(view: View, time: float, pool: Pool, kept: Kept, size: int, picks: ArrayOf[Pick]) -> int:
    """Write the best of the candidates that missed the shortlist, and return how many."""
    for n in range(size):
        pool.prescore[kept.places[n]] = 0
    count = _keep_best(view, time, pool, kept, kept.runners_up)
    for n in range(count):
        offer(pool.best.values, pool.best.ids, n, count, kept.runners_up[n].score, n)
    for n in range(count):
        picks[n] = kept.runners_up[pool.best.ids[n]]
    return count


@inline
def _column(pool: Pool, kept: Kept, size: int, key: int) -> int:
    """Return where an item is in the shortlist, or -1."""
    place = place_of(pool, key)
    column = i8(kept.columns[place])
    return column if column < size and kept.places[column] == place else -1


@inline
def _label(queries: Queries, example: Example, pool: Pool, kept: Kept, size: int, labels: Floats) -> bool:
    """Share the choice among the example's targets, and say whether any is in the shortlist."""
    for n in range(size):
        labels[n] = 0
    found = 0
    for n in range(example.targets, example.targets_end):
        target = pool.found[place_of(pool, queries.keys[n])]
        column = _column(pool, kept, size, pool.found[target.heir].key if target.heir else queries.keys[n])
        if column >= 0:
            labels[column] += 1
            found += 1
    for n in range(size if found > 1 else 0):
        labels[n] /= found
    return found > 0


@inner
def _describe(
    view: View,
    queries: Queries,
    query: Query,
    pool: Pool,
    kept: Kept,
    picks: ArrayOf[Pick],
    matrix: Matrix,
    x: Floats,
) -> None:
    """Write every feature of one shortlist, those of the sources as zero."""
    size = len(picks)
    of_item = x[matrix.item_row * WIDTH :]
    for n in range(size):
        found = pool.found[u8(kept.places[n])]
        item = view.items.headers[u8(picks[n].slot)]
        column = i8(np.uint8(n))  # known to be small, so that no index below needs a check of its sign
        features.describe_rules(x, column, found, item)
        features.describe_item(of_item, column, found, item, query.now, view.options.half_life)
    features.fade_trends(of_item, size, view.options.half_life)
    features.describe_visitor(x[matrix.visitor_row * WIDTH :], size, view, queries, query, pool)
    for feature in matrix.used:
        if RULE_ROWS <= feature.row < matrix.item_row:
            features.set_all(x, feature.row, size, 0.0)


@inline
def _first_for(proposals: Proposals, number: int) -> int:
    """Return where the evidence for this query, or for a later one, starts."""
    return place_among(proposals.evidence["query"], number)


@direct
def shortlist(
    view: View,
    queries: Queries,
    examples: ArrayOf[Example],
    proposals: Proposals,
    pool: Pool,
    kept: Kept,
    shortlists: Shortlists,
    matrix: Matrix,
    ranked: Lists,
) -> None:
    """Fill the shortlists and the matrix. An example that can teach nothing gets an empty shortlist.

    Runners-up go straight to `ranked`, behind the places that the shortlist will take there.
    """
    end = _first_for(proposals, shortlists.first)
    for n in range(shortlists.length):
        query = queries.asked[shortlists.first + n]
        start, end = end, _first_for(proposals, shortlists.first + n + 1)
        picks: ArrayOf[Pick] = shortlists.picks[n]  # type: ignore[assignment]
        gather(view, queries, query, proposals.evidence, start, end, pool)
        _filter(view, queries, query, pool)
        size = _keep_best(view, query.time, pool, kept, picks)
        if query.example != ABSENT:
            teaches = _label(queries, examples[query.example], pool, kept, size, shortlists.labels[n])
            size = size if teaches else 0
        shortlists.sizes[n] = size
        if size:
            x = matrix.values[n]
            _describe(view, queries, query, pool, kept, picks[:size], matrix, x)
            for at in range(start, end):
                column = _column(pool, kept, size, proposals.evidence[at].item)
                if column >= 0:
                    row = matrix.source_rows[proposals.sources[at]]
                    x[row * WIDTH + column] = log2(1 + 50 * proposals.evidence[at].strength) * f4(0.35)
        span = ranked.spans[shortlists.first + n]
        span.start = query.ranked
        span.size = 0
        if query.depth > size >= SURELY_KEPT:
            span.size = _add_runners_up(view, query.time, pool, kept, size, ranked.picks[span.start + size :])

"""The numbers that the ranker sees for each candidate, laid out a feature at a time for SIMD."""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, f4, i8, inline, tight, u8
from rulestream.arrays.rows import find
from rulestream.arrays.select import log2
from rulestream.mining.rules.support import TREND_SPANS, support_of
from rulestream.ranking.candidates import RECENT_CLICKS, Pool, in_session, place_of
from rulestream.ranking.queries import Queries
from rulestream.ranking.sources import METHODS as METHOD_SOURCES
from rulestream.ranking.view import View

WIDTH = 256  # the most candidates that reach the ranker
METHOD_COUNT = len(METHOD_SOURCES)

(
    # Sums of confidences, which the ranker sees on a log scale.
    LAST_FORWARD,
    LAST_BACKWARD,
    PREVIOUS,
    FORWARD,
    BACKWARD,
    TOGETHER,
    COSINE,
    RECENT,
    FRESH,
    HOP,
    HOP_COSINE,
    HOP_SEEDS,
    BACKGROUND,
    DISLIKED,
    *METHODS,
    # The candidate itself.
    FIRED,
    CLICKS,
    SUPPORT,
    TREND,
    TREND_LONGER,
    TREND_LONGEST,
    STALENESS,
    RECENCY,
    IS_LATEST,
    REPEAT_RATE,
    EARLIER,
    DISLIKE_RATE,
    # The visitor: these are the same for all candidates.
    LENGTH,
    BODY_SUPPORT,
    COHERENCE,
    CAME_BACK,
    REPEATS,
    FEATURES,
) = range(32 + METHOD_COUNT)
FIRST_METHOD = METHODS[0]

# The linear weights that a new site starts with.
PRIOR = {
    LAST_FORWARD: 0.5,
    FORWARD: 0.7,
    BACKWARD: 0.2,
    TOGETHER: 0.4,
    COSINE: 0.4,
    HOP: 0.6,
    BACKGROUND: 0.5,
    DISLIKED: -0.3,
    **dict.fromkeys(METHODS, 0.4),
    FIRED: 0.5,
    TREND: 0.1,
    TREND_LONGER: 0.1,
    RECENCY: 1.0,
    DISLIKE_RATE: -1.0,
}


class Shortlist(NamedTuple):
    places: Array  # in the pool
    slots: Array  # in the model
    columns: Array  # for each place in the pool, where it is here, if it is
    features: Array  # flat: feature f of candidate n is at f * WIDTH + n
    tally: Array  # scratch for `cut`


def empty_shortlist(pool: Pool) -> Shortlist:
    places, slots, tally = np.zeros(WIDTH + 1, "i8"), np.zeros(WIDTH, "i8"), np.zeros(512, "i4")
    return Shortlist(places, slots, np.zeros(len(pool.found), "u1"), np.zeros(FEATURES * WIDTH, "f4"), tally)


@inline
def _copy(x: Array, n: int, found: Row, item: Row, age: float) -> None:
    support = f4(support_of(item))
    rarity = f4(1) / np.sqrt(support + f4(1))
    x[LAST_FORWARD * WIDTH + n], x[FORWARD * WIDTH + n] = found.last_forward, found.forward
    x[LAST_BACKWARD * WIDTH + n], x[BACKWARD * WIDTH + n] = found.last_backward, found.backward
    x[PREVIOUS * WIDTH + n], x[TOGETHER * WIDTH + n] = found.previous, found.together
    x[COSINE * WIDTH + n], x[HOP_COSINE * WIDTH + n] = found.cosine * rarity, found.hop_cosine * rarity
    x[RECENT * WIDTH + n], x[FRESH * WIDTH + n] = found.recent, found.fresh
    x[HOP * WIDTH + n], x[HOP_SEEDS * WIDTH + n] = found.hop, found.hop_seeds
    x[BACKGROUND * WIDTH + n] = found.background
    x[DISLIKED * WIDTH + n], x[FIRED * WIDTH + n] = found.disliked, found.fired
    x[CLICKS * WIDTH + n], x[RECENCY * WIDTH + n] = found.clicks, found.recency
    x[IS_LATEST * WIDTH + n], x[EARLIER * WIDTH + n] = found.recency == 1, found.earlier
    x[REPEAT_RATE * WIDTH + n] = f4(found.clicks > 0) * f4(3) * f4(item.repeats) / (support + f4(3))
    x[DISLIKE_RATE * WIDTH + n] = f4(item.dislikes) / (support + f4(item.dislikes) + f4(2))
    x[SUPPORT * WIDTH + n], x[STALENESS * WIDTH + n] = support, age
    for span in range(len(TREND_SPANS)):
        x[(TREND + span) * WIDTH + n] = item.trend[span]


@inline
def _compress(x: Array, feature: int, size: int, gain: float, scale: float) -> None:
    for n in range(size):
        at = u8(feature * WIDTH + n)
        x[at] = log2(f4(1) + x[at] * f4(gain)) * f4(scale)


@inline
def _fade(x: Array, span: int, size: int) -> None:
    for n in range(size):
        at, age = u8((TREND + span) * WIDTH + n), x[u8(STALENESS * WIDTH + n)]
        x[at] = max(log2(x[at]) - age / f4(TREND_SPANS[span]), f4(-3)) * f4(0.25)


@inline
def _set(x: Array, feature: int, size: int, value: float) -> None:
    for n in range(size):
        x[u8(feature * WIDTH + n)] = f4(value)


@inline
def _describe_visitor(view: View, queries: Queries, query: Row, pool: Pool, x: Array, size: int) -> None:
    length, latest, repeats = query.ratings_end - query.ratings, u8(0), f4(0)
    if in_session(query):
        length, latest = query.clicks_end - query.clicks, queries.clicks[query.clicks_end - 1].item
        for n in range(max(query.clicks, query.clicks_end - RECENT_CLICKS), query.clicks_end):
            repeats += 1 - 1 / max(pool.found[place_of(pool, queries.clicks[n].item)].clicks, 1)
    elif length:
        latest = queries.ratings[query.ratings_end - 1].item
    slot, place = find(view.items, latest), place_of(pool, latest)
    _set(x, LENGTH, size, log2(1 + length) * 0.3)
    _set(x, BODY_SUPPORT, size, log2(1 + support_of(view.items.headers[slot])) * 0.2 if slot >= 0 else 0.0)
    _set(x, COHERENCE, size, log2(1 + 200 * pool.found[place].together) * 0.28 if place else 0.0)
    _set(x, CAME_BACK, size, 1.0 if pool.found[place].clicks > 1 else 0.0)
    _set(x, REPEATS, size, log2(1 + repeats) * 0.5)


@tight
def describe(view: View, queries: Queries, query: Row, pool: Pool, short: Shortlist, size: int) -> None:
    """Write every feature of the shortlist, those of the other methods as zero."""
    x = short.features
    for n in range(size):
        item = view.items.headers[u8(short.slots[n])]
        age = max(0.0, query.now - item.latest) / view.options.half_life
        _copy(x, i8(np.uint8(n)), pool.found[u8(short.places[n])], item, age)
        short.columns[short.places[n]] = n
    for feature in range(FIRST_METHOD):
        _compress(x, feature, size, 200, 0.28)
    _compress(x, FIRED, size, 1, 0.7)
    _compress(x, CLICKS, size, 1, 0.7)
    _compress(x, SUPPORT, size, 1, 0.2)
    for span in range(len(TREND_SPANS)):
        _fade(x, span, size)
    _compress(x, STALENESS, size, 64, 0.1)
    _describe_visitor(view, queries, query, pool, x, size)
    for feature in range(FIRST_METHOD, FIRST_METHOD + METHOD_COUNT):
        _set(x, feature, size, 0.0)


@inline
def describe_method(pool: Pool, short: Shortlist, size: int, method: int, evidence: Row) -> None:
    place = place_of(pool, evidence.item)
    n = short.columns[place]
    if n < size and short.places[n] == place:
        short.features[(FIRST_METHOD + method) * WIDTH + n] = log2(1 + 50 * evidence.strength) * f4(0.35)

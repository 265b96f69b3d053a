"""Pearson neighbours: predicted ratings from similar users and from similar items.

The two are one computation with the matrix turned over. A similarity is taken over shared ratings and
shrunk by n / (n + shrink); an estimate is the similarity-weighted mean deviation of the nearest.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.compiled import i8, inline, inner, kernel
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import (
    F8,
    ArrayOf,
    Doubles,
    Element,
    Ints,
    SmallInts,
)
from rulestream.mining.ratings.matrix import Link, Matrix
from rulestream.mining.ratings.nearby import ROW, Notes, Rater, Scratch, keep_best, newest, wipe

LONGEST_ROW = 2048
PAIR = 12  # the work of pairing two ratings
HALF_TRUST = 1.0  # the sum of similarities at which an estimate has half its full weight of 1
FILL_IN = 0.3  # the weight of the fill-in


class Pairs(Element):
    """Sums over the pairs of ratings (x, y) that two users, or two items, share."""

    n: F8
    x: F8
    y: F8
    xx: F8
    yy: F8
    xy: F8


class Estimate(Element):
    deviation: F8
    weight: F8  # the sum of similarities


PAIRS, ESTIMATE = Pairs.dtype, Estimate.dtype  # for kernels that make arrays of them


class Options(NamedTuple):
    neighbours: int = 40
    shrink: float = 50.0
    damping: float = 3.0  # a neighbour's mean counts this many ratings at the overall mean


@inline
def add_pair(pairs: Pairs, x: float, y: float) -> None:
    x, y = np.float64(x), np.float64(y)
    pairs.n += 1
    pairs.x += x
    pairs.y += y
    pairs.xx += x * x
    pairs.yy += y * y
    pairs.xy += x * y


@inline
def clear(pairs: Pairs) -> None:
    pairs.n = pairs.x = pairs.y = pairs.xx = pairs.yy = pairs.xy = 0


@inline
def similarity(pairs: Pairs, shrink: float) -> Any:
    """Zero where either side never varies."""
    n = pairs.n
    x_spread, y_spread = n * pairs.xx - pairs.x * pairs.x, n * pairs.yy - pairs.y * pairs.y
    if x_spread <= 1e-9 * n * pairs.xx or y_spread <= 1e-9 * n * pairs.yy:
        return 0.0
    return (n * pairs.xy - pairs.x * pairs.y) / np.sqrt(x_spread * y_spread) * n / (n + shrink)


@inner
def _compare(
    ratings: ArrayOf[Link], skip: int, across: Rows, pairs: ArrayOf[Pairs], met: SmallInts, work: int
) -> tuple[int, int]:
    """Pair one row's ratings, newest first, with every row that shares them. Return rows met, work left."""
    count = 0
    for n in range(len(ratings) - 1, -1, -1):
        own = ratings[n]
        if work < 0:
            break
        if own.explicit and own.other != skip:
            others = across.cells[newest(across, own.other, LONGEST_ROW)]
            work -= ROW + PAIR * len(others)
            for link in others:
                if link.explicit:
                    met[count] = link.other
                    count += pairs[link.other].n == 0
                    add_pair(pairs[link.other], own.value, link.value)
    return count, work


class _Side(NamedTuple):
    """Users or items, as neighbours."""

    rows: Rows
    notes: Notes
    pairs: ArrayOf[Pairs]
    skip: int  # the slot that cannot be its own neighbour


@inner
def _estimate(side: _Side, ratings: ArrayOf[Link], overall: float, options: Options, out: Estimate) -> None:
    """Average the deviations of the most similar among those who gave, or were given, these ratings."""
    notes, count = side.notes, 0
    for link in ratings:
        if link.explicit and link.other != side.skip:
            notes.of[link.other].weight = similarity(side.pairs[link.other], options.shrink)
            notes.slots[count] = link.other
            count += 1
    keep_best(notes, count, options.neighbours)
    for link in ratings:
        note = notes.of[link.other]
        if note.weight > 0:
            header = side.rows.headers[link.other]
            mean = (header.total + options.damping * overall) / (header.typed + options.damping)
            out.deviation += note.weight * (link.value - mean)
            out.weight += note.weight
            wipe(note)
    if out.weight > 0:
        out.deviation /= out.weight


@inner
def _clear_all(pairs: ArrayOf[Pairs], met: SmallInts, count: int) -> None:
    for n in range(count):
        clear(pairs[met[n]])


@kernel
def estimates(
    matrix: Matrix, scratch: Scratch, rater: Rater, items: Ints, pairs: ArrayOf[Pairs], options: Options
) -> ArrayOf[Estimate]:
    """Return two rows of estimates for these item slots: from similar users, and from similar items.

    `pairs` is zeroed scratch with an element for every slot. Half the budget goes to comparing users.
    """
    found: Any = np.zeros((2, len(items)), ESTIMATE)
    met = np.empty(len(pairs) + 1, np.int32)
    overall = matrix.overall[0].total / max(1, matrix.overall[0].typed)
    share, nobody = scratch.work[0] // 2, i8(-1)
    count, least = _compare(rater.mine, nobody, matrix.items, pairs, met, share)
    users = _Side(matrix.users, scratch.users, pairs, rater.slot)
    for n in range(len(items)):
        if items[n] >= 0:
            _estimate(
                users,
                matrix.items.cells[newest(matrix.items, items[n], LONGEST_ROW)],
                overall,
                options,
                found[0, n],
            )
    _clear_all(pairs, met, count)
    latest = rater.mine[max(0, len(rater.mine) - LONGEST_ROW) :]
    for n in range(len(items)):
        if items[n] >= 0 and len(latest):
            raters = matrix.items.cells[newest(matrix.items, items[n], LONGEST_ROW)]
            count, left = _compare(raters, rater.slot, matrix.users, pairs, met, share // len(items))
            _estimate(
                _Side(matrix.items, scratch.items, pairs, items[n]), latest, overall, options, found[1, n]
            )
            _clear_all(pairs, met, count)
            least = min(least, left)
    scratch.work[0] = least
    return found


def blend(
    matrix: Matrix, mine: ArrayOf[Link], items: Ints, found: ArrayOf[Estimate], chances: Doubles
) -> Doubles:
    """Mix the two estimates, by their weights, with a fill-in that exists for any user and item.

    The fill-in is the item's mean plus the user's leniency. Where the item has few ratings, its mean leans
    on what content says: the mean like and the mean dislike, mixed by the chance of a like.
    """
    overall: Any = matrix.overall[0]
    damping, headers = Options().damping, matrix.items.headers
    mean, dislikes = overall["total"] / overall["typed"], overall["typed"] - overall["typed_likes"]
    like = overall["liked_total"] / overall["typed_likes"] if overall["typed_likes"] else mean
    dislike = (overall["total"] - overall["liked_total"]) / dislikes if dislikes else mean

    def item_means(slots: Ints, prior: Any) -> Any:
        total, typed = (headers[name][slots] * (slots >= 0) for name in ("total", "typed"))
        return (total + damping * prior) / (typed + damping)

    typed = mine["explicit"] > 0
    values = mine["value"][typed].astype(float)
    leniency = (values - item_means(mine["other"][typed], mean)).sum() / (len(values) + damping)
    user_mean = (values.sum() + damping * mean) / (len(values) + damping)
    item_mean = item_means(items, np.where(np.isnan(chances), mean, dislike + chances * (like - dislike)))
    by_users, by_items = found["deviation"]
    users, others = found["weight"] / (found["weight"] + HALF_TRUST)
    mixed = (
        users * (user_mean + by_users) + others * (item_mean + by_items) + FILL_IN * (item_mean + leniency)
    )
    return np.asarray(np.clip(mixed / (users + others + FILL_IN), *matrix.scale))

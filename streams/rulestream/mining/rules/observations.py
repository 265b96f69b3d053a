"""What a click or a rating adds to the support counts.

A session's share in a count is the best that any two of its clicks give, so a click adds only what
it improves on: however often a session repeats a pair, the pair counts once.
"""

import struct
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, i8, inline, tight, u8

WINDOW = 10  # a click pairs with this many before it
BASKET_WINDOW = 64  # or this many, within one basket
RATING_WINDOW = 20  # a like pairs with the likes this near in the user's ratings
UNIT = 60  # the weight of a view that comes right after the body; it falls as 1 / distance
BASKET_DISTANCE = 6  # a basket has no order, so its items are all this far apart

# Clicks of one basket share a `basket` number above 0. A click that is not `taught` is in no count.
CLICK = np.dtype([("item", "u8"), ("weight", "f4"), ("basket", "u2"), ("taught", "u1")], align=True)
PACK_CLICK = struct.Struct("=QfH?x")

# A purchase is a like that nobody typed: `explicit` is 0 and `value` is the top of the scale.
RATED = np.dtype(
    [("item", "u8"), ("time", "f8"), ("value", "f4"), ("liked", "u1"), ("explicit", "u1"), ("taught", "u1")],
    align=True,
)
PACK_RATED = struct.Struct("=Qdf???x")

# Amounts to add to the rule item → head. With no head, they are the item's own: `together`
# is then its sessions, `follows` those that came back to it, and `forward` its weight as trend.
OBSERVATION = np.dtype(
    [
        ("item", "u8"),
        ("head", "u8"),
        ("time", "u4"),
        ("together", "i2"),
        ("follows", "i2"),
        ("liked", "i2"),
        ("disliked", "i2"),
        ("forward", "i2"),
        ("backward", "i2"),
    ]
)

# One event: a span of the clicks, new from `at` on, or a span of the ratings in which the one at `at`
# has changed its owner's likes and dislikes by these amounts.
CHANGE = np.dtype(
    [
        ("start", "i4"),
        ("at", "i4"),
        ("end", "i4"),
        ("time", "u4"),
        ("rating", "i1"),
        ("liked", "i1"),
        ("disliked", "i1"),
    ]
)
PACK_CHANGE = struct.Struct("=iiiIbbb")


class Share(NamedTuple):
    """One session's share in one rule."""

    together: int
    follows: int
    forward: int
    backward: int


@inline
def _better(a: Share, b: Share) -> Share:
    return Share(
        max(a.together, b.together),
        max(a.follows, b.follows),
        max(a.forward, b.forward),
        max(a.backward, b.backward),
    )


@inline
def _share(clicks: Array, body: int, head: int) -> Share:
    weight = int(clicks[head].weight * UNIT)
    if clicks[body].basket and clicks[body].basket == clicks[head].basket:
        return Share(1, 0, weight // BASKET_DISTANCE, weight // BASKET_DISTANCE)
    if abs(head - body) > WINDOW:
        return Share(0, 0, 0, 0)
    return Share(1, 1, weight // (head - body), 0) if head > body else Share(1, 0, 0, weight // (body - head))


@inline
def _reach(click: Row) -> int:
    return BASKET_WINDOW if click.basket else WINDOW


@inline
def _around(clicks: Array, at: int, other: int, start: int, end: int) -> tuple[Share, Share]:
    """The best shares of the click at `at` with the item `other`: as the head, and as the body."""
    as_head = as_body = Share(0, 0, 0, 0)
    for near in range(max(start, at - _reach(clicks[at])), min(end, at + _reach(clicks[at]) + 1)):
        if clicks[near].item == other and clicks[near].taught:
            as_head = _better(as_head, _share(clicks, near, at))
            as_body = _better(as_body, _share(clicks, at, near))
    return as_head, as_body


@inline
def _emit(out: Array, n: int, item: int, head: int, time: int, new: Share, old: Share) -> int:
    new, seen = _better(new, old), out[n]
    seen.item, seen.head, seen.time, seen.liked, seen.disliked = item, head, time, 0, 0
    seen.together, seen.follows = new.together - old.together, new.follows - old.follows
    seen.forward, seen.backward = new.forward - old.forward, new.backward - old.backward
    return n + 1 if seen.together or seen.follows or seen.forward or seen.backward else n


@inline
def _is_latest(clicks: Array, at: int, end: int) -> bool:
    later = at + 1
    while later < end and not (clicks[later].item == clicks[at].item and clicks[later].taught):
        later += 1
    return later == end


@tight
def _observe_click(clicks: Array, start: int, at: int, time: int, out: Array, n: int) -> int:
    item, first, own = clicks[at].item, at, Share(0, 0, 0, 0)
    for earlier in range(at - 1, start - 1, -1):
        if clicks[earlier].item == item and clicks[earlier].taught:
            own = _better(own, Share(1, own.together, int(clicks[earlier].weight * UNIT), 0))
            first = earlier
    n = _emit(out, n, item, u8(0), time, Share(1, own.together, int(clicks[at].weight * UNIT), 0), own)
    for near in range(max(start, at - _reach(clicks[at])), at):
        other = clicks[near].item
        if other == item or not clicks[near].taught or not _is_latest(clicks, near, at):
            continue
        was_head = was_body = Share(0, 0, 0, 0)
        for earlier in range(first, at):
            if clicks[earlier].item == item and clicks[earlier].taught:
                as_head, as_body = _around(clicks, earlier, other, start, at)
                was_head, was_body = _better(was_head, as_head), _better(was_body, as_body)
        as_head, as_body = _around(clicks, at, other, start, at)
        n = _emit(out, n, other, item, time, as_head, was_head)
        n = _emit(out, n, item, other, time, as_body, was_body)
    return n


@inline
def _emit_like(seen: Row, item: int, head: int, change: Row, distance: int) -> None:
    seen.item, seen.head, seen.time, seen.together, seen.follows = item, head, change.time, 0, 0
    seen.liked, seen.disliked = change.liked, 0 if head else change.disliked
    weight = change.liked * (UNIT // abs(distance))
    seen.forward, seen.backward = (weight, 0) if distance > 0 else (0, weight)


@tight
def _observe_rating(ratings: Array, change: Row, out: Array, n: int) -> int:
    item = ratings[change.at].item
    _emit_like(out[n], item, u8(0), change, 1)
    n += 1
    for near in range(change.start, change.end):
        if change.liked and near != change.at and ratings[near].liked and ratings[near].taught:
            _emit_like(out[n], ratings[near].item, item, change, change.at - near)
            _emit_like(out[n + 1], item, ratings[near].item, change, near - change.at)
            n += 2
    return n


@tight
def observe(changes: Array, clicks: Array, ratings: Array, out: Array) -> int:
    """Write the changes' observations to `out`, in order, and return how many there are.

    A click or rating gives at most one of its own, and two for each other in its window.
    """
    n = 0
    for change in changes:
        if change.rating:
            n = _observe_rating(ratings, change, out, n)
        else:
            for at in range(change.at, change.end):
                n = _observe_click(clicks, i8(change.start), i8(at), change.time, out, n)
    return n

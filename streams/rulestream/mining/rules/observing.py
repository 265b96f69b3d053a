"""What a click or a rating adds to the support counts.

A session's share in a count is the best that any two of its clicks give, so a click adds only what
it improves on: however often a session repeats a pair, the pair counts once.
"""

from typing import NamedTuple, TypeAlias

from rulestream.arrays.compiled import i8, inline, inner, tight, u8
from rulestream.arrays.typed import ArrayOf
from rulestream.mining.rules.observations import (
    BASKET_DISTANCE,
    BASKET_WINDOW,
    REFUNDED,
    REORDERED,
    RERATED,
    UNIT,
    WINDOW,
    Change,
    Click,
    Observation,
    Rated,
)

Clicks: TypeAlias = ArrayOf[Click]
Observations: TypeAlias = ArrayOf[Observation]


class Share(NamedTuple):
    """One session's share in one rule."""

    together: int
    bought: int
    follows: int
    forward: int
    backward: int


@inline
def _no_share() -> Share:
    return Share(0, 0, 0, 0, 0)


@inline
def _better(a: Share, b: Share) -> Share:
    return Share(
        max(a.together, b.together),
        max(a.bought, b.bought),
        max(a.follows, b.follows),
        max(a.forward, b.forward),
        max(a.backward, b.backward),
    )


@inline
def _share(clicks: Clicks, body: int, head: int) -> Share:
    weight = int(clicks[head].weight * UNIT)
    bought = 1 if clicks[body].purchase and clicks[head].purchase else 0
    if clicks[body].basket and clicks[body].basket == clicks[head].basket:
        return Share(1, bought, 0, weight // BASKET_DISTANCE, weight // BASKET_DISTANCE)
    if abs(head - body) > WINDOW:
        return _no_share()
    if head > body:
        return Share(1, bought, 1, weight // (head - body), 0)
    return Share(1, bought, 0, 0, weight // (body - head))


@inline
def _reach(click: Click) -> int:
    return BASKET_WINDOW if click.basket else WINDOW


@inline
def _around(clicks: Clicks, at: int, other: int, start: int, end: int) -> tuple[Share, Share]:
    """The best shares of the click at `at` with the item `other`: as the head, and as the body."""
    as_head = as_body = _no_share()
    for near in range(max(start, at - _reach(clicks[at])), min(end, at + _reach(clicks[at]) + 1)):
        if clicks[near].item == other and clicks[near].taught:
            as_head = _better(as_head, _share(clicks, near, at))
            as_body = _better(as_body, _share(clicks, at, near))
    return as_head, as_body


@inline
def _about(out: Observations, n: int, item: int, head: int, time: int) -> Observation:
    seen = out[n]
    seen.item = item
    seen.head = head
    seen.time = time
    return seen


@inline
def _emit_rule(out: Observations, n: int, item: int, head: int, time: int, new: Share, old: Share) -> int:
    best = _better(new, old)
    if best == old:
        return n
    seen = _about(out, n, item, head, time)
    seen.sessions = best.together - old.together
    seen.orders = best.bought - old.bought
    seen.follows = best.follows - old.follows
    seen.forward = best.forward - old.forward
    seen.backward = best.backward - old.backward
    return n + 1


@inline
def _emit_own(clicks: Clicks, change: Change, at: int, out: Observations, n: int) -> tuple[int, int]:
    """Return the new `n`, and where the session first met the item."""
    click = clicks[at]
    first = at
    times = heaviest = 0
    bought_it = bought_any = False
    for earlier in range(at - 1, change.start - 1, -1):
        if clicks[earlier].taught:
            bought_any |= clicks[earlier].purchase > 0
            if clicks[earlier].item == click.item:
                first = earlier
                times += 1
                heaviest = max(heaviest, int(clicks[earlier].weight * UNIT))
                bought_it |= clicks[earlier].purchase > 0
    heavier = max(0, int(click.weight * UNIT) - heaviest)
    if times > 1 and not heavier and not click.purchase:
        return n, first
    seen = _about(out, n, click.item, u8(0), change.time)
    seen.visitor = change.visitor if times == 0 else 0
    seen.sessions = times == 0
    seen.repeats = times == 1
    seen.trend = 0 if click.taught == REORDERED else heavier
    if click.purchase:
        seen.sales = 1
        seen.purchase = click.purchase
        seen.orders = not bought_it
        seen.first_in_order = not bought_any
    return n + 1, first


@inline
def _is_latest(clicks: Clicks, at: int, end: int) -> bool:
    later = at + 1
    while later < end and not (clicks[later].item == clicks[at].item and clicks[later].taught):
        later += 1
    return later == end


@inner
def _observe_click(clicks: Clicks, change: Change, at: int, out: Observations, n: int) -> int:
    item = clicks[at].item
    start = i8(change.start)
    n, first = _emit_own(clicks, change, at, out, n)
    for near in range(max(start, at - _reach(clicks[at])), at):
        other = clicks[near].item
        if other == item or not clicks[near].taught or not _is_latest(clicks, near, at):
            continue
        was_head = was_body = _no_share()
        for earlier in range(first, at):
            if clicks[earlier].item == item and clicks[earlier].taught:
                as_head, as_body = _around(clicks, earlier, other, start, at)
                was_head = _better(was_head, as_head)
                was_body = _better(was_body, as_body)
        as_head, as_body = _around(clicks, at, other, start, at)
        n = _emit_rule(out, n, other, item, change.time, as_head, was_head)
        n = _emit_rule(out, n, item, other, change.time, as_body, was_body)
    return n


@inline
def _observe_rating(ratings: ArrayOf[Rated], change: Change, out: Observations, n: int) -> int:
    item = ratings[change.at].item
    own = _about(out, n, item, u8(0), change.time)
    own.visitor = change.visitor
    own.likes = change.likes
    own.dislikes = change.dislikes
    own.trend = change.likes * UNIT
    n += 1
    for near in range(change.start, change.end):
        if change.likes and near != change.at and ratings[near].liked and ratings[near].taught:
            to_item = _about(out, n, ratings[near].item, item, change.time)
            from_item = _about(out, n + 1, item, ratings[near].item, change.time)
            to_item.likes = from_item.likes = change.likes
            weight = change.likes * (UNIT // abs(change.at - near))
            if near < change.at:
                to_item.forward = from_item.backward = weight
            else:
                to_item.backward = from_item.forward = weight
            n += 2
    return n


@tight
def observe(changes: ArrayOf[Change], clicks: Clicks, ratings: ArrayOf[Rated], out: Observations) -> int:
    """Write the changes' observations to `out`, which is zeroed, and return how many there are.

    A click or rating gives at most one of its own, and two for each other in its window.
    """
    n = 0
    for change in changes:
        if change.kind == RERATED:
            n = _observe_rating(ratings, change, out, n)
            continue
        for at in range(change.at, change.end):
            if change.kind == REFUNDED:
                refund = _about(out, n, clicks[at].item, u8(0), clicks[at].time)
                refund.sales = -1
                refund.purchase = clicks[at].purchase
                n += 1
            elif clicks[at].taught:
                n = _observe_click(clicks, change, i8(at), out, n)
    return n

"""Gathering one query's candidates from the item rules and the sources' proposals."""

import numpy as np

from rulestream.arrays.compiled import Array, f4, inline, inner, u8
from rulestream.arrays.rows import find, prefetch_row
from rulestream.arrays.select import offer
from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import UNIT
from rulestream.mining.rules.support import (
    MAX_RULES,
    SMOOTHING,
    TICK,
    per_recent,
    standing,
    support_of,
    ticks_since,
)
from rulestream.model.catalogue import is_public
from rulestream.ranking.lists import BY_CLICKED, BY_HOP, BY_LIKED, BY_REVISIT, BY_SOURCE
from rulestream.ranking.pool import NOWHERE, Pool, argue, clear, enter, place_of
from rulestream.ranking.queries import Queries, Query, in_session
from rulestream.ranking.variants import bodies_for
from rulestream.ranking.view import View

RECENT_CLICKS, RECENT_BASKET, RECENT_LIKES = 10, 32, 20  # the bodies of the rules that fire
BACKGROUND, BACKGROUND_RULES = 10, 32  # further bodies from earlier sessions, likes and dislikes
HOP_SEEDS, HOP_RULES = 10, 48
TRENDING, TRENDING_IN_SESSION = 60, 20  # candidates that nothing else need speak for
DAY = 86_400
AGAINST = -1  # in place of a BY_, for a dislike: its rules bring no candidate and give no reason


@inner
def _fire_row(view: View, pool: Pool, slot: int, support: int, back: int, by: int) -> None:
    """`support` is that of the body, or of the whole product that it is a variant of."""
    body = view.items.headers[slot]
    weight = f4(1 / (1 + back * (0.6 if by == BY_CLICKED else 0.15)))
    share, latest = f4(weight / (support + SMOOTHING)), f4(back == 0)
    previous = f4(back == 1)
    lately = weight * per_recent(body) * f4((support_of(body) + 1) / (support + 1))
    root = f4(weight / np.sqrt(support + 1))
    toward_cut = f4(0.7 if by == BY_CLICKED else 1 / (1 + 0.3 * back))
    for n in range(body.start, body.start + min(body.size, MAX_RULES)):
        rule = view.items.cells[u8(n)]
        at = enter(pool, rule.head)
        found, holds = pool.found[at], standing(body, rule)
        both = (f4(rule.together) + f4(rule.liked)) * holds
        forward = f4(rule.forward) * holds * share / f4(UNIT)
        backward = f4(rule.backward) * holds * share / f4(UNIT)
        found.last_forward += latest * forward
        found.last_backward += latest * backward
        found.previous += previous * forward
        found.forward += forward
        found.backward += backward
        found.together += both * share
        found.cosine += both * root
        recent = f4(rule.recent) * holds * lately
        found.recent += recent
        found.fresh += weight / (f4(10) + f4(max(0, ticks_since(rule, body.latest))) * f4(10 * TICK / DAY))
        found.fired += weight
        pool.prescore[at] += toward_cut * (forward + recent + f4(0.5) * (backward + both * share))
        argue(found, both * share, by, slot, n)


@inline
def _fire(view: View, pool: Pool, key: int, back: int, by: int) -> None:
    """Fire the rules of a recent body, which is `back` steps from the latest, and those of its variants."""
    slot = find(view.items, key)
    if view.variants:
        count, support = bodies_for(view, key, pool.best), 0
        for n in range(count):
            support += int(pool.best.values[n])
        for n in range(count):
            _fire_row(view, pool, pool.best.ids[n], support, back, by)
    elif slot >= 0:
        _fire_row(view, pool, slot, support_of(view.items.headers[slot]), back, by)


@inner
def _spread(view: View, pool: Pool, key: int, weight: float, by: int) -> None:
    """Fire the best rules of a body from the background, or of another candidate."""
    slot = find(view.items, key)
    if slot < 0:
        return
    body = view.items.headers[slot]
    if by == BY_HOP and not is_public(view.listed, body, view.options.min_visitors):
        return  # the reason would name it
    share, root = f4(weight / (support_of(body) + SMOOTHING)), f4(np.sqrt(support_of(body) + 1))
    for n in range(body.start, body.start + min(body.size, HOP_RULES if by == BY_HOP else BACKGROUND_RULES)):
        rule = view.items.cells[u8(n)]
        each = share * standing(body, rule)
        both = (f4(rule.together) + f4(rule.liked)) * each
        amount = both + (f4(rule.forward) + f4(rule.backward)) * each / f4(UNIT)
        if by == AGAINST:
            pool.found[place_of(pool, rule.head)].disliked += amount
            continue
        at = enter(pool, rule.head)
        if by == BY_HOP:
            pool.found[at].hop += amount
            pool.found[at].hop_cosine += both * root
            pool.found[at].hop_seeds += f4(weight / 20)
        else:
            pool.found[at].background += amount
        pool.prescore[at] += amount if by == BY_HOP else f4(0.2) * amount
        # A rule about what the visitor did explains more than one about another candidate.
        argue(pool.found[at], both * f4(1e-6 if by == BY_HOP else 0.2), by, slot, n)


@inner
def _from_session(view: View, pool: Pool, clicks: Array, start: int, end: int) -> None:
    basket, back = clicks[end - 1].basket, 0
    for n in range(end - 1, max(start, end - RECENT_BASKET) - 1, -1):
        back += n < end - 1 and not (basket and clicks[n].basket == basket)
        if back and n < end - RECENT_CLICKS:
            break
        at = enter(pool, clicks[n].item)
        found = pool.found[at]
        found.clicks += 1
        found.action = max(found.action, clicks[n].weight)
        if found.clicks == 1:
            found.recency = 1 / (1 + back)
            pool.prescore[at] += found.recency
            argue(found, f4(0.1) * found.recency, BY_REVISIT, 0, 0)
            _fire(view, pool, clicks[n].item, back, BY_CLICKED)


@inner
def _from_history(view: View, pool: Pool, clicks: Array, start: int, end: int, alone: bool) -> None:
    """Earlier sessions are the background, unless they are all that is known of the visitor."""
    bodies = 0
    for n in range(end - 1, start - 1, -1):
        at, weight = enter(pool, clicks[n].item), 1 / (1 + 0.3 * (end - 1 - n))
        found = pool.found[at]
        found.earlier_clicks += 1
        found.action = max(found.action, clicks[n].weight)
        if found.earlier_clicks > 1:
            continue
        found.earlier = weight
        pool.prescore[at] += weight if alone else 0.1 * weight
        argue(found, f4(0.1 if alone else 0.01), BY_REVISIT, 0, 0)
        if bodies < BACKGROUND and alone:
            _fire(view, pool, clicks[n].item, bodies, BY_CLICKED)
        elif bodies < BACKGROUND:
            _spread(view, pool, clicks[n].item, weight, BY_CLICKED)
        bodies += 1


@inner
def _from_ratings(view: View, pool: Pool, ratings: Array, query: Query) -> None:
    likes, most = 0, BACKGROUND if in_session(query) else RECENT_LIKES
    for n in range(query.ratings_end - 1, query.ratings - 1, -1):
        if ratings[n].liked:
            if in_session(query):
                _spread(view, pool, ratings[n].item, 1 / (1 + 0.3 * likes), BY_LIKED)
            else:
                _fire(view, pool, ratings[n].item, likes, BY_LIKED)
            likes += 1
            if likes == most:
                break
    for n in range(max(query.ratings, query.ratings_end - BACKGROUND), query.ratings_end):
        if not ratings[n].liked:
            _spread(view, pool, ratings[n].item, 1.0, AGAINST)


@inline
def _demote_bought(view: View, queries: Queries, query: Query, pool: Pool) -> None:
    """What the visitor has bought, and hardly anybody buys twice, should not crowd the shortlist."""
    for purchase in queries.purchases[query.purchases : query.purchases_end]:
        at = place_of(pool, purchase.item)
        slot = find(view.items, purchase.item) if at != NOWHERE and purchase.times == 1 else -1
        if slot >= 0:
            item = view.items.headers[slot]
            pool.prescore[at] *= f4(min(1, 0.01 + (10 * item.rebuyers + 1) / (item.buyers + 1)))


@inner
def _second_hop(view: View, pool: Pool) -> None:
    seeds, total = 0, 0.0
    for at in range(1, pool.size[0]):
        if pool.prescore[at] > 0 and not pool.found[at].clicks:  # the session's own rules have fired
            seeds = offer(pool.best.values, pool.best.ids, seeds, HOP_SEEDS, pool.prescore[at], at)
    for n in range(seeds):
        total += pool.best.values[n]
    for depth in range(3):
        for n in range(seeds):
            prefetch_row(view.items, pool.found[pool.best.ids[n]].key, depth)
    for n in range(seeds):
        _spread(view, pool, pool.found[pool.best.ids[n]].key, pool.best.values[n] / total, BY_HOP)


@inner
def gather(
    view: View, queries: Queries, query: Query, evidence: ArrayOf[Evidence], start: int, end: int, pool: Pool
) -> None:
    """Fill the pool afresh. The span of `evidence` is what the sources proposed for this query."""
    clear(pool)
    if view.options.sequence:
        if in_session(query):
            _from_session(view, pool, queries.clicks, query.clicks, query.clicks_end)
        end_of_history = query.clicks if in_session(query) else query.clicks_end
        alone = not in_session(query) and query.ratings == query.ratings_end
        _from_history(view, pool, queries.clicks, query.history, end_of_history, alone)
    if view.options.likes:
        _from_ratings(view, pool, queries.ratings, query)
    _demote_bought(view, queries, query, pool)
    if view.options.second_hop:
        _second_hop(view, pool)
    for n in range(start, end):
        found, at = evidence[n], enter(pool, evidence[n].item)
        pool.prescore[at] += found.strength
        # Where a source only matches an item rule, the rule is the plainer reason.
        claim = 1e-5 + 0.75 * found.confidence * found.support / (found.support + SMOOTHING)
        argue(pool.found[at], found.claim or f4(claim), BY_SOURCE, 0, n)
    if pool.size[0] > 1 or query.history < query.clicks_end:
        most, weight = (TRENDING_IN_SESSION, 0.15) if in_session(query) else (TRENDING, 3.0)
        for n in range(min(most, len(view.trending))):
            pool.prescore[enter(pool, view.trending[n])] += weight / (n + 6)
    pool.prescore[NOWHERE] = 0

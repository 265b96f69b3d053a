"""The table of the ranker's features, and the formulas of those that no source brings.

To add one, declare it in its group and write its value in that group's `describe_` function.
Values are laid out a feature at a time, for SIMD: that of candidate n is at `row * WIDTH + n`.
"""

import numpy as np

from rulestream.arrays.compiled import f4, inline, u8
from rulestream.arrays.rows import find
from rulestream.arrays.select import log2
from rulestream.arrays.typed import Floats
from rulestream.mining.rules.support import BURST_SECONDS, TREND_SPANS, ItemRow, support_of
from rulestream.model.leaders import TRIED_FROM
from rulestream.ranking.gather import RECENT_CLICKS
from rulestream.ranking.lists import WIDTH
from rulestream.ranking.pool import Candidate, Pool, place_of
from rulestream.ranking.queries import Queries, Query, in_session
from rulestream.ranking.scales import Features, Scale
from rulestream.ranking.view import View

CONFIDENCES = Scale(200, 0.28)
COUNT = Scale(1, 0.7)
BODY_SUPPORT_FACTOR = 0.2  # times its logarithm
YOUNG = 2 * 86_400  # seconds

OF_RULES = Features()  # sums over the item rules that lead to the candidate; `pool.Candidate` explains them
LAST_FORWARD = OF_RULES.add("last_forward", CONFIDENCES, start=0.5)
LAST_BACKWARD = OF_RULES.add("last_backward", CONFIDENCES)
PREVIOUS = OF_RULES.add("previous", CONFIDENCES)
FORWARD = OF_RULES.add("forward", CONFIDENCES, start=0.7)
BACKWARD = OF_RULES.add("backward", CONFIDENCES, start=0.2)
TOGETHER = OF_RULES.add("together", CONFIDENCES, start=0.4)
COSINE = OF_RULES.add("cosine", CONFIDENCES, start=0.4)
RECENT = OF_RULES.add("recent", CONFIDENCES)
FRESH = OF_RULES.add("fresh", CONFIDENCES)
HOP = OF_RULES.add("hop", CONFIDENCES, start=0.6)
HOP_COSINE = OF_RULES.add("hop_cosine", CONFIDENCES)
HOP_SEEDS = OF_RULES.add("hop_seeds", CONFIDENCES)
BACKGROUND = OF_RULES.add("background", CONFIDENCES, start=0.5)
DISLIKED = OF_RULES.add("disliked", CONFIDENCES, start=-0.3)

OF_ITEM = Features()
FIRED = OF_ITEM.add("fired", COUNT, start=0.5)
CLICKS = OF_ITEM.add("clicks", COUNT)
SUPPORT = OF_ITEM.add("support", Scale(1, 0.2))
TREND = OF_ITEM.add("trend", start=0.1)  # this and the next two follow TREND_SPANS
TREND_LONGER = OF_ITEM.add("trend_longer", start=0.1)
TREND_LONGEST = OF_ITEM.add("trend_longest")
BURST = OF_ITEM.add("burst")  # this and the next follow BURST_SECONDS
BURST_LONGER = OF_ITEM.add("burst_longer")
AGE = OF_ITEM.add("age", Scale(1 / 60, 0.1))
UNTRIED = OF_ITEM.add("untried")  # it is young, and has had few clicks to show its worth by
STALENESS = OF_ITEM.add("staleness", Scale(64, 0.1))
RECENCY = OF_ITEM.add("recency", start=1.0)
IS_LATEST = OF_ITEM.add("is_latest")
REPEAT_RATE = OF_ITEM.add("repeat_rate")
EARLIER = OF_ITEM.add("earlier")
EARLIER_CLICKS = OF_ITEM.add("earlier_clicks", COUNT)
ACTION = OF_ITEM.add("action", COUNT)
DISLIKE_RATE = OF_ITEM.add("dislike_rate", start=-1.0)

OF_VISITOR = Features()  # the same for all of a query's candidates
LENGTH = OF_VISITOR.add("length")
BODY_SUPPORT = OF_VISITOR.add("body_support")
COHERENCE = OF_VISITOR.add("coherence")
CAME_BACK = OF_VISITOR.add("came_back")
LAST_ACTION = OF_VISITOR.add("last_action")
HISTORY = OF_VISITOR.add("history_length")
REPEATS = OF_VISITOR.add("repeats")


@inline
def describe_rules(x: Floats, n: int, found: Candidate, item: ItemRow) -> None:
    rarity = f4(1) / np.sqrt(f4(support_of(item)) + f4(1))
    x[LAST_FORWARD * WIDTH + n] = found.last_forward
    x[LAST_BACKWARD * WIDTH + n] = found.last_backward
    x[PREVIOUS * WIDTH + n] = found.previous
    x[FORWARD * WIDTH + n] = found.forward
    x[BACKWARD * WIDTH + n] = found.backward
    x[TOGETHER * WIDTH + n] = found.together
    x[COSINE * WIDTH + n] = found.cosine * rarity
    x[RECENT * WIDTH + n] = found.recent
    x[FRESH * WIDTH + n] = found.fresh
    x[HOP * WIDTH + n] = found.hop
    x[HOP_COSINE * WIDTH + n] = found.hop_cosine * rarity
    x[HOP_SEEDS * WIDTH + n] = found.hop_seeds
    x[BACKGROUND * WIDTH + n] = found.background
    x[DISLIKED * WIDTH + n] = found.disliked


@inline
def describe_item(x: Floats, n: int, found: Candidate, item: ItemRow, now: float, half_life: float) -> None:
    support = f4(support_of(item))
    x[FIRED * WIDTH + n] = found.fired
    x[CLICKS * WIDTH + n] = found.clicks
    x[SUPPORT * WIDTH + n] = support
    for span in range(len(TREND_SPANS)):
        x[(TREND + span) * WIDTH + n] = item.trend[span]
    for span in range(len(BURST_SECONDS)):
        x[(BURST + span) * WIDTH + n] = item.burst[span]
    x[AGE * WIDTH + n] = max(0.0, now - item.born)
    x[UNTRIED * WIDTH + n] = (support < TRIED_FROM) & (now - item.born < YOUNG) & (item.dislikes == 0)
    x[STALENESS * WIDTH + n] = max(0.0, now - item.latest) / half_life
    x[RECENCY * WIDTH + n] = found.recency
    x[IS_LATEST * WIDTH + n] = found.recency == 1
    x[REPEAT_RATE * WIDTH + n] = f4(found.clicks > 0) * f4(3) * f4(item.repeats) / (support + f4(3))
    x[EARLIER * WIDTH + n] = found.earlier
    x[EARLIER_CLICKS * WIDTH + n] = found.earlier_clicks
    x[ACTION * WIDTH + n] = max(found.action - f4(1), f4(0))
    x[DISLIKE_RATE * WIDTH + n] = f4(item.dislikes) / (support + f4(item.dislikes) + f4(2))


@inline
def fade_trends(x: Floats, size: int, half_life: float) -> None:
    """After `describe_item`, bring the trends from each item's latest click to now, on a log scale."""
    for span in range(len(TREND_SPANS)):
        _fade(x, TREND + span, size, f4(1 / TREND_SPANS[span]))
    for span in range(len(BURST_SECONDS)):
        _fade(x, BURST + span, size, f4(half_life / BURST_SECONDS[span]))


@inline
def _fade(x: Floats, row: int, size: int, speed: float) -> None:
    for n in range(size):
        at = u8(row * WIDTH + n)
        age = x[u8(STALENESS * WIDTH + n)]
        x[at] = max(log2(x[at]) - age * speed, f4(-3)) * f4(0.25)


@inline
def set_all(x: Floats, row: int, size: int, value: float) -> None:
    for n in range(size):
        x[u8(row * WIDTH + n)] = f4(value)


@inline
def describe_visitor(x: Floats, size: int, view: View, queries: Queries, query: Query, pool: Pool) -> None:
    length = query.ratings_end - query.ratings
    latest = u8(0)
    repeats = action = f4(0)
    if in_session(query):
        length = query.clicks_end - query.clicks
        latest = queries.clicks[query.clicks_end - 1].item
        action = queries.clicks[query.clicks_end - 1].weight - f4(1)
        for n in range(max(query.clicks, query.clicks_end - RECENT_CLICKS), query.clicks_end):
            repeats += 1 - 1 / max(pool.found[place_of(pool, queries.clicks[n].item)].clicks, 1)
    elif length:
        latest = queries.ratings[query.ratings_end - 1].item
    slot = find(view.items, latest)
    place = place_of(pool, latest)
    body_support = log2(1 + support_of(view.items.headers[slot])) * BODY_SUPPORT_FACTOR if slot >= 0 else 0.0
    set_all(x, LENGTH, size, log2(1 + length) * 0.3)
    set_all(x, BODY_SUPPORT, size, body_support)
    set_all(x, COHERENCE, size, log2(1 + 200 * pool.found[place].together) * 0.28 if place else 0.0)
    set_all(x, CAME_BACK, size, 1.0 if pool.found[place].clicks > 1 else 0.0)
    set_all(x, LAST_ACTION, size, min(action, 4) * 0.5)
    set_all(x, HISTORY, size, log2(1 + query.clicks - query.history) * 0.3)
    set_all(x, REPEATS, size, log2(1 + repeats) * 0.5)

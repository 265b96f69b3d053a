"""A batch of queries as kernels see it: what is known of each visitor, and what they ask for."""

from typing import NamedTuple

from rulestream.arrays.compiled import inline
from rulestream.arrays.typed import F8, I2, I4, U1, U8, ArrayOf, Element, Keys
from rulestream.mining.rules.observations import Click, Purchase, Rated
from rulestream.mining.sieve import Where

# The occasions for a list.
ON_CLICK, ON_RATING, ON_CLOSE, ON_REQUEST = range(4)
ABSENT = -1


class Query(Element):
    """Each pair of `x` and `x_end` is a span of one of the arrays in Queries."""

    visitor: U8  # 0 for nobody
    chosen: U8  # the item just clicked or liked, if that is the occasion
    now: F8  # for trends; never in the future
    time: F8  # the event's own, for expiries
    history: I4  # clicks of earlier sessions, oldest first, which end where `clicks` start
    clicks: I4  # this session, oldest first; on a close, the session that closed
    clicks_end: I4
    ratings: I4  # in the order first rated; newer than the model's copy of them
    ratings_end: I4
    purchases: I4
    purchases_end: I4
    excluded: I4
    excluded_end: I4
    allowed: I4  # sorted keys; ABSENT allows all
    allowed_end: I4
    in_hand: I4  # keys; left empty where nothing depends on them
    in_hand_end: I4
    where: I4  # conditions
    where_end: I4
    quotas_end: I4  # those of `max_per` follow them
    example: I4  # the training example that these candidates are for, or ABSENT if they are for a list
    ranked: I4  # where its ranked candidates start, among the batch's
    depth: I4  # how many of those are wanted
    start: I4  # where its list starts
    top: I4  # with the entries that `offset` skips
    occasion: U1
    include_seen: U1
    pins: U1  # so many of its ranked candidates are pins, and so many after those are fresh
    fresh: I2
    fresh_slots: I2


class Queries(NamedTuple):
    asked: ArrayOf[Query]
    clicks: ArrayOf[Click]
    ratings: ArrayOf[Rated]
    purchases: ArrayOf[Purchase]
    keys: Keys  # the excluded, the allowed, those in hand, and the examples' targets
    conditions: Where


class Example(Element):
    """A training example: the items that a visitor went on to choose, as a span of the queries' keys."""

    targets: I4
    targets_end: I4


@inline
def in_session(query: Query) -> bool:
    return bool(query.clicks < query.clicks_end and query.occasion != ON_RATING)

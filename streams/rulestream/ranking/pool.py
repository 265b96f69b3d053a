"""One query's candidates while they are gathered, with the sums of the evidence for each."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import inline, u8
from rulestream.arrays.typed import F4, I4, I8, U8, ArrayOf, Doubles, Element, Floats, Ints
from rulestream.ranking.lists import WIDTH

MAX_CANDIDATES, BUCKETS = 8192, 16384
NOWHERE = 0  # the place of an item that is no candidate; it soaks up evidence once the pool is full
BLANK = MAX_CANDIDATES  # the place of a candidate that stays all zero, for new ones to copy


class Candidate(Element):
    key: U8
    last_forward: F4  # confidences of the rule from the latest body
    last_backward: F4
    previous: F4  # and from the one before
    forward: F4  # and summed over the recent bodies, the older counting less
    backward: F4
    together: F4
    cosine: F4
    recent: F4  # over the bodies' latest sessions only
    fresh: F4  # high if the rules were seen lately
    fired: F4  # how many rules there were
    hop: F4  # confidences of the rules from other candidates
    hop_cosine: F4
    hop_seeds: F4
    background: F4  # and from earlier sessions and likes
    disliked: F4  # and from dislikes
    recency: F4  # of the visitor's own click on it in this session
    clicks: F4
    action: F4  # the weight of the strongest of those clicks
    earlier: F4  # the recency of their own click on it in an earlier session
    earlier_clicks: F4
    claim: F4  # the strength of the best evidence so far, which `by`, `body` and `at` name as a Pick's do
    by: I4
    body: I4
    bucket: I4
    heir: I4  # the place of the variant that has been given its evidence, if any has
    at: I8


class Best(NamedTuple):
    """Scratch for `offer`."""

    values: Doubles
    ids: Ints


class Pool(NamedTuple):
    found: ArrayOf[Candidate]
    prescore: Floats  # a fixed sum of the evidence, for the cut
    buckets: npt.NDArray[np.uint16]  # from key to place, by open addressing
    size: Ints  # one element
    best: Best


def empty_best() -> Best:
    return Best(np.zeros(WIDTH), np.zeros(WIDTH, "i8"))


def empty_pool() -> Pool:
    found = Candidate.zeros(MAX_CANDIDATES + 1)
    prescore = np.zeros(MAX_CANDIDATES, "f4")
    return Pool(found, prescore, np.zeros(BUCKETS, "u2"), np.ones(1, "i8"), empty_best())


@inline
def clear(pool: Pool) -> None:
    for at in range(1, pool.size[0]):
        pool.buckets[pool.found[at].bucket] = NOWHERE
    pool.size[0] = 1


@inline
def _bucket(pool: Pool, key: int) -> int:
    at: int = u8(key) >> u8(50)
    while pool.buckets[at] and pool.found[pool.buckets[at]].key != key:
        at = (at + u8(1)) & u8(BUCKETS - 1)
    return at


@inline
def place_of(pool: Pool, key: int) -> int:
    """Return the candidate's place, or NOWHERE."""
    return pool.buckets[_bucket(pool, key)]


@inline
def enter(pool: Pool, key: int) -> int:
    """Return the item's place, making it a candidate if there is room."""
    bucket = _bucket(pool, key)
    if pool.buckets[bucket] == NOWHERE and pool.size[0] < MAX_CANDIDATES:
        at = u8(pool.size[0])
        pool.size[0] += 1
        pool.found[at] = pool.found[BLANK]
        pool.found[at].key = key
        pool.found[at].bucket = bucket
        pool.buckets[bucket] = at
        pool.prescore[at] = 0
    return pool.buckets[bucket]


@inline
def argue(candidate: Candidate, claim: float, by: int, body: int, at: int) -> None:
    """Make this the candidate's reason, if it is the strongest so far."""
    if claim > candidate.claim:
        candidate.claim = claim
        candidate.by = by
        candidate.body = body
        candidate.at = at

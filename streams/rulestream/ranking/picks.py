"""The entries of a list, and the true figures behind each."""

import numpy as np

from rulestream.arrays.compiled import Row, inline, u8
from rulestream.ranking.queries import MAX_BODY

# `because.source`; the other methods' names follow these.
REASONS = ("trending", "new", "revisit", "sequence", "session", "likes", "second_hop")
TRENDING, NEW, REVISIT, SEQUENCE, SESSION, LIKES, SECOND_HOP, FIRST_METHOD = range(len(REASONS) + 1)

PICK = np.dtype(
    [
        ("item", "u8"),
        ("body", "u8", (MAX_BODY,)),  # ends at the first zero
        ("score", "f4"),
        ("confidence", "f4"),
        ("support", "u4"),
        ("source", "u4"),
    ]
)


@inline
def _explain(pick: Row, source: int, body: int, support: int, of: int) -> None:
    pick.source, pick.body[0], pick.body[1] = source, body, 0
    pick.support, pick.confidence = support, support / max(support, of, 1)


@inline
def by_rule(pick: Row, body: Row, rule: Row, from_like: bool) -> None:
    if rule.liked and (from_like or not rule.together):
        _explain(pick, LIKES, body.key, int(rule.liked), int(body.likes))
    elif rule.follows and 2 * rule.follows >= rule.together:
        _explain(pick, SEQUENCE, body.key, int(rule.follows), int(body.sessions))
    else:
        _explain(pick, SESSION, body.key, int(rule.together), int(body.sessions))


@inline
def by_revisit(pick: Row, item: Row) -> None:
    _explain(pick, REVISIT, item.key, int(item.repeats), int(item.sessions))


@inline
def by_itself(pick: Row, item: Row, source: int) -> None:
    """There is no rule, and so no confidence; the support is the item's own."""
    _explain(pick, source, u8(0), int(max(item.sessions, item.likes)), 0)
    pick.confidence = 0


@inline
def by_method(pick: Row, method: int, evidence: Row) -> None:
    pick.source, pick.support, pick.confidence = FIRST_METHOD + method, evidence.support, evidence.confidence
    for n in range(MAX_BODY):
        pick.body[n] = evidence.body[n]

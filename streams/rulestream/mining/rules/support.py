"""Support counts: a row for each item, with a cell for each head seen beside it, and what they say."""

import numpy as np

from rulestream.arrays.compiled import Row, f4, i8, inline
from rulestream.arrays.rows import header_type
from rulestream.mining.rules.observations import UNIT

MAX_RULES = 128  # the best heads of a row, which the model gets
RECENT_SUPPORT = 128  # the sessions of a body that `recent` covers, roughly
TICK = 4096  # seconds
TREND_SPANS = (1.0, 16.0, 256.0)  # trend is kept at these multiples of its half-life
BURST_SECONDS = (200.0, 2000.0)  # and at these half-lives, for items that live for hours

# A rule starts to lose its standing when it has gone unseen this long, and has missed this many chances.
STALE_TICKS, STALE_MISSES = 21 * 86_400 // TICK, 2

ITEM = header_type(
    ("sessions", "u4"),
    ("repeats", "u4"),  # sessions that came back to it
    ("likes", "u4"),
    ("dislikes", "u4"),
    ("trend", "f4", (len(TREND_SPANS),)),  # decayed to the time `latest`
    ("burst", "f4", (len(BURST_SECONDS),)),  # likewise
    ("latest", "u4"),
    ("born", "u4"),
    ("visitors", "u1"),  # different ones who have met it: never more than there were, and it stops rising
    ("inherited", "u1"),  # the row is from before visitors were counted, and its sessions stand for them
    ("orders", "u4"),  # sessions in which it was bought
    ("first_in_order", "u4"),  # those in which it was the first purchase; over all items, all such sessions
    ("buyers", "u4"),
    ("rebuyers", "u4"),  # those of them who bought it again
    ("rebuys", "u4"),  # purchases by someone who had bought it before
    ("changes", "u4"),  # observations since it was mined
    ("since", "f8"),  # when the first of those came
    ("touched", "i8"),  # the number of its last observation
    ("met_by", "u1", (32,)),  # a Bloom filter of its visitors
)

RULE = np.dtype(
    [
        ("head", "u8"),
        ("together", "u4"),  # sessions with both, near each other
        ("follows", "u4"),  # those of them in which the head came later
        ("liked", "u4"),  # users who like both
        ("forward", "u4"),  # the head's weight over its distance, where it came later
        ("backward", "u4"),  # and where it came earlier
        ("recent", "u2"),  # its strength in about the last RECENT_SUPPORT sessions of the body, over 8
        ("latest", "u2"),  # when it was last seen, in TICKs; it wraps round after eight years
        ("seen_at", "u2"),  # the body's support at that time; it wraps round too
        ("orders", "u2"),  # sessions in which both were bought
    ]
)


@inline
def support_of(item: Row) -> int:
    return int(item.sessions) + int(item.likes)


@inline
def strength(rule: Row) -> int:
    return 2 * int(rule.forward) + int(rule.backward) + UNIT * (int(rule.together) + int(rule.liked))


@inline
def ticks_since(rule: Row, time: int) -> int:
    return ((int(time) // TICK - int(rule.latest) + 0x8000) & 0xFFFF) - 0x8000


@inline
def support_since(body: Row, rule: Row) -> int:
    """How much support the body has gained since the rule was last seen. Lost likes make it negative."""
    return ((i8(support_of(body)) - i8(rule.seen_at) + 0x1000) & 0xFFFF) - 0x1000


@inline
def standing(body: Row, rule: Row) -> float:
    """The share of a rule's evidence that still holds: 1, unless visitors have long chosen otherwise.

    Time alone takes nothing away, so the rules of an item that is seldom met last.
    """
    age = ticks_since(rule, body.latest)
    if age <= STALE_TICKS:
        return f4(1)
    confidence = (f4(rule.together) + f4(rule.liked)) / f4(support_of(body) + 1)
    missed = confidence * f4(support_since(body, rule))
    overdue = max(f4(0), min(f4(age / STALE_TICKS), missed / f4(STALE_MISSES)) - f4(1))
    return f4(1) / (f4(1) + overdue * overdue)


@inline
def current_strength(body: Row, rule: Row) -> float:
    return float(strength(rule)) * standing(body, rule)

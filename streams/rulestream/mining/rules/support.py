"""Support counts: a row for each item, with a cell for each head seen beside it, and what they say."""

from typing import Annotated

from rulestream.arrays.compiled import f4, i8, inline
from rulestream.arrays.rows import Header
from rulestream.arrays.typed import F8, I8, U1, U2, U4, U8, Bytes, Element, Floats
from rulestream.mining.rules.observations import UNIT

MAX_RULES = 128  # the best heads of a row, which the model gets
RECENT_SUPPORT = 128  # the sessions of a body that `recent` covers, roughly
SMOOTHING = 3  # added to a body's support, so that a rule seen once is not certain
TICK = 4096  # seconds
TREND_SPANS = (1.0, 16.0, 256.0)  # trend is kept at these multiples of its half-life
BURST_SECONDS = (200.0, 2000.0)  # and at these half-lives, for items that live for hours

# A rule starts to lose its standing when it has gone unseen this long, and has missed this many chances.
STALE_TICKS, STALE_MISSES = 21 * 86_400 // TICK, 2


class ItemRow(Header):
    sessions: U4
    repeats: U4  # sessions that came back to it
    likes: U4
    dislikes: U4
    trend: Annotated[Floats, "f4", len(TREND_SPANS)]  # decayed to the time `latest`
    burst: Annotated[Floats, "f4", len(BURST_SECONDS)]  # likewise
    latest: U4
    born: U4
    visitors: U1  # different ones who have met it: never more than there were, and it stops rising
    inherited: U1  # the row is from before visitors were counted, and its sessions stand for them
    orders: U4  # sessions in which it was bought
    first_in_order: U4  # those in which it was the first purchase; over all items, all such sessions
    buyers: U4
    rebuyers: U4  # those of them who bought it again
    rebuys: U4  # purchases by someone who had bought it before
    changes: U4  # observations since it was mined
    since: F8  # when the first of those came
    touched: I8  # the number of its last observation
    met_by: Annotated[Bytes, "u1", 32]  # a Bloom filter of its visitors


class Rule(Element, padded=False):
    head: U8
    together: U4  # sessions with both, near each other
    follows: U4  # those of them in which the head came later
    liked: U4  # users who like both
    forward: U4  # the head's weight over its distance, where it came later
    backward: U4  # and where it came earlier
    recent: U2  # its strength in about the last RECENT_SUPPORT sessions of the body, over 8
    latest: U2  # when it was last seen, in TICKs; it wraps round after eight years
    seen_at: U2  # the body's support at that time; it wraps round too
    orders: U2  # sessions in which both were bought


ITEM, RULE = ItemRow.dtype, Rule.dtype


@inline
def support_of(item: ItemRow) -> int:
    return int(item.sessions) + int(item.likes)


@inline
def strength(rule: Rule) -> int:
    return 2 * int(rule.forward) + int(rule.backward) + UNIT * (int(rule.together) + int(rule.liked))


@inline
def per_recent(body: ItemRow) -> float:
    """Times a rule's `recent`, this is about its confidence in the body's latest sessions."""
    return f4(8 / (3 * UNIT * (min(support_of(body), RECENT_SUPPORT) + SMOOTHING)))


@inline
def ticks_since(rule: Rule, time: int) -> int:
    return ((int(time) // TICK - int(rule.latest) + 0x8000) & 0xFFFF) - 0x8000


@inline
def support_since(body: ItemRow, rule: Rule) -> int:
    """How much support the body has gained since the rule was last seen. Lost likes make it negative."""
    return ((i8(support_of(body)) - i8(rule.seen_at) + 0x1000) & 0xFFFF) - 0x1000


@inline
def standing(body: ItemRow, rule: Rule) -> float:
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
def current_strength(body: ItemRow, rule: Rule) -> float:
    return float(strength(rule)) * standing(body, rule)

"""The reason for each pick, with its true figures."""

from typing import Annotated

from rulestream.arrays.compiled import Row, direct, inline, prefetch, u8
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import F4, U4, ArrayOf, Element, Ints, Keys
from rulestream.mining.evidence import MAX_BODY, Evidence
from rulestream.ranking.lists import (
    BY_HOP,
    BY_LIKED,
    BY_REVISIT,
    BY_SOURCE,
    BY_STEP,
    BY_TREND,
    BY_VARIANT,
    Lists,
    Pick,
    Proposals,
)

# `because.source`. The sources' own reasons are numbered after these.
REASONS = (
    "trending",
    "new",
    "revisit",
    "sequence",
    "session",
    "likes",
    "second_hop",
    "candidate",
    "pinned",
    "variant",
)
TRENDING, NEW, REVISIT, SEQUENCE, SESSION, LIKES, SECOND_HOP, CANDIDATE, PINNED, VARIANT = range(len(REASONS))


class Reason(Element):
    body: Annotated[Keys, "u8", MAX_BODY]  # ends at the first zero
    confidence: F4
    support: U4
    source: U4


@inline
def _by_count(reason: Reason, source: int, body: int, support: int, of: int) -> None:
    reason.source = source
    reason.body[0] = body
    reason.body[1] = 0
    reason.support = support
    reason.confidence = support / max(support, of, 1)


@inline
def _by_rule(reason: Reason, body: Row, rule: Row, from_like: bool) -> None:
    if rule.liked and (from_like or not rule.together):
        _by_count(reason, LIKES, body.key, int(rule.liked), int(body.likes))
    elif rule.follows and 2 * rule.follows >= rule.together:
        _by_count(reason, SEQUENCE, body.key, int(rule.follows), int(body.sessions))
    else:
        _by_count(reason, SESSION, body.key, int(rule.together), int(body.sessions))


@inline
def _by_itself(reason: Reason, items: Rows, slot: int, source: int) -> None:
    """There is no rule, and so no confidence; the support is the item's own."""
    support = int(max(items.headers[slot].sessions, items.headers[slot].likes)) if slot >= 0 else 0
    _by_count(reason, NEW if source == TRENDING and not support else source, u8(0), support, 0)
    reason.confidence = 0


@inline
def _by_evidence(reason: Reason, first_reason: int, evidence: Evidence) -> None:
    reason.source = first_reason + evidence.reason
    reason.support = evidence.support
    reason.confidence = evidence.confidence
    for n in range(MAX_BODY):
        reason.body[n] = evidence.body[n]


@inline
def _explain(items: Rows, proposals: Proposals, first_reasons: Ints, pick: Pick, reason: Reason) -> None:
    if pick.by == BY_SOURCE:
        _by_evidence(reason, first_reasons[proposals.sources[pick.at]], proposals.evidence[pick.at])
    elif pick.by == BY_STEP:
        _by_itself(reason, items, pick.slot, pick.at)
    elif pick.by == BY_REVISIT and items.headers[pick.slot].repeats:
        item = items.headers[pick.slot]
        _by_count(reason, REVISIT, item.key, int(item.repeats), int(item.sessions))
    elif pick.by == BY_REVISIT or pick.by == BY_TREND:
        _by_itself(reason, items, pick.slot, TRENDING)
    else:
        _by_rule(reason, items.headers[pick.body], items.cells[pick.at], pick.by == BY_LIKED)
        if pick.by == BY_HOP:
            reason.source = SECOND_HOP
        elif pick.by == BY_VARIANT:
            reason.source = VARIANT


@direct
def explain(
    items: Rows, proposals: Proposals, first_reasons: Ints, lists: Lists, reasons: ArrayOf[Reason]
) -> None:
    """Give each pick its reason. `first_reasons` has the number of each source's first."""
    for span in lists.spans:
        for n in range(span.start, span.start + span.size):
            prefetch(items.cells, lists.picks[n].at)
        for n in range(span.start, span.start + span.size):
            _explain(items, proposals, first_reasons, lists.picks[n], reasons[n])

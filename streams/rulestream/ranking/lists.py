"""The arrays that pass from each step of the pipeline to the next."""

from typing import NamedTuple

from rulestream.arrays.compiled import inline
from rulestream.arrays.typed import F4, I4, I8, U8, ArrayOf, Element, Floats, Ints
from rulestream.mining.evidence import Evidence

WIDTH = 256  # the most candidates that reach the ranker

# What speaks most strongly for a pick. `explain` turns it into a reason with figures.
(
    BY_TREND,  # nothing but its popularity
    BY_CLICKED,  # a rule from an item that the visitor clicked
    BY_LIKED,  # or liked
    BY_HOP,  # or from another candidate
    BY_VARIANT,  # such a rule, whose head is another variant of the product
    BY_REVISIT,  # the visitor's own click on it
    BY_SOURCE,  # a source's evidence
    BY_STEP,  # a step after scoring put it there
) = range(8)


class Proposals(NamedTuple):
    """What the sources found, in order of query."""

    evidence: ArrayOf[Evidence]
    sources: Ints  # the number of the source that each came from


class Pick(Element):
    """An item in a shortlist or a list."""

    item: U8
    at: I8  # the rule's cell in the model, the place of the evidence, or for BY_STEP the reason itself
    slot: I4  # in the model's items, or -1 if it has none
    body: I4  # the slot of the rule's body
    by: I4
    score: F4


class Shortlists(NamedTuple):
    """The candidates of `length` queries, from query number `first` on. Each array has a row for each."""

    first: int
    length: int
    sizes: Ints
    picks: ArrayOf[Pick]  # [query, candidate]
    labels: Floats  # [query, candidate]: for a training example, each target's share of the choice


class Span(Element):
    start: I4
    size: I4


class Lists(NamedTuple):
    """A list for each query, best first. A list may grow up to the start of the next."""

    picks: ArrayOf[Pick]
    spans: ArrayOf[Span]


def empty_lists(count: int, room: int) -> Lists:
    return Lists(Pick.empty(room), Span.empty(count))


@inline
def put_plain(pick: Pick, item: int, slot: int, by: int, reason: int) -> None:
    """Make this the pick of an item that no rule speaks for."""
    pick.item = item
    pick.slot = slot
    pick.by = by
    pick.at = reason
    pick.body = 0

"""A visitor's taste: how much each term speaks for an item, given the items that they have met.

If a share f of their items have a term, another item with it is 1 + f * loyalty / prevalence times
as likely to come next as its popularity alone would make it. The logarithm of that is the term's weight.
"""

from typing import NamedTuple

from rulestream.arrays.compiled import Row, f4, inline, inner, prefetch
from rulestream.arrays.numbering import MOST_NUMBERED, Numbering, empty_numbering, number, restart
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.select import log2
from rulestream.arrays.typed import F4, I4, ArrayOf, Element
from rulestream.mining.content.habits import USUAL_LOYALTY
from rulestream.mining.content.index import Index

LEAST_LOYALTY = 0.002  # so that a term which matters little still settles ties
FAINT = 0.1  # a value that fewer of the recent items have fires no rules


class Interest(Element):
    """In an item or in a term, over three spans of the visitor's past."""

    last: F4
    recent: F4
    lasting: F4


class TermInterest(Interest):
    ruled: F4  # the logarithm of the lifts of the rules that lead to it
    best_rule: F4  # the largest part of that
    rule: I4  # that rule's cell among the habits
    body: I4  # and its body's slot there
    holder: I4  # the slot of the most recent of the visitor's items that has it, or -1
    kind: I4
    taken: I4  # for a group: a search has found one of its variants


class Taste(NamedTuple):
    """Scratch for one visitor. What is unnumbered reads as zero."""

    items: Numbering
    in_items: ArrayOf[Interest]
    terms: Numbering
    in_terms: ArrayOf[TermInterest]


def empty_taste() -> Taste:
    in_items, in_terms = Interest.zeros(MOST_NUMBERED), TermInterest.zeros(MOST_NUMBERED)
    return Taste(empty_numbering(), in_items, empty_numbering(), in_terms)


@inline
def forget_items(taste: Taste) -> None:
    restart(taste.items)


@inner
def meet(taste: Taste, index: Index, key: int, last: float, recent: float, lasting: float) -> None:
    """Add one of the visitor's items, the most recent first. One met twice keeps its highest weights."""
    slot, end = find(index.items, key), taste.items.end[0]
    if slot < 0:
        return
    prefetch(index.items.headers, slot)
    at = number(taste.items, slot)
    interest, known = taste.in_items[at], at < end
    interest.last = max(last, interest.last * known)
    interest.recent = max(recent, interest.recent * known)
    interest.lasting = max(lasting, interest.lasting * known)


@inline
def interest_in(taste: Taste, index: Index, term: int) -> TermInterest:
    """Return the interest in a term, adding a blank one if need be."""
    end = taste.terms.end[0]
    at = number(taste.terms, term)
    interest = taste.in_terms[at]
    if at == end:
        interest.last = interest.recent = interest.lasting = interest.ruled = interest.best_rule = 0
        interest.holder = -1
        interest.taken = False
        interest.kind = index.terms.headers[term].kind
    return interest


@inline
def _share_out(taste: Taste, index: Index) -> None:
    """Give each term the share of the visitor's items that have it."""
    last = recent = lasting = f4(1e-9)
    for item in taste.in_items[1 : taste.items.end[0]]:
        last += item.last
        recent += item.recent
        lasting += item.lasting
    for at in range(1, taste.items.end[0]):
        slot, item = taste.items.slots[at], taste.in_items[at]
        header = index.items.headers[slot]
        for term in index.items.cells[header.start : header.start + header.size]:
            interest = interest_in(taste, index, term)
            interest.last += item.last / last
            interest.recent += item.recent / recent
            interest.lasting += item.lasting / lasting
            if interest.holder < 0:
                interest.holder = slot


@inline
def _odds(index: Index, habits: Rows, term: Row, habit: int) -> float:
    prevalence = term.holders / (index.items.tally[0].rows + 1)
    if habit >= 0:
        prevalence = (prevalence + habits.headers[habit].share) / 2
    else:
        habit = find(habits, term.field)
    loyalty = habits.headers[habit].loyalty if habit >= 0 else USUAL_LOYALTY[term.kind]
    return f4(max(loyalty, LEAST_LOYALTY) / prevalence)


@inline
def _fire(taste: Taste, index: Index, habits: Rows, habit: int, share: float) -> None:
    body = habits.headers[habit]
    for at in range(body.start, body.start + body.size):
        head = find(index.terms, habits.cells[at].head)
        if head >= 0:
            interest = interest_in(taste, index, head)
            weight = log2(1 + share * (habits.cells[at].lift - 1))
            interest.ruled += weight
            if weight > interest.best_rule:
                interest.best_rule = weight
                interest.rule = at
                interest.body = habit


@inner
def weigh(taste: Taste, index: Index, habits: Rows, for_next: bool) -> None:
    """After `meet`, find each term's weights: for what is wanted next, or else for plain likeness.

    Likeness goes only by the habits of whole fields. A term's own would favour the rest of a matching set.
    """
    restart(taste.terms)
    _share_out(taste, index)
    for at in range(1, taste.terms.end[0]):
        interest, term = taste.in_terms[at], index.terms.headers[taste.terms.slots[at]]
        habit = find(habits, term.key) if for_next else -1
        lately = (interest.last + interest.recent) / 2
        if habit >= 0 and lately >= FAINT:
            _fire(taste, index, habits, habit, lately)
        odds = _odds(index, habits, term, habit)
        interest.last = log2(1 + interest.last * odds)
        interest.recent = log2(1 + interest.recent * odds)
        interest.lasting = log2(1 + interest.lasting * odds)


@inline
def own_weight(interest: TermInterest) -> float:
    """One figure for the three spans, to search by."""
    return f4(0.4) * interest.last + f4(0.4) * interest.recent + f4(0.2) * interest.lasting

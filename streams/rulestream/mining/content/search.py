"""Finding the items that suit a taste. It reads a fixed number of postings, whatever the catalogue's size."""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import f4, inline, inner, prefetch, u8
from rulestream.arrays.numbering import (
    MOST_NUMBERED,
    Numbering,
    empty_numbering,
    number,
    number_of,
    restart,
)
from rulestream.arrays.rows import Rows, prefetch_row
from rulestream.arrays.select import offer
from rulestream.arrays.typed import ArrayOf, Doubles, Floats, Ints
from rulestream.mining.content.index import MOST_POSTED, Index
from rulestream.mining.content.taste import Taste, TermInterest, interest_in, own_weight
from rulestream.mining.content.terms import GROUP
from rulestream.mining.evidence import Evidence
from rulestream.mining.sieve import Sieve, passes

TERMS_READ, POSTINGS_READ = 20, 1536
RULES_READ, FOR_EACH_RULE = (
    3,
    6,
)  # places kept for the values that rules lead to, which look-alikes would take
MOST_FOUND = 256
MOST_REFUSED = 8  # for each item that is wanted; a narrower filter leaves the faintest postings untried
COLDEST = 0.8  # what a term's last posting counts, beside its first
SIMILAR, ATTRIBUTE_RULE = range(2)  # for `Evidence.reason`


class Search(NamedTuple):
    """Scratch."""

    items: Numbering
    sums: Floats  # by number
    values: Doubles  # for `offer`
    ids: Ints
    found: Ints  # slots
    weightiest: Ints  # for each of those, the number of a term


def empty_search() -> Search:
    ids, found, weightiest = np.zeros((3, MOST_FOUND + RULES_READ * FOR_EACH_RULE), "i8")
    return Search(
        empty_numbering(), np.zeros(MOST_NUMBERED, "f4"), np.zeros(len(ids)), ids, found, weightiest
    )


@inline
def _read_postings(taste: Taste, index: Index, search: Search) -> None:
    count = 0
    for at in range(1, taste.terms.end[0]):
        interest, term = taste.in_terms[at], index.terms.headers[taste.terms.slots[at]]
        weight = own_weight(interest) + interest.ruled
        if weight > 0 and interest.kind != GROUP and term.holders > (interest.holder >= 0):
            count = offer(search.values, search.ids, count, TERMS_READ, weight, taste.terms.slots[at])
    for n in range(count):
        prefetch(index.terms.cells, index.terms.headers[search.ids[n]].start)
    restart(search.items)
    budget = POSTINGS_READ
    for n in range(count):
        term, weight = index.terms.headers[search.ids[n]], f4(search.values[n])
        size, step = min(term.size, budget), weight * f4((1 - COLDEST) / MOST_POSTED)
        budget -= size
        for place in range(size):
            end = search.items.end[0]
            at = number(search.items, index.terms.cells[u8(term.start + place)].item)
            search.sums[at] = (search.sums[at] if at < end else f4(0)) + weight - step * f4(place)


@inline
def _admit(taste: Taste, index: Index, slot: int, sieve: Sieve) -> bool:
    """Leave out what the visitor has met, what a filter bars, and all but one variant of a product."""
    item = index.items.headers[slot]
    if number_of(taste.items, slot):
        return False
    if not passes(sieve, item.key):
        return False
    if item.group >= 0:
        group = interest_in(taste, index, item.group)
        if group.taken or group.holder >= 0:
            return False
        group.taken = True
    return True


@inline
def _fetch_ahead(index: Index, search: Search, sieve: Sieve, at: int) -> None:
    """Trying a filter on an item waits for memory four times. Each wait starts a few items earlier."""
    last = search.items.end[0] - 1
    prefetch(index.items.headers, search.items.slots[min(at + 16, last)])
    for depth in range(3):
        slot = search.items.slots[min(at + 12 - 4 * depth, last)]
        prefetch_row(sieve.listed, index.items.headers[slot].key, depth)


@inline
def _choose(taste: Taste, index: Index, search: Search, most: int, sieve: Sieve) -> int:
    """Leave the slots of the most promising items in `search.found`."""
    count = refused = 0
    for at in range(1, search.items.end[0]):
        if len(sieve.where) and count < most:
            _fetch_ahead(index, search, sieve, at)
        if count == most and search.sums[at] <= search.values[count - 1]:
            continue
        if _admit(taste, index, search.items.slots[at], sieve):
            count = offer(search.values, search.ids, count, most, search.sums[at], search.items.slots[at])
        elif len(sieve.where) and (refused := refused + 1) > MOST_REFUSED * most:
            break
    for n in range(count):
        search.found[n] = search.ids[n]
    rules = 0
    for at in range(1, taste.terms.end[0]):
        if taste.in_terms[at].ruled > own_weight(taste.in_terms[at]):
            weight = taste.in_terms[at].ruled
            rules = offer(search.values, search.ids, rules, RULES_READ, weight, taste.terms.slots[at])
    for slot in search.ids[:rules]:
        term = index.terms.headers[slot]
        for posting in index.terms.cells[term.start : term.start + min(term.size, FOR_EACH_RULE)]:
            is_new = True
            for other in search.found[:count]:
                is_new &= other != posting.item
            if is_new and _admit(taste, index, posting.item, sieve):
                search.found[count] = posting.item
                count += 1
    return count


@inline
def _shared_terms(index: Index, one: int, other: int) -> int:
    first, second, shared = index.items.headers[one], index.items.headers[other], 0
    for term in index.items.cells[first.start : first.start + first.size]:
        for n in range(second.size):
            shared += index.items.cells[u8(second.start + n)] == term
    return shared


@inline
def _weigh_item(taste: Taste, index: Index, slot: int) -> tuple[float, int]:
    """Return the weight of all its terms, which truncated postings miss, and the number of the weightiest."""
    item = index.items.headers[slot]
    total = most = f4(0)
    weightiest = 0
    for term in index.items.cells[item.start : item.start + item.size]:
        at = number_of(taste.terms, term)
        weight = own_weight(taste.in_terms[at]) + taste.in_terms[at].ruled
        total += weight
        if weight > most:
            most = weight
            weightiest = at
    return total, weightiest


@inline
def _explain(index: Index, habits: Rows, slot: int, interest: TermInterest, evidence: Evidence) -> None:
    if interest.ruled > own_weight(interest):
        rule = habits.cells[interest.rule]
        evidence.reason = ATTRIBUTE_RULE
        evidence.body[0] = habits.headers[interest.body].key
        evidence.body[1] = rule.head
        evidence.body[2] = 0
        evidence.support = rule.support
        evidence.confidence = rule.confidence
    else:
        evidence.reason = SIMILAR
        evidence.body[0] = index.items.headers[interest.holder].key
        evidence.body[1] = 0
        evidence.support = _shared_terms(index, slot, interest.holder)
        evidence.confidence = evidence.support / index.items.headers[interest.holder].size


@inner
def suited(
    taste: Taste,
    index: Index,
    habits: Rows,
    search: Search,
    most: int,
    sieve: Sieve,
    with_reasons: bool,
    found: ArrayOf[Evidence],
) -> int:
    """After `weigh`, write evidence, best first, and return how much. A strength is a sum of terms' weights.

    `found` needs room for `most`, and for the places that are kept for rules.
    """
    _read_postings(taste, index, search)
    count = _choose(taste, index, search, most, sieve)
    for n in range(count):
        prefetch(index.items.cells, index.items.headers[search.found[n]].start)
    for n in range(count):
        total, weightiest = _weigh_item(taste, index, search.found[n])
        search.weightiest[n] = weightiest
        offer(search.values, search.ids, n, count, total, n)
    for rank in range(count):
        n = search.ids[rank]
        found[rank].strength = search.values[rank]
        found[rank].item = index.items.headers[search.found[n]].key
        if with_reasons:
            _explain(index, habits, search.found[n], taste.in_terms[search.weightiest[n]], found[rank])
    return count

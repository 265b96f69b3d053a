"""Each item's terms, and for each term the items that have it.

A term lists only its hottest items, so that reading it costs the same in a catalogue of any size.
An item is hot when it is new or in demand. Heat is measured on a scale that time does not change,
so the lists do not depend on the order in which records arrive.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, direct, inline, u8
from rulestream.arrays.rows import (
    Rows,
    cell_places,
    empty_rows,
    find,
    fits,
    header_type,
    put,
    remove,
    reserve,
    resize,
    room_for,
    slots_of,
)
from rulestream.formats import key_of
from rulestream.mining.content.terms import GROUP, MOST_TERMS, Term
from rulestream.mining.rules.support import ItemRow

MOST_POSTED = 256  # items that a term lists
DOUBLING = 6 * 3600  # an item that is this many seconds fresher is as hot as one with twice the trend
TIE_BITS = 13  # the low bits of a heat come from the item's key, so that ties always fall the same way
POSTING_ROOM = MOST_TERMS * room_for(MOST_POSTED)  # the most cells that posting one item can take

# An item's cells are the slots of its terms. `group` is one of those, or -1. It is posted if it has heat.
DESCRIBED = header_type(("heat", "u4"), ("group", "i4"))
# A term's cells are POSTINGs, hottest first. `holders` also counts the items that did not fit.
TERM = header_type(("field", "u8"), ("holders", "i4"), ("kind", "i4"))
POSTING = np.dtype([("item", "i4"), ("heat", "u4")])


class Index(NamedTuple):
    items: Rows
    terms: Rows


def empty_index() -> Index:
    return Index(empty_rows(DESCRIBED, "i4"), empty_rows(TERM, POSTING))


@inline
def _heat(item: ItemRow) -> int:
    doublings = max(item.born / DOUBLING, item.latest / DOUBLING + np.log2(1 + item.trend[0]))
    return (int(2 * doublings) + 1) << TIE_BITS | int(item.key >> u8(64 - TIE_BITS))


@inline
def _unpost(terms: Rows, slot: int, item: int) -> None:
    term, cells = terms.headers[slot], terms.cells
    at, end = term.start, term.start + term.size
    while at < end and cells[u8(at)].item != item:
        at += 1
    if at < end:
        term.size -= 1
        for n in range(at, end - 1):
            cells[u8(n)] = cells[u8(n + 1)]


@inline
def _post(terms: Rows, slot: int, item: int, heat: int) -> None:
    term, cells = terms.headers[slot], terms.cells
    if term.size < MOST_POSTED:
        resize(terms, slot, term.size + 1)
    elif cells[term.start + term.size - 1].heat >= heat:
        return
    at = term.start + term.size - 1
    while at > term.start and cells[u8(at - 1)].heat < heat:
        cells[u8(at)] = cells[u8(at - 1)]
        at -= 1
    cells[at].item, cells[at].heat = item, heat


@direct
def _repost(index: Index, counts: Rows, listed: Rows, keys: Array, withdrawn: bool) -> int:
    """Return how many of the items were done before the room ran out."""
    for n in range(len(keys)):
        slot, counted, listing = find(index.items, keys[n]), find(counts, keys[n]), find(listed, keys[n])
        if slot < 0:
            continue
        item, heat = index.items.headers[slot], 0
        if not withdrawn and counted >= 0 and listing >= 0 and listed.headers[listing].until > 0:
            heat = _heat(counts.headers[counted])
        if heat == item.heat:
            continue
        if heat and not fits(index.terms, 0, POSTING_ROOM):
            return n
        for term in index.items.cells[item.start : item.start + item.size]:
            if item.heat:
                _unpost(index.terms, term, slot)
            if heat:
                _post(index.terms, term, slot, heat)
        item.heat = heat
    return len(keys)


def repost(index: Index, counts: Rows, listed: Rows, keys: Array) -> Index:
    """Move these items to the places that their rows in `counts` and `listed` now earn them."""
    while len(keys := keys[_repost(index, counts, listed, keys, False) :]):
        spare = int(index.terms.tally["cells"][0]) // 8  # making room walks every term
        index = index._replace(terms=reserve(index.terms, 0, 2 * POSTING_ROOM + spare))
    return index


def withdraw(index: Index, counts: Rows, listed: Rows, keys: Array) -> None:
    """Drop these items, and the terms that no other item has."""
    slots = slots_of(index.items, keys)
    if len(slots := slots[slots >= 0]):
        _repost(index, counts, listed, keys, True)
        held, terms = index.items.cells[cell_places(index.items, slots)], index.terms.headers
        np.subtract.at(terms["holders"], held, 1)
        remove(index.terms, terms["key"][held[terms["holders"][held] == 0]])
        remove(index.items, keys)


def describe(index: Index, items: Mapping[int, Sequence[Term]]) -> Index:
    """Add items that the index does not hold. They are found by their terms after `repost`."""
    held = [term for terms in items.values() for term in terms]
    keys = np.array([key_of(term.text) for term in held], "u8")
    distinct, first = np.unique(keys, return_index=True)
    is_new = slots_of(index.terms, distinct) < 0
    new = np.zeros(np.count_nonzero(is_new), TERM)
    new["key"] = distinct[is_new]
    new["field"] = [key_of(held[n].field, 1) for n in first[is_new].tolist()]
    new["kind"] = [held[n].kind for n in first[is_new].tolist()]
    terms = put(index.terms, new, np.frombuffer(b"", POSTING))
    slots = slots_of(terms, keys).astype("i4")
    np.add.at(terms.headers["holders"], slots, 1)

    headers = np.zeros(len(items), DESCRIBED)
    headers["key"] = list(items)
    headers["size"] = [len(terms) for terms in items.values()]
    last = slots[headers["size"].cumsum() - 1]
    headers["group"] = np.where(terms.headers["kind"][last] == GROUP, last, -1)
    return Index(put(index.items, headers, slots), terms)

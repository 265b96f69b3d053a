"""What has changed in some items' rows, as one record. A click changes a few rules in rows of many.

A payload is a number of rows, a STORED header for each, and then their rules that differ. A header's
`size` says how many of those are its own, and a rule with no counts is one to remove. All values are
absolute, so a patch that is repeated or missed harms no other.
"""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.compiled import Array, inline, tight
from rulestream.arrays.rows import Rows, find, reserve, resize, room_for
from rulestream.arrays.typed import Ints
from rulestream.formats import Format, Record
from rulestream.mining.rules.counting import mine
from rulestream.mining.rules.support import MAX_RULES, RULE, strength
from rulestream.model.item_rows import STORED, loaded, stored
from rulestream.model.items import Items
from rulestream.model.records import PATCH

PATCH_FORMAT = Format("patch of item rows")
COUNT_BYTES = 4
PATCHES_AT_ONCE = 32  # room is made first for the most that they could add
MOST_CHANGES = 2 * MAX_RULES  # in one row: every rule replaced by another
ROWS_PER_PATCH = 800_000 // (STORED.itemsize + MOST_CHANGES * RULE.itemsize)  # so that it fits a record


def patches(items: Items, slots: Ints, published: Items) -> list[Record]:
    """Return what makes the published rows equal to the first rules of these. All must be published."""
    own_bytes, published_bytes = _rule_bytes(items.rows), _rule_bytes(published.rows)
    records: list[Record] = []
    for start in range(0, len(slots), ROWS_PER_PATCH):
        headers = items.rows.headers.take(slots[start : start + ROWS_PER_PATCH])
        rules = np.empty(len(headers) * MOST_CHANGES, RULE)
        kept = np.empty(MAX_RULES, bool)
        used = _compare(headers, items.rows.cells, own_bytes, published.rows, published_bytes, kept, rules)
        count = len(headers).to_bytes(COUNT_BYTES, "little")
        parts = PATCH_FORMAT.version, count, stored(headers).view("u1").data, rules[:used].view("u1").data
        records.append((PATCH, b"".join(parts)))
    return records


def apply_patches(items: Items, records: Sequence[Record]) -> Array:
    """Return the headers of the rows that have changed."""
    starts = range(0, len(records), PATCHES_AT_ONCE)
    return np.concatenate([_apply_some(items, records[start : start + PATCHES_AT_ONCE]) for start in starts])


def _apply_some(items: Items, records: Sequence[Record]) -> Array:
    packed_headers, packed_rules = [], []
    for payload in (PATCH_FORMAT.payload(value) for _, value in records if value):
        end = COUNT_BYTES + int.from_bytes(payload[:COUNT_BYTES], "little") * STORED.itemsize
        packed_headers.append(payload[COUNT_BYTES:end])
        packed_rules.append(payload[end:])
    headers = loaded(b"".join(packed_headers))
    rules = np.frombuffer(b"".join(packed_rules), RULE)
    slots = np.empty(len(headers), np.int64)
    items.rows = reserve(items.rows, 0, room_for(len(rules) + len(headers) * MAX_RULES) + len(headers))
    changed = _apply(items.rows, headers, rules, slots, np.empty(1, RULE))
    return items.rows.headers.take(slots[:changed])


def _rule_bytes(rows: Rows) -> Array:
    return rows.cells.view("u1").reshape(-1, RULE.itemsize)


@inline
def _place(cells: Array, start: int, size: int, head: int, guess: int) -> int:
    """Return where a row has this head, or -1. The search starts at the guess, and wraps round."""
    for step in range(size):
        place = guess + step if guess + step < size else guess + step - size
        if cells[start + place].head == head:
            return place
    return -1


@inline
def _differ(one: Array, other: Array) -> bool:
    difference = 0
    for n in range(len(one)):
        difference |= one[n] ^ other[n]
    return difference != 0


@tight
def _compare(
    headers: Array,
    cells: Array,
    own_bytes: Array,
    published: Rows,
    published_bytes: Array,
    kept: Array,
    rules: Array,
) -> int:
    """Write the rules that differ, set each header's size to its share, and return their number."""
    used = 0
    for item in headers:
        theirs = published.headers[find(published, item.key)]
        size = min(theirs.size, MAX_RULES)
        first = used
        guess = 0  # both rows are sorted, and few rules have moved
        kept[:size] = False
        for at in range(item.start, item.start + min(item.size, MAX_RULES)):
            place = _place(published.cells, theirs.start, size, cells[at].head, guess)
            if place >= 0:
                kept[place] = True
                guess = place + 1
            if place < 0 or _differ(own_bytes[at], published_bytes[theirs.start + place]):
                rules[used] = cells[at]
                used += 1
        for place in range(size):
            if not kept[place]:
                rules[used] = published.cells[theirs.start + place]
                gone = rules[used]
                gone.together = gone.liked = gone.forward = gone.backward = 0
                used += 1
        item.size = used - first
    return used


@tight
def _apply(rows: Rows, headers: Array, rules: Array, slots: Ints, spare: Array) -> int:
    """Return how many rows were patched; `slots` says which."""
    changed = end = 0
    for given in headers:
        first = end
        end += given.size
        slot = find(rows, given.key)
        if slot < 0 or rows.headers[slot].touched > given.touched:
            continue  # a later record has dropped or replaced the row
        item = rows.headers[slot]
        size = item.size
        for n in range(first, end):
            place = _place(rows.cells, item.start, size, rules[n].head, 0)
            if place < 0:
                if size == item.size:
                    resize(rows, slot, size + end - n)  # once, for all that may follow
                place = size
                size += 1
            rows.cells[item.start + place] = rules[n]
        given.start = item.start
        given.room = item.room
        given.size = size
        rows.headers[slot] = given
        slots[changed] = slot
        mine(rows, slots[changed : changed + 1], spare)
        while item.size > MAX_RULES or (item.size and not strength(rows.cells[item.start + item.size - 1])):
            item.size -= 1
        changed += 1
    return changed

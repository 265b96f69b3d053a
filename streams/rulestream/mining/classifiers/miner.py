"""The rule miner that the classifiers share: Apriori over bitsets, as in CBA-RG."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from rulestream.arrays.bits import popcount
from rulestream.arrays.compiled import inline, inner, tight
from rulestream.arrays.typed import (
    I4,
    ArrayOf,
    Bits,
    Element,
    Ints,
    SmallInts,
)

MAX_BODY = 7
TRIES_PER_CANDIDATE = 25  # bounds the time spent on bodies that turn out to be rare


class FoundRule(Element):
    body: Annotated[SmallInts, "i4", MAX_BODY]  # numbers of conditions, rising
    length: I4
    label: I4
    count: I4  # rows that meet the body and have the label
    covered: I4  # rows that meet the body


class Training(NamedTuple):
    meeting: Bits  # a bitset of rows for each condition
    labelled: Bits  # a bitset of rows for each class
    labels: Ints  # each row's class
    sizes: Ints  # each class's number of rows


class Lattice(NamedTuple):
    """Frequent bodies with their best class, by length and then by conditions. The first is empty."""

    rules: ArrayOf[FoundRule]
    shorter: SmallInts  # for each rule and position, the rule that lacks the condition at that position
    children: SmallInts  # for each rule, the span of the rules that add one later condition to it


def mine(data: Training, min_count: int, max_length: int, max_candidates: int) -> Lattice:
    """Find the bodies that have `min_count` rows of one class, shortest first, up to the limit.

    A body is left out if a part of it meets the same rows or makes no error. The part ranks higher
    and covers all its rows, so none of the classifiers could choose it.
    """
    room = max_candidates + 1
    found = Lattice(
        FoundRule.zeros(room), np.zeros((room, MAX_BODY), np.int32), np.zeros((room, 2), np.int32)
    )
    found.rules["covered"][0] = len(data.labels)
    size = _mine(data, found, min_count, max_length, np.empty(data.labelled.shape[1], np.uint64))
    return Lattice(found.rules[:size], found.shorter[:size], found.children[:size])


@inline
def lowest_bit(word: Any) -> Any:
    return popcount(~word & (word - np.uint64(1)))


@inner
def rows_meeting(meeting: Bits, rules: ArrayOf[FoundRule], n: int, rows: Bits) -> None:
    """Fill a bitset with the rows that meet a rule's body."""
    for word in range(len(rows)):
        rows[word] = ~np.uint64(0)
    for position in range(rules[n].length):
        condition = rules[n].body[position]
        for word in range(len(rows)):
            rows[word] &= meeting[condition, word]


@inline
def _child(found: Lattice, parent: int, condition: int) -> Any:
    """Return the rule that adds this condition to the parent, or 0."""
    low, high, last = found.children[parent, 0], found.children[parent, 1], found.rules[parent].length
    while low < high:
        middle = (low + high) // 2
        if found.rules[middle].body[last] < condition:
            low = middle + 1
        elif found.rules[middle].body[last] > condition:
            high = middle
        else:
            return middle
    return 0


@inline
def _link(found: Lattice, parent: int, condition: int, new: int) -> Any:
    """Note a candidate's parts. Return the fewest rows that one covers, or 0 if one rules it out."""
    length, fewest = found.rules[parent].length, found.rules[parent].covered
    found.shorter[new, length] = parent
    for position in range(length):
        part = found.shorter[new, position] = _child(found, found.shorter[parent, position], condition)
        if part == 0 or found.rules[part].count == found.rules[part].covered:
            return 0
        fewest = min(fewest, found.rules[part].covered)
    return fewest


@inline
def _count(data: Training, rows: Bits, condition: int, rules: ArrayOf[FoundRule], new: int) -> None:
    rule = rules[new]
    rule.count = rule.covered = 0
    for label in range(len(data.sizes)):
        count = 0
        for word in range(len(rows)):
            count += popcount(rows[word] & data.meeting[condition, word] & data.labelled[label, word])
        rule.covered += count
        if count > rule.count:
            rule.count, rule.label = count, label


@tight
def _mine(data: Training, found: Lattice, min_count: int, max_length: int, rows: Bits) -> int:
    rules, size, tries = found.rules, 1, TRIES_PER_CANDIDATE * len(found.rules)
    for parent in range(len(rules)):
        length = rules[parent].length
        if parent == size or length == max_length:
            break
        if rules[parent].count == rules[parent].covered:
            continue
        rows_meeting(data.meeting, rules, parent, rows)
        found.children[parent, 0] = size
        end = found.children[found.shorter[parent, length - 1], 1] if length else len(data.meeting) + 1
        for sibling in range(parent + 1, end):
            if size == len(rules) or tries == 0:
                return size
            condition = rules[sibling].body[length - 1] if length else sibling - 1
            fewest = _link(found, parent, condition, size)
            if fewest:
                tries -= 1
                _count(data, rows, condition, rules, size)
                if rules[size].count >= min_count and (rules[size].covered < fewest or length == 0):
                    for position in range(length):
                        rules[size].body[position] = rules[parent].body[position]
                    rules[size].body[length], rules[size].length = condition, length + 1
                    size += 1
        found.children[parent, 1] = size
    return size

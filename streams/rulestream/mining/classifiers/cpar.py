"""CPAR: rules grown greedily by FOIL gain, with the rows already explained counting for less."""

import math
from typing import NamedTuple

import numpy as np

from rulestream.arrays.bits import popcount
from rulestream.arrays.compiled import inline, tight
from rulestream.arrays.typed import (
    ArrayOf,
    Bits,
    Doubles,
    Ints,
)
from rulestream.mining.classifiers.miner import MAX_BODY, FoundRule, Training, lowest_bit, rows_meeting

MIN_GAIN = 0.7  # bits
NEARLY_BEST = 0.99
DECAY = 2 / 3
WEIGHT_LEFT = 0.05


class Search(NamedTuple):
    """The state of learning one class against the rest."""

    weights: Doubles  # of the class's rows; the other rows always weigh 1
    waiting: ArrayOf[FoundRule]  # a stack of bodies still to be grown
    grown: ArrayOf[FoundRule]  # the finished rules, repeats included
    rows: Bits  # the bitset of the body in hand
    gains: Doubles  # of adding each condition to it


def cpar(data: Training, max_length: int, max_candidates: int) -> tuple[ArrayOf[FoundRule], int]:
    """Return the rules, most accurate first, and the default class."""
    found = []
    for label in range(len(data.sizes)):
        search = Search(
            (data.labels == label).astype(np.float64),
            FoundRule.zeros(MAX_BODY * len(data.meeting) + 1),
            FoundRule.zeros(max(max_candidates // len(data.sizes), 1)),
            np.empty(data.labelled.shape[1], np.uint64),
            np.empty(len(data.meeting)),
        )
        found.append(search.grown[: _learn(data, search, label, max_length)])
    rules = FoundRule.read(np.concatenate(found))
    unused = np.arange(MAX_BODY) >= rules["length"][:, None]
    rules["body"] = np.sort(np.where(unused, len(data.meeting), rules["body"]))
    rules["body"][unused] = 0
    rules = rules[np.unique(rules.view(f"V{FoundRule.dtype.itemsize}"), return_index=True)[1]]
    keys = (*rules["body"].T[::-1], rules["length"], -rules["count"], -laplace_accuracy(rules, data.sizes))
    return rules[np.lexsort(keys)], int(data.sizes.argmax())


def laplace_accuracy(rules: ArrayOf[FoundRule], sizes: Ints) -> Doubles:
    accuracy: Doubles = (rules["count"] + 1) / (rules["covered"] + len(sizes))
    return accuracy


@inline
def _weigh(data: Training, search: Search, label: int, within: Bits) -> tuple[float, int]:
    """Return the positive and negative weight of the body's rows that are also in `within`."""
    positive, negative = 0.0, 0
    for word in range(len(within)):
        rows = search.rows[word] & within[word]
        negative += popcount(rows & ~data.labelled[label, word])
        rows &= data.labelled[label, word]
        while rows:
            positive += search.weights[word * 64 + lowest_bit(rows)]
            rows &= rows - np.uint64(1)
    return positive, negative


@inline
def _best_gain(data: Training, search: Search, label: int, fresh: bool) -> float:
    positive, negative = _weigh(data, search, label, search.rows)
    if fresh:  # the empty body's bitset runs past the last row
        negative = len(data.labels) - data.sizes[label]
    best, before = 0.0, math.log2(positive / (positive + negative))
    for condition in range(len(search.gains) if negative else 0):
        positive, negative = _weigh(data, search, label, data.meeting[condition])
        gain = positive * (math.log2(positive / (positive + negative)) - before) if positive else 0.0
        search.gains[condition] = gain
        best = max(best, gain)
    return best


@inline
def _branch(search: Search, top: int, best: float) -> int:
    """Replace the body on top of the stack by its nearly best extensions, with the best on top."""
    waiting, end, length = search.waiting, top, search.waiting[top].length
    for condition in range(len(search.gains) - 1, -1, -1):
        if search.gains[condition] >= max(best * NEARLY_BEST, MIN_GAIN):
            waiting[end] = waiting[top]
            waiting[end].length = length + 1
            at = end
            while at > top and search.gains[waiting[at - 1].body[length]] > search.gains[condition]:
                waiting[at].body[length] = waiting[at - 1].body[length]
                at -= 1
            waiting[at].body[length] = condition
            end += 1
    return end - 1


@inline
def _finish(data: Training, search: Search, label: int, n: int) -> float:
    """Count a finished rule's rows and decay its positive ones. Return the weight taken from them."""
    rule, taken = search.grown[n], 0.0
    rule.label = label
    for word in range(len(search.rows)):
        rows = search.rows[word] & data.labelled[label, word]
        rule.covered += popcount(search.rows[word])
        rule.count += popcount(rows)
        while rows:
            taken += search.weights[word * 64 + lowest_bit(rows)] * (1 - DECAY)
            search.weights[word * 64 + lowest_bit(rows)] *= DECAY
            rows &= rows - np.uint64(1)
    return taken


@tight
def _learn(data: Training, search: Search, label: int, max_length: int) -> int:
    grown, top, weight = 0, -1, float(data.sizes[label])
    while grown < len(search.grown) and (top >= 0 or weight > WEIGHT_LEFT * data.sizes[label]):
        if top < 0:
            top = search.waiting[0].length = 0
        length = search.waiting[top].length
        rows_meeting(data.meeting, search.waiting, top, search.rows)
        best = _best_gain(data, search, label, length == 0) if length < max_length else 0.0
        if best >= MIN_GAIN:
            top = _branch(search, top, best)
        elif length == 0:
            break
        else:
            search.grown[grown] = search.waiting[top]
            weight -= _finish(data, search, label, grown)
            grown, top = grown + 1, top - 1
    return grown

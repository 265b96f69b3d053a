"""Cutting a numeric attribute into ranges."""

import math

import numpy as np

from rulestream.arrays.compiled import Array, inline, tight


def entropy_cuts(values: Array, labels: Array) -> list[float]:
    """Cut where information gain is greatest, while it pays for itself (Fayyad and Irani 1993).

    >>> entropy_cuts(np.array([1.0, 2, 3, 4, 7, 8, 9, 9]), np.array([0, 0, 0, 0, 1, 1, 1, 1]))
    [5.5]
    """
    order = np.argsort(values)
    values = values[order]
    before = np.zeros((len(values) + 1, labels.max() + 1), np.int32)
    np.cumsum(labels[order, None] == np.arange(before.shape[1]), axis=0, out=before[1:])
    cuts, spans = [], [(0, len(values))]
    while spans:
        start, end = spans.pop()
        if at := _best_cut(values, before, start, end):
            cuts.append(_between(values[at - 1], values[at]))
            spans += [(start, at), (at, end)]
    return sorted(cuts)


def even_cuts(values: Array, ranges: int) -> list[float]:
    """Cut into at most this many ranges of about equal frequency."""
    distinct = np.unique(values)
    above = np.searchsorted(distinct, np.quantile(values, np.arange(1, ranges) / ranges, method="lower")) + 1
    above = np.unique(np.minimum(above, len(distinct) - 1))
    return [_between(distinct[at - 1], distinct[at]) for at in above if at > 0]


def _between(low: float, high: float) -> float:
    """The midpoint, without the digits of rounding error that would clutter a condition's text."""
    middle = float(f"{low / 2 + high / 2:.15g}")
    return middle if low <= middle < high else float(low)


@inline
def _entropy(before: Array, start: int, end: int) -> tuple[float, int]:
    """Return a span's entropy, and the number of classes in it."""
    entropy, classes = 0.0, 0
    for label in range(before.shape[1]):
        share = (before[end, label] - before[start, label]) / (end - start)
        if share > 0:
            entropy -= share * math.log2(share)
            classes += 1
    return entropy, classes


@tight
def _best_cut(values: Array, before: Array, start: int, end: int) -> int:
    """Return where the upper half starts, or 0 if the description length does not allow a cut."""
    rows = end - start
    whole, classes = _entropy(before, start, end)
    best, best_gain, halves = 0, 0.0, 0.0
    for at in range(start + 1, end):
        if values[at - 1] < values[at]:
            low, low_classes = _entropy(before, start, at)
            high, high_classes = _entropy(before, at, end)
            gain = whole - ((at - start) * low + (end - at) * high) / rows
            if gain > best_gain + 1e-12:
                best, best_gain, halves = at, gain, low_classes * low + high_classes * high
    cost = math.log2(rows - 1.0) + math.log2(3.0**classes - 2) - classes * whole + halves
    return best if best_gain > cost / rows else 0

"""How CBA, CMAR and MCAR each choose among the mined rules."""

import numpy as np

from rulestream.arrays.compiled import tight
from rulestream.arrays.typed import (
    ArrayOf,
    Bits,
    Doubles,
    Flags,
    Ints,
)
from rulestream.mining.classifiers.conditions import bitset
from rulestream.mining.classifiers.miner import FoundRule, Lattice, Training, lowest_bit, rows_meeting

CMAR_COVERAGE = 4
SIGNIFICANT = 3.8415  # chi-squared at the 5% level


def cba(data: Training, found: Lattice, min_confidence: float) -> tuple[ArrayOf[FoundRule], int]:
    """Return the rules and the default class: database coverage, cut where errors are fewest (M1)."""
    rules, taken_by = _cover(data, found.rules[_ranked(found.rules, min_confidence)], 1)
    if not len(rules):
        return rules, int(data.sizes.argmax())
    taken = np.zeros((len(rules) + 1, len(data.sizes)), np.int64)
    np.add.at(taken, (taken_by, data.labels), 1)
    left = data.sizes - taken[:-1].cumsum(axis=0)
    correct = taken[np.arange(len(rules)), rules["label"]].cumsum() + left.max(axis=1)
    last = correct.argmax()
    return rules[: last + 1], _majority(left[last], data)


def uncut_cba(data: Training, found: Lattice, min_confidence: float) -> tuple[ArrayOf[FoundRule], int]:
    """As CBA, but keeping the last rules, which it would leave to the default class."""
    return _covering(data, found.rules[_ranked(found.rules, min_confidence)])


def mcar(data: Training, found: Lattice, min_confidence: float) -> tuple[ArrayOf[FoundRule], int]:
    """As CBA with no cut, and with ties going to the more frequent class."""
    order = _ranked(found.rules, min_confidence, -data.sizes[found.rules["label"]])
    return _covering(data, found.rules[order])


def cmar(data: Training, found: Lattice, min_confidence: float) -> tuple[ArrayOf[FoundRule], int]:
    """Keep correlated rules that no more general rule outranks, until each row is covered four times."""
    order = _ranked(found.rules, min_confidence)
    ranked = found.rules[order]
    order = order[_signed_chi_squared(ranked["count"], ranked, data.sizes) > SIGNIFICANT]
    rank = np.full(len(found.rules), len(order))
    rank[order] = np.arange(len(order))
    best = rank.copy()  # of a rule and all that are more general
    lengths = found.rules["length"]
    for length in range(2, lengths[-1] + 1):
        level = slice(*np.searchsorted(lengths, [length, length + 1]))
        best[level] = np.minimum(rank[level], best[found.shorter[level, :length]].min(axis=1))
    rules, _ = _cover(data, found.rules[order[best[order] == rank[order]]], CMAR_COVERAGE)
    return rules, int(data.sizes.argmax())


def weighted_chi_squared(rules: ArrayOf[FoundRule], sizes: Ints) -> Doubles:
    """CMAR's vote: a rule's chi-squared, times its share of the most that its totals allow."""
    most = _signed_chi_squared(np.minimum(rules["covered"], sizes[rules["label"]]), rules, sizes)
    weights: Doubles = _signed_chi_squared(rules["count"], rules, sizes) ** 2 / most
    return weights


def _signed_chi_squared(count: Ints, rules: ArrayOf[FoundRule], sizes: Ints) -> Doubles:
    total, covered, size = float(sizes.sum()), rules["covered"].astype(np.float64), sizes[rules["label"]]
    excess = count * total - covered * size
    spread = covered * size * (total - covered) * (total - size)
    signed: Doubles = total * excess * abs(excess) / np.maximum(spread, 1)  # no spread means no excess
    return signed


def _ranked(rules: ArrayOf[FoundRule], min_confidence: float, *tie_breaks: Ints) -> Ints:
    confidence = rules["count"] / rules["covered"]
    chosen = np.flatnonzero((confidence >= min_confidence) & (rules["length"] > 0))
    keys = (*tie_breaks, rules["length"], -rules["count"], -confidence)
    return chosen[np.lexsort([key[chosen] for key in keys])]


def _majority(left: Ints, data: Training) -> int:
    return int((left if left.any() else data.sizes).argmax())


def _covering(data: Training, ranked: ArrayOf[FoundRule]) -> tuple[ArrayOf[FoundRule], int]:
    rules, taken_by = _cover(data, ranked, 1)
    return rules, _majority(np.bincount(data.labels[taken_by < 0], minlength=1), data)


def _cover(data: Training, rules: ArrayOf[FoundRule], times: int) -> tuple[ArrayOf[FoundRule], Ints]:
    """Keep each rule that is right about a row not yet covered this many times.

    Also returns, for each row, the last kept rule that covered it, or -1.
    """
    kept, taken_by = np.zeros(len(rules), np.bool_), np.full(len(data.labels), -1)
    remaining = bitset(np.ones(len(data.labels), np.bool_))
    _cover_rows(data, rules, kept, taken_by, np.full(len(taken_by), times), remaining, remaining.copy())
    return rules[kept], taken_by


@tight
def _cover_rows(
    data: Training,
    rules: ArrayOf[FoundRule],
    kept: Flags,
    taken_by: Ints,
    needs: Ints,
    remaining: Bits,
    rows: Bits,
) -> None:
    taken = 0
    for n in range(len(rules)):
        rows_meeting(data.meeting, rules, n, rows)
        right = np.uint64(0)
        for word in range(len(rows)):
            rows[word] &= remaining[word]
            right |= rows[word] & data.labelled[rules[n].label, word]
        if right == 0:
            continue
        for word in range(len(rows)):
            while rows[word]:
                bit = lowest_bit(rows[word])
                rows[word] &= rows[word] - np.uint64(1)
                taken_by[word * 64 + bit] = taken
                needs[word * 64 + bit] -= 1
                if needs[word * 64 + bit] == 0:
                    remaining[word] ^= np.uint64(1) << np.uint64(bit)
        kept[n] = True
        taken += 1

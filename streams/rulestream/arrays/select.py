"""Choosing the best few of many without sorting them all."""

import numpy as np

from rulestream.arrays.compiled import Array, f4, inline, tight, u8
from rulestream.arrays.typed import (
    Doubles,
    Floats,
    Ints,
    SmallInts,
)

GRADES = 512


@inline
def log2(value: float) -> float:
    """A logarithm read off the float's own bits: monotonic, within 0.09, and it vectorises."""
    return f4(f4(value).view(np.int32)) * f4(2.0**-23) - f4(127)


@inline
def offer(values: Doubles, ids: Ints, size: int, most: int, value: float, id_: int) -> int:
    """Add to a list of at most `most`, kept best first, and return its size. The earlier wins a tie."""
    if size == most and (most == 0 or value <= values[size - 1]):
        return size
    at = min(size, most - 1)
    while at > 0 and values[at - 1] < value:
        values[at], ids[at] = values[at - 1], ids[at - 1]
        at -= 1
    values[at], ids[at] = value, id_
    return min(size + 1, most)


@inline
def place_among(ordered: Array, value: int) -> int:
    """As `np.searchsorted`, for which numba would load all its mathematics, and SciPy too."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _grade(value: float) -> int:
    return min(max(int(log2(value) * f4(16)) + GRADES - 48, 1), GRADES - 1) if value > 0 else 0


@tight
def cut(values: Floats, count: int, most: int, grades: SmallInts, kept: Ints) -> int:
    """Write the places of the `most` best positive values to `kept`, and return how many.

    Values within about 4% of each other count as equal, and then the earlier is kept.
    """
    least, spare = 1, most
    if count > most:
        for grade in range(GRADES):
            grades[grade] = 0
        for n in range(count):
            grades[u8(_grade(values[n]))] += 1
        least = GRADES - 1
        while least > 1 and grades[least] < spare:
            spare -= grades[least]
            least -= 1
    size = 0
    for n in range(count):
        grade = _grade(values[n])
        kept[u8(size)] = n
        size += (grade > least) | ((grade == least) & (spare > 0))
        spare -= grade == least
    return size

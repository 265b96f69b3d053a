"""Scratch that numbers a few slots from 1 up, so that notes on them fit small arrays."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from rulestream.arrays.compiled import inline, u8
from rulestream.arrays.typed import Ints

BUCKET_BITS = 13
MOST_NUMBERED = 1 << (BUCKET_BITS - 1)
UNNUMBERED = 0  # also the number of every slot that comes once there is no room
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class Numbering(NamedTuple):
    buckets: npt.NDArray[np.uint16]  # from slot to number, by open addressing
    slots: npt.NDArray[np.int32]  # by number
    homes: npt.NDArray[np.uint16]  # each number's bucket
    end: Ints  # one element: the next number


def empty_numbering() -> Numbering:
    slots, homes = np.zeros(MOST_NUMBERED, "i4"), np.zeros(MOST_NUMBERED, "u2")
    return Numbering(np.zeros(1 << BUCKET_BITS, "u2"), slots, homes, np.ones(1, "i8"))


@inline
def restart(numbering: Numbering) -> None:
    for number in range(1, numbering.end[0]):
        numbering.buckets[numbering.homes[number]] = UNNUMBERED
    numbering.end[0] = 1


@inline
def _bucket(numbering: Numbering, slot: int) -> int:
    at: int = (u8(slot) * SCATTER) >> u8(64 - BUCKET_BITS)
    while numbering.buckets[at] and numbering.slots[numbering.buckets[at]] != slot:
        at = (at + u8(1)) & u8((1 << BUCKET_BITS) - 1)
    return at


@inline
def number_of(numbering: Numbering, slot: int) -> int:
    return numbering.buckets[_bucket(numbering, slot)]


@inline
def number(numbering: Numbering, slot: int) -> int:
    """Return the slot's number, giving it the next if it has none."""
    bucket, new = _bucket(numbering, slot), numbering.end[0]
    if numbering.buckets[bucket] == UNNUMBERED and new < MOST_NUMBERED:
        numbering.buckets[bucket] = new
        numbering.slots[new] = slot
        numbering.homes[new] = bucket
        numbering.end[0] += 1
    return numbering.buckets[bucket]

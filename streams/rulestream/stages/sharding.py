"""Where a table's rows go when a backup is restored into another number of partitions."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias


class Owned(NamedTuple):
    """Each row belongs to one visitor or item, and goes to the partition of that hashed id."""

    owner: Callable[[int, bytes], int]  # from the row's key and value


class Copied(NamedTuple):
    """Every partition needs the row. Those with one key are merged, and each gets the result."""

    merge: Callable[[bytes, bytes], bytes]


class Summed(NamedTuple):
    """Each partition holds its part of a total. The parts are merged, and partition 0 gets the result."""

    merge: Callable[[bytes, bytes], bytes]


Sharding: TypeAlias = Owned | Copied | Summed

BY_KEY = Owned(lambda key, _value: key)

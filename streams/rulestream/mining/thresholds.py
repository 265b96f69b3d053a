"""From a minimum support to a minimum count."""

import math
from fractions import Fraction


def min_count(min_support: float, total: int) -> int:
    """The least count that reaches this share, taken as the decimal that was written.

    >>> min_count(0.07, 100), math.ceil(0.07 * 100)
    (7, 8)
    """
    if not 0 <= min_support <= 1:
        raise ValueError(f"a minimum support is a share from 0 to 1, not {min_support}")
    return max(math.ceil(Fraction(f"{min_support:.14g}") * total), 1)

import random
from collections import Counter
from math import log2

import numpy as np
import pytest

from rulestream.mining.classifiers.discretise import entropy_cuts, even_cuts


def entropy(pairs):
    return -sum(n / len(pairs) * log2(n / len(pairs)) for n in Counter(label for _, label in pairs).values())


def slow_cuts(pairs):
    splits = [(pairs[:at], pairs[at:]) for at in range(1, len(pairs)) if pairs[at - 1][0] < pairs[at][0]]
    if not splits:
        return []
    low, high = min(splits, key=lambda halves: round(sum(len(half) * entropy(half) for half in halves), 9))
    gain = entropy(pairs) - (len(low) * entropy(low) + len(high) * entropy(high)) / len(pairs)
    k, k_low, k_high = (len({label for _, label in part}) for part in (pairs, low, high))
    delta = log2(3**k - 2) - k * entropy(pairs) + k_low * entropy(low) + k_high * entropy(high)
    if gain <= (log2(len(pairs) - 1) + delta) / len(pairs):
        return []
    return [*slow_cuts(low), (low[-1][0] + high[0][0]) / 2, *slow_cuts(high)]


@pytest.mark.parametrize("seed", range(30))
def test_cuts_equal_the_definition(seed):
    rng = random.Random(seed)
    values = [float(rng.randrange(40)) for _ in range(rng.randint(1, 150))]
    labels = [int(value + rng.gauss(0, seed / 3)) // 10 % 3 for value in values]
    assert entropy_cuts(np.array(values), np.array(labels)) == slow_cuts(
        sorted(zip(values, labels, strict=True))
    )


def test_even_cuts_fall_between_different_values():
    assert even_cuts(np.arange(8.0), 4) == [1.5, 3.5, 5.5]
    assert even_cuts(np.array([1.0] + [5.0] * 20), 4) == [3]
    assert even_cuts(np.ones(9), 4) == []

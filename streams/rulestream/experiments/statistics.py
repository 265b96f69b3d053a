"""Comparing variants, with intervals that hold however often they are read.

The visitor is the unit. For a difference of means with variance V, the interval is that difference plus or
minus

    sqrt(V * (V + T) / T * (log((V + T) / V) - 2 * log(alpha)))

which holds every value that a likelihood ratio, mixed over normal effects of variance T, has no cause to
reject. That ratio is a martingale, so by Ville's inequality the chance that it ever passes 1 / alpha is at
most alpha. V is estimated, which is sound only for large samples: hence the least numbers below.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rulestream.experiments.totals import BANDS_PER_DOUBLING, Outcomes

ALPHA = 0.05  # shared between all pairs of variants
LIKELY_LIFT = 0.2  # the root of T, as a part of the mean; it sets where the test is sharpest, not its error
LEAST_VISITORS = 100  # in each variant
LEAST_RESPONDERS = 20  # visitors who did what the goal counts, in the two variants together
CAPPED_SHARE = 0.02  # of the buyers, whose revenue counts only as that of the next below them
CAPPED_LEAST = 5
SPLIT_ALPHA = 0.001
SPLIT_PRIOR = 50  # the weight, in visitors, of the belief that a faulty split is still near the one asked for


class Sample(NamedTuple):
    """One number for each visitor of a variant."""

    visitors: int
    responders: int  # whose number is not 0
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.visitors if self.visitors > 0 else 0.0

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0.0) / (self.visitors - 1)


def samples_for(goal: str, arms: Sequence[Outcomes]) -> list[Sample]:
    if goal == "revenue":
        top = highest_band(arms)
        return [_capped(arm, top) for arm in arms]
    counts = [arm.clickers if goal == "clicks" else arm.buyers for arm in arms]
    return [Sample(arm.visitors, count, count, count) for arm, count in zip(arms, counts, strict=True)]


def highest_band(arms: Sequence[Outcomes]) -> int | None:
    """Return the band of spending at whose top revenue is capped. It is blind to who is in which variant."""
    buyers: Counter[int] = Counter()
    for arm in arms:
        buyers.update({number: band.visitors for number, band in arm.spending.items()})
    to_cap = max(CAPPED_LEAST, CAPPED_SHARE * buyers.total())
    for number in sorted(buyers, reverse=True):
        to_cap -= buyers[number]
        if to_cap < 0:
            return number
    return None


def cap_of(band: int) -> float:
    return 2 ** (band / BANDS_PER_DOUBLING)


def _capped(arm: Outcomes, top: int | None) -> Sample:
    buyers = 0
    total = squares = 0.0
    for number, band in arm.spending.items():
        buyers += band.visitors
        if top is None or number <= top:
            total += band.total
            squares += band.squares
        else:
            total += band.visitors * cap_of(top)
            squares += band.visitors * cap_of(top) ** 2
    return Sample(arm.visitors, buyers, total, squares)


def interval(one: Sample, other: Sample, variants: int = 2) -> tuple[float, float] | None:
    """Return the bounds on one mean less the other, or None while there is too little to go on.

    >>> low, high = interval(Sample(1000, 200, 200, 200), Sample(1000, 100, 100, 100))
    >>> round(low, 3), round(high, 3)
    (0.05, 0.15)
    """
    both = Sample(*(a + b for a, b in zip(one, other, strict=True)))  # type: ignore[arg-type]
    if min(one.visitors, other.visitors) < LEAST_VISITORS or both.responders < LEAST_RESPONDERS:
        return None
    # A small variant with no buyer yet seems to have no variance, so the pooled one is a floor.
    apart = one.variance / one.visitors + other.variance / other.visitors
    pooled = both.variance * (1 / one.visitors + 1 / other.visitors)
    variance = max(apart, pooled, (both.mean * 1e-6) ** 2)
    mixing = (LIKELY_LIFT * both.mean) ** 2
    alpha = ALPHA / math.comb(variants, 2)
    widening = math.log1p(mixing / variance) - 2 * math.log(alpha)
    radius = math.sqrt(variance * (1 + variance / mixing) * widening)
    difference = one.mean - other.mean
    return difference - radius, difference + radius


def winner(samples: Sequence[Sample]) -> int | None:
    """Return the variant that is known to be better than every other."""
    if len(samples) < 2:
        return None
    best = max(range(len(samples)), key=lambda number: samples[number].mean)
    others = [sample for number, sample in enumerate(samples) if number != best]
    bounds = [interval(samples[best], other, len(samples)) for other in others]
    return best if all(bound and bound[0] > 0 for bound in bounds) else None


def split_is_off(visitors: Sequence[int], shares: Sequence[float]) -> bool:
    """Say whether chance cannot explain the split. This too may be asked at any time.

    It is the likelihood of the counts under a Dirichlet mixture of splits, against that under the shares.

    >>> split_is_off([5100, 4900], [0.5, 0.5]), split_is_off([5300, 4700], [0.5, 0.5])
    (False, True)
    """
    evidence = math.lgamma(SPLIT_PRIOR) - math.lgamma(SPLIT_PRIOR + sum(visitors))
    for count, share in zip(visitors, shares, strict=True):
        prior = SPLIT_PRIOR * share
        evidence += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return evidence > -math.log(SPLIT_ALPHA)

"""Experiments on simulated visitors, whose outcomes go through the product's own totals and verdict."""

import numpy as np

from rulestream.experiments.placements import Change, changed
from rulestream.experiments.totals import Outcomes
from rulestream.experiments.verdict import judge


def comparison_of(shares, goal=None):
    variants = {f"v{number}": {"share": share} for number, share in enumerate(shares)}
    return changed(None, Change("home", variants, goal, 0.0, 1, 0.0)).running


def log_normal(rng, count):
    return rng.lognormal(3.5, 1.2, count)


def pareto(rng, count):
    """Its variance is infinite."""
    return 20 * (1 + rng.pareto(1.2, count))


def readings(rng, batch, batches, values=log_normal, shares=(50, 50), buying=0.03, lift=0.0):
    """Yield the visitors and the verdict after each batch. The last variant has `lift` more buyers."""
    comparison = comparison_of(shares, "revenue")
    arms = [Outcomes(1, 0, number) for number in range(len(shares))]
    for number in range(1, batches + 1):
        for arm, visitors in zip(arms, rng.multinomial(batch, np.divide(shares, sum(shares))), strict=True):
            buyers = int(rng.binomial(visitors, buying * (1 + lift * (arm is arms[-1]))))
            arm.visitors += int(visitors) - buyers
            for value in values(rng, buyers).tolist():
                arm.add_visitor(False, 1, value)
        yield number * batch, judge(comparison, arms)


def first_winner(rng, batch, batches, **shop):
    """Return the first winner ever named, with the visitors by then."""
    named = ((verdict.winner, at) for at, verdict in readings(rng, batch, batches, **shop) if verdict.winner)
    return next(named, (None, None))

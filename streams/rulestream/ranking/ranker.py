"""The learned ranker: a linear term plus one small hidden layer, trained online.

    score(x) = w . x + v . relu(W x + b)

Each lesson takes one AdaGrad step on the softmax loss of the item that the visitor chose next.
With v = 0 at the start, the first lists come from the linear prior alone.
"""

from typing import NamedTuple

import numpy as np

from rulestream.compiled import Array, f4, inline, tight, u8
from rulestream.ranking.features import FEATURES, PRIOR, WIDTH

HIDDEN = 16
RATE, MEMORY = 0.05, 0.99998  # old gradients fade, so the ranker never stops adapting
LARGEST = 1e3  # no sound weight comes near this

# Rows of the weights: each hidden unit's, then the linear term's. After the features: bias, v.
LINEAR, BIAS, OUTPUT = HIDDEN, FEATURES, FEATURES + 1
SHAPE = (HIDDEN + 1, FEATURES + 2)

# One network ranks within a session, and the other for a visitor known by ratings or earlier visits.
NETWORK = np.dtype([("weights", "f4", SHAPE), ("squares", "f4", SHAPE), ("lessons", "i8")])


class Activity(NamedTuple):
    hidden: Array  # flat, like the features
    scores: Array
    errors: Array
    signal: Array


def empty_activity() -> Activity:
    return Activity(np.zeros(HIDDEN * WIDTH, "f4"), *(np.zeros(WIDTH, "f4") for _ in range(3)))


def prior() -> Array:
    networks = np.zeros(2, NETWORK)
    networks["weights"][:, :HIDDEN, :FEATURES] = np.random.RandomState(0).normal(0, 0.3, (HIDDEN, FEATURES))
    networks["weights"][:, LINEAR, list(PRIOR)] = list(PRIOR.values())
    networks["squares"] = 1.0
    networks["squares"][:, LINEAR] = 30.0  # a few lessons must not undo the prior
    return networks


def sound(networks: Array) -> bool:
    return bool(
        np.abs(networks["weights"]).max() < LARGEST
        and 0 < networks["squares"].min() <= networks["squares"].max() < np.inf
    )


@inline
def _dot(weights: Array, unit: int, x: Array, n: int) -> float:
    total = weights[unit, BIAS]
    for feature in range(FEATURES):
        total += weights[unit, feature] * x[u8(feature * WIDTH + n)]
    return total


@tight
def score(weights: Array, x: Array, size: int, activity: Activity) -> None:
    """Leave each candidate's probability in `activity.scores`."""
    scores, hidden, padded = activity.scores, activity.hidden, (size + 15) & ~15
    for n in range(padded):
        scores[n] = _dot(weights, LINEAR, x, n)
    for unit in range(HIDDEN):
        for n in range(padded):
            hidden[u8(unit * WIDTH + n)] = max(_dot(weights, unit, x, n), f4(0))
        output = weights[unit, OUTPUT]
        for n in range(padded):
            scores[n] += output * hidden[u8(unit * WIDTH + n)]
    best, total = scores[0], f4(0)
    for n in range(size):
        best = max(best, scores[n])
    for n in range(size):
        scores[n] = np.exp(max(scores[n] - best, f4(-60)))
        total += scores[n]
    for n in range(size):
        scores[n] /= total


@inline
def _step(weights: Array, squares: Array, unit: int, column: int, gradient: float) -> None:
    squares[unit, column] = max(squares[unit, column] * f4(MEMORY), f4(1)) + gradient * gradient
    weights[unit, column] -= f4(RATE) * gradient / np.sqrt(squares[unit, column])


@inline
def _along(signal: Array, values: Array, row: int, size: int) -> float:
    total = f4(0)
    for n in range(size):
        total += signal[n] * values[u8(row * WIDTH + n)]
    return total


@tight
def learn(weights: Array, squares: Array, x: Array, size: int, activity: Activity, chosen: int) -> None:
    """Take one step toward the chosen candidate, after `score`."""
    errors, signal, padded = activity.errors, activity.signal, (size + 31) & ~31
    for n in range(padded):
        errors[n] = activity.scores[n] if n < size else 0
    errors[chosen] -= 1
    for feature in range(FEATURES):
        _step(weights, squares, LINEAR, feature, _along(errors, x, feature, padded))
    for unit in range(HIDDEN):
        output, bias = weights[unit, OUTPUT], f4(0)
        for n in range(padded):
            signal[n] = errors[n] * output * f4(activity.hidden[u8(unit * WIDTH + n)] > 0)
            bias += signal[n]
        _step(weights, squares, unit, OUTPUT, _along(errors, activity.hidden, unit, size))
        _step(weights, squares, unit, BIAS, bias)
        for feature in range(FEATURES):
            _step(weights, squares, unit, feature, _along(signal, x, feature, padded))

"""The learned ranker: a linear term plus one small hidden layer, trained online.

    score(x) = w . x + v . relu(W x + b)

Each lesson takes one AdaGrad step on the softmax loss of the item that the visitor chose next. Lists
are made with a running average of the weights, so that no one visitor's burst sways them.
With v = 0 at the start, the first lists come from the linear prior alone.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array, Row, f4, inline, tight, u8
from rulestream.ranking.features import FEATURES, PRIOR, WIDTH

HIDDEN = 32
RATE, MEMORY = 0.1, 0.9995  # old gradients fade, so the ranker never stops adapting
AVERAGE_OVER = 2000  # lessons
LARGEST = 1e3  # no sound weight comes near this

# The weights have a row for each feature, then the bias and v; a column for each hidden unit, then w.
BIAS, OUTPUT, LINEAR = FEATURES, FEATURES + 1, HIDDEN
SHAPE = (FEATURES + 2, HIDDEN + 1)

# One network ranks within a session, and the other for a visitor known by ratings or earlier visits.
NETWORK = np.dtype(
    [
        ("lessons", "i8"),  # offered
        ("steps", "i8"),  # taken, as the chosen item was a candidate
        ("weights", "f4", SHAPE),
        ("average", "f4", SHAPE),
        ("squares", "f4", SHAPE),
        ("centre", "f4", (FEATURES,)),  # of the features: steps taken about it converge much sooner
    ],
    align=True,
)


class Activity(NamedTuple):
    hidden: Array  # flat, like the features; the last row is the linear term
    scores: Array
    signal: Array
    gradient: Array
    varying: Array  # the features that differ between the candidates


def empty_activity() -> Activity:
    hidden, scores, signal = (np.zeros(size, "f4") for size in ((HIDDEN + 1) * WIDTH, WIDTH, WIDTH))
    return Activity(hidden, scores, signal, np.zeros(SHAPE, "f4"), np.zeros(FEATURES + 8, "u8"))


def prior() -> Array:
    networks = np.zeros(2, NETWORK)
    networks["weights"][:, :FEATURES, :HIDDEN] = np.random.RandomState(0).normal(0, 0.3, (FEATURES, HIDDEN))
    networks["weights"][:, list(PRIOR), LINEAR] = list(PRIOR.values())
    networks["weights"][:, OUTPUT, LINEAR] = 1
    networks["average"] = networks["weights"]
    networks["squares"] = 1.0
    networks["squares"][:, :, LINEAR] = 30.0  # a few lessons must not undo the prior
    return networks


@tight
def sound(networks: Array) -> bool:
    faults = 0
    for network in networks:
        for row in range(FEATURES + 2):
            for unit in range(HIDDEN + 1):
                size = abs(network.weights[row, unit]) + abs(network.average[row, unit])
                faults += not (size < LARGEST and 0 < network.squares[row, unit] < np.inf)
    return faults == 0


@inline
def _find_varying(x: Array, size: int, weights: Array, activity: Activity) -> int:
    """List the features that vary, and fold the others into the bias, which is left in `signal`."""
    count = 0
    for unit in range(HIDDEN + 1):
        activity.signal[unit] = weights[BIAS, unit]
    for feature in range(FEATURES):
        first, differ = x[feature * WIDTH], False
        for n in range(size):
            differ |= x[u8(feature * WIDTH + n)] != first
        activity.varying[count] = feature
        count += differ
        for unit in range(0 if differ else HIDDEN + 1):
            activity.signal[unit] += weights[feature, unit] * first
    return count


@inline
def _add_four(weights: Array, x: Array, rows: Array, at: int, count: int, hidden: Array, size: int) -> None:
    """Four features at a time keep the processor busy with sums rather than with loads."""
    a, b, c, d = (
        rows[at],
        rows[min(at + 1, count - 1)],
        rows[min(at + 2, count - 1)],
        rows[min(at + 3, count - 1)],
    )
    for unit in range(HIDDEN + 1):
        wa, wb = weights[a, unit], weights[b, unit] * f4(at + 1 < count)
        wc, wd = weights[c, unit] * f4(at + 2 < count), weights[d, unit] * f4(at + 3 < count)
        for n in range(u8(size)):
            first = wa * x[a * u8(WIDTH) + n] + wb * x[b * u8(WIDTH) + n]
            hidden[u8(unit * WIDTH) + n] += first + wc * x[c * u8(WIDTH) + n] + wd * x[d * u8(WIDTH) + n]


@tight
def score(weights: Array, x: Array, size: int, activity: Activity) -> None:
    """Leave each candidate's probability in `activity.scores`."""
    scores, hidden, padded = activity.scores, activity.hidden, (size + 31) & ~31
    count = _find_varying(x, size, weights, activity)
    for unit in range(HIDDEN + 1):
        bias = activity.signal[unit]
        for n in range(padded):
            hidden[u8(unit * WIDTH + n)] = bias
    for at in range(0, count, 4):
        _add_four(weights, x, activity.varying, at, count, hidden, padded)
    for n in range(padded):
        scores[n] = hidden[u8(LINEAR * WIDTH + n)]
    for unit in range(HIDDEN):
        output = weights[OUTPUT, unit]
        for n in range(padded):
            scores[n] += output * _relu(hidden[u8(unit * WIDTH + n)])
    best, total = scores[0], f4(0)
    for n in range(size):
        best = max(best, scores[n])
    for n in range(size):
        scores[n] = np.exp(max(scores[n] - best, f4(-60)))
        total += scores[n]
    for n in range(size):
        scores[n] /= total


@inline
def _relu(value: float) -> float:
    return value if value > 0 else f4(0)


@inline
def _along(signal: Array, values: Array, row: int, size: int) -> float:
    total = f4(0)
    for n in range(size):
        total += signal[n] * values[u8(row * WIDTH + n)]
    return total


@inline
def _find_gradient(network: Row, x: Array, size: int, activity: Activity, chosen: int) -> None:
    errors, signal, gradient, padded = activity.scores, activity.signal, activity.gradient, (size + 31) & ~31
    errors[chosen] -= 1
    for n in range(size, padded):
        errors[n] = 0
    for unit in range(HIDDEN + 1):
        output, bias = network.weights[OUTPUT, unit], f4(0)
        for n in range(padded):
            signal[n] = errors[n] if unit == LINEAR or activity.hidden[u8(unit * WIDTH + n)] > 0 else f4(0)
            bias += signal[n]
        gradient[OUTPUT, unit] = _along(signal, activity.hidden, unit, padded) if unit != LINEAR else f4(0)
        gradient[BIAS, unit] = output * bias
        for feature in range(FEATURES):
            gradient[feature, unit] = output * (
                _along(signal, x, feature, padded) - bias * network.centre[feature]
            )


@tight
def learn(network: Row, x: Array, size: int, activity: Activity, chosen: int) -> None:
    """Take one step toward the chosen candidate, after `score` with the network's own weights."""
    weights, squares, steps = network.weights, network.squares, activity.gradient
    network.steps += 1
    for feature in range(FEATURES):
        sample = x[feature * WIDTH + network.steps % min(size, 16)]
        network.centre[feature] += (sample - network.centre[feature]) / min(network.steps, AVERAGE_OVER)
        if network.steps == 1:  # start each hidden unit's bend in the middle of the data
            for unit in range(HIDDEN):
                weights[BIAS, unit] -= weights[feature, unit] * sample
    _find_gradient(network, x, size, activity, chosen)
    for row in range(FEATURES + 2):
        for unit in range(HIDDEN + 1):
            squares[row, unit] = max(squares[row, unit] * f4(MEMORY), f4(1)) + steps[row, unit] ** 2
            steps[row, unit] *= f4(RATE) / np.sqrt(squares[row, unit])
    for feature in range(FEATURES):
        for unit in range(HIDDEN + 1):
            steps[BIAS, unit] -= steps[feature, unit] * network.centre[feature]
    share = f4(1 / min(20 + network.steps / 4, AVERAGE_OVER))
    for row in range(FEATURES + 2):
        for unit in range(HIDDEN + 1):
            weights[row, unit] -= steps[row, unit]
            network.average[row, unit] += (weights[row, unit] - network.average[row, unit]) * share

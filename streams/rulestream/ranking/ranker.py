"""The learned ranker: a linear term plus one small hidden layer, trained online.

    score(x) = w . x + v . relu(W x + b)

Each training example takes one AdaGrad step on the softmax loss of what the visitor chose next. Lists
are made with a running average of the weights, so that no one visitor's burst sways them.
With v = 0 at the start, the first lists come from the linear prior alone.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import f4, inline, inner, u8
from rulestream.arrays.typed import ArrayOf, Floats, Keys
from rulestream.model.weights import UNITS
from rulestream.ranking.layout import FeatureRow
from rulestream.ranking.lists import WIDTH
from rulestream.ranking.weights import BIAS, HIDDEN, LINEAR, OUTPUT, Network

RATE, MEMORY = 0.1, 0.9995  # old gradients fade, so the ranker never stops adapting
AVERAGE_OVER = 2000  # examples
LANES = 32  # loops over candidates run to a multiple of this, and so need no slow ending


class Activity(NamedTuple):
    """Scratch for one query."""

    hidden: Floats  # flat, like the features; the last row is the linear term
    scores: Floats
    floors: Floats  # under the scores
    signal: Floats
    gradient: Floats  # [input, unit]
    varying: Keys  # the rows of the features that differ between the candidates


def empty_activity(inputs: int) -> Activity:
    hidden = np.zeros(UNITS * WIDTH, "f4")
    scores, floors, signal = np.zeros((3, WIDTH), "f4")
    return Activity(hidden, scores, floors, signal, np.zeros((inputs, UNITS), "f4"), np.zeros(inputs, "u8"))


@inline
def _padded(size: int) -> int:
    return (size + LANES - 1) & -LANES


@inline
def _find_varying(
    weights: Floats, x: Floats, used: ArrayOf[FeatureRow], size: int, activity: Activity
) -> int:
    """List the features that vary, and fold the others into the bias, which is left in `signal`."""
    count = 0
    for unit in range(UNITS):
        activity.signal[unit] = weights[BIAS, unit]
    for feature in used:
        row = feature.row
        first, differ = x[row * WIDTH], False
        for n in range(size):
            differ |= x[u8(row * WIDTH + n)] != first
        activity.varying[count] = row
        count += differ
        for unit in range(0 if differ else UNITS):
            activity.signal[unit] += weights[row, unit] * first
    return count


@inline
def _add_four(weights: Floats, x: Floats, rows: Keys, at: int, count: int, hidden: Floats, size: int) -> None:
    """Four features at a time keep the processor busy with sums rather than with loads."""
    a, b, c, d = (
        rows[at],
        rows[min(at + 1, count - 1)],
        rows[min(at + 2, count - 1)],
        rows[min(at + 3, count - 1)],
    )
    for unit in range(UNITS):
        wa, wb = weights[a, unit], weights[b, unit] * f4(at + 1 < count)
        wc, wd = weights[c, unit] * f4(at + 2 < count), weights[d, unit] * f4(at + 3 < count)
        for n in range(u8(size)):
            first = wa * x[a * u8(WIDTH) + n] + wb * x[b * u8(WIDTH) + n]
            hidden[u8(unit * WIDTH) + n] += first + wc * x[c * u8(WIDTH) + n] + wd * x[d * u8(WIDTH) + n]


@inner
def score(weights: Floats, x: Floats, used: ArrayOf[FeatureRow], size: int, activity: Activity) -> None:
    """Leave each candidate's probability in `activity.scores`."""
    scores, hidden, padded = activity.scores, activity.hidden, _padded(size)
    count = _find_varying(weights, x, used, size, activity)
    for unit in range(UNITS):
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
def _along(signal: Floats, values: Floats, row: int, size: int) -> float:
    total = f4(0)
    for n in range(size):
        total += signal[n] * values[u8(row * WIDTH + n)]
    return total


@inline
def _find_gradient(
    network: Network, x: Floats, used: ArrayOf[FeatureRow], size: int, activity: Activity
) -> None:
    errors, signal, gradient = activity.scores, activity.signal, activity.gradient
    padded = _padded(size)
    for n in range(size, padded):
        errors[n] = 0
    for unit in range(UNITS):
        output = network.weights[OUTPUT, unit]
        bias = f4(0)
        for n in range(padded):
            signal[n] = errors[n] if unit == LINEAR or activity.hidden[u8(unit * WIDTH + n)] > 0 else f4(0)
            bias += signal[n]
        gradient[OUTPUT, unit] = _along(signal, activity.hidden, unit, padded) if unit != LINEAR else f4(0)
        gradient[BIAS, unit] = output * bias
        for row in range(len(network.centre)):  # an idle feature is zero for every candidate
            gradient[row, unit] = output * -(bias * network.centre[row])
        for feature in used:
            along = _along(signal, x, feature.row, padded)
            gradient[feature.row, unit] = output * (along - bias * network.centre[feature.row])


@inline
def _move_centre(network: Network, x: Floats, used: ArrayOf[FeatureRow], size: int, steps: int) -> None:
    at = 0
    for row in range(len(network.centre)):
        sample = f4(0)
        if at < len(used) and used[at].row == row:
            sample = x[row * WIDTH + steps % min(size, 16)]
            at += 1
        network.centre[row] += (sample - network.centre[row]) / min(steps, AVERAGE_OVER)
        if steps == 1:  # start each hidden unit's bend in the middle of the data
            for unit in range(HIDDEN):
                network.weights[BIAS, unit] -= network.weights[row, unit] * sample


@inner
def learn(
    network: Network, x: Floats, used: ArrayOf[FeatureRow], size: int, activity: Activity, labels: Floats
) -> None:
    """Take one step toward the labelled candidates, after `score` with the network's own weights."""
    weights, squares, steps = network.weights, network.squares, activity.gradient
    progress = network.progress[0]
    progress.steps += 1
    _move_centre(network, x, used, size, progress.steps)
    for n in range(size):
        activity.scores[n] -= labels[n]
    _find_gradient(network, x, used, size, activity)
    for row in range(len(weights)):
        for unit in range(UNITS):
            squares[row, unit] = max(squares[row, unit] * f4(MEMORY), f4(1)) + steps[row, unit] ** 2
            steps[row, unit] *= f4(RATE) / np.sqrt(squares[row, unit])
    for row in range(len(network.centre)):
        for unit in range(UNITS):
            steps[BIAS, unit] -= steps[row, unit] * network.centre[row]
    share = f4(1 / min(20 + progress.steps / 4, AVERAGE_OVER))
    for row in range(len(weights)):
        for unit in range(UNITS):
            weights[row, unit] -= steps[row, unit]
            network.average[row, unit] += (weights[row, unit] - network.average[row, unit]) * share

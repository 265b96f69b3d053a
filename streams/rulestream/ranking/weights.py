"""The ranker's weights: how they start, and how they are stored, each feature's under its name."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from rulestream.arrays.compiled import direct
from rulestream.arrays.typed import I8, ArrayOf, Element, Floats
from rulestream.model.weights import UNITS, StoredNetwork
from rulestream.ranking.scales import Feature

# Weights have a row for each feature, then the bias and v; a column for each hidden unit, then w.
BIAS, OUTPUT = -2, -1
HIDDEN = LINEAR = UNITS - 1
LARGEST = 1e3  # no sound weight comes near this


class Progress(Element):
    examples: I8  # offered
    steps: I8  # taken, as a chosen item was a candidate


class Network(NamedTuple):
    progress: ArrayOf[Progress]  # one element
    weights: Floats
    average: Floats
    squares: Floats  # of recent gradients
    centre: Floats  # of each feature: steps taken about it converge much sooner


# One ranks within a session, and the other for a visitor known by ratings or earlier visits.
Networks: TypeAlias = tuple[Network, Network]


def _blank(features: int) -> Network:
    weights, average, squares = np.zeros((3, features + len((BIAS, OUTPUT)), UNITS), "f4")
    squares[:] = 1.0
    squares[:, LINEAR] = 30.0  # a few examples must not undo the prior
    return Network(Progress.zeros(1), weights, average, squares, np.zeros(features, "f4"))


def prior(table: Sequence[Feature]) -> Networks:
    networks = _blank(len(table)), _blank(len(table))
    for network in networks:
        network.weights[:BIAS, :HIDDEN] = np.random.RandomState(0).normal(0, 0.3, (len(table), HIDDEN))
        network.weights[:BIAS, LINEAR] = [feature.start for feature in table]
        network.weights[OUTPUT, LINEAR] = 1
        network.average[:] = network.weights
    return networks


def stored(network: Network, table: Sequence[Feature]) -> StoredNetwork:
    examples, steps = network.progress.item()
    arrays = network.weights, network.average, network.squares, network.centre
    return StoredNetwork(
        examples, steps, [feature.name for feature in table], *map(np.ndarray.tobytes, arrays)
    )


def restored(found: StoredNetwork, table: Sequence[Feature]) -> Network:
    """A feature that was not stored starts at zero, and a stored one that has gone is ignored."""
    network = _blank(len(table))
    network.progress[0] = found.examples, found.steps
    stored_rows = {name: row for row, name in enumerate(found.features)}
    rows = [row for row, feature in enumerate(table) if feature.name in stored_rows]
    old_rows = [stored_rows[table[row].name] for row in rows]
    network.centre[rows] = np.frombuffer(found.centre, "f4")[old_rows]
    for name in ("weights", "average", "squares"):
        old = np.frombuffer(getattr(found, name), "f4").reshape(-1, UNITS)
        getattr(network, name)[[*rows, BIAS, OUTPUT]] = old[[*old_rows, BIAS, OUTPUT]]
    return network


@direct
def sound(networks: Networks) -> bool:
    faults = 0
    for network in networks:
        for row in range(len(network.weights)):
            for unit in range(UNITS):
                size = abs(network.weights[row, unit]) + abs(network.average[row, unit])
                faults += not (size < LARGEST and 0 < network.squares[row, unit] < np.inf)
    return faults == 0

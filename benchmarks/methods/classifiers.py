"""The classifiers on twelve UCI sets: accuracy beside Yin and Han's figures, and fit time beside pyarc.

pyarc names a dependency that no longer installs, so get it with `pip install --no-deps pyarc`.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.report import arguments, print_table, timed
from rulestream.mining.classifiers.conditions import Columns, Matcher
from rulestream.mining.classifiers.fitting import fit
from rulestream.mining.classifiers.validation import cross_validate
from rulestream.settings import CLASSIFIERS
from rulestream_service.files.labelled import read_labelled
from rulestream_service.files.opening import open_source

SEEDS = 5
PEER_LENGTH = 3  # conditions in a body, for both, since pyarc has no limit on candidates

# CBA, CMAR and CPAR in Table 1 of the CPAR paper.
PUBLISHED = {
    "breast.w": (96.3, 96.4, 96.0),
    "credit.g": (73.4, 74.9, 73.4),
    "diabetes": (74.5, 75.8, 75.1),
    "glass": (73.9, 70.1, 74.4),
    "hepatitis": (81.8, 80.5, 79.4),
    "iris": (94.7, 94.0, 94.7),
    "labor": (86.3, 89.7, 84.7),
    "sonar": (77.5, 79.4, 79.3),
    "tic-tac-toe": (99.6, 99.2, 98.6),
    "vehicle": (68.7, 68.8, 69.5),
    "wine": (95.0, 95.0, 95.5),
    "zoo": (96.8, 97.1, 95.1),
}


def read(data, name):
    with open_source(data / "uci" / f"{name}.arff") as source:
        return read_labelled(source, "class" if name == "wine" else None)[:2]


def accuracy(method, rows, labels):
    runs = [cross_validate(partial(fit, method=method), rows, labels, seed=seed) for seed in range(SEEDS)]
    return 100 * np.mean([np.equal(run.predicted, labels) for run in runs])


def accuracies(sets):
    print(f"Ten-fold accuracy in percent, the mean of {SEEDS} shuffles; published figures in brackets.\n")
    table = {name: [*(accuracy(m, *sets[name]) for m in CLASSIFIERS), *PUBLISHED[name]] for name in sets}
    rows = [
        [name, *(f"{row[n]:.2f} ({row[4 + n]:.2f})" for n in range(3)), f"{row[3]:.2f}"]
        for name, row in (table | {"mean": np.mean(list(table.values()), axis=0)}).items()
    ]
    print_table(["Set", *map(str.upper, CLASSIFIERS)], rows)


def milliseconds(call, times):
    return 1000 * min(timed(call)[1] for _ in range(times))


def pyarc_milliseconds(rows, labels):
    """pyarc cannot discretise, so it is given our ranges and ready transactions, outside its time."""
    import pandas
    import pyarc

    conditions = Columns(rows).conditions(np.unique(labels, return_inverse=True)[1], 1, 0)
    met = map(Matcher(conditions).met, rows)
    frame = pandas.DataFrame([{conditions[n].attribute: str(n) for n in row} for row in met]).assign(y=labels)
    ready = pyarc.TransactionDB.from_DataFrame(frame, unique_transactions=True)
    peers = [pyarc.CBA(0.01, 0.5, PEER_LENGTH + 1, algorithm) for algorithm in ("m1", "m2")]
    return min(milliseconds(partial(peer.fit, ready), 1) for peer in peers)


def speeds(sets):
    print(f"\nCPU milliseconds to fit, with bodies of up to {PEER_LENGTH} conditions. Ours discretise too.\n")
    rows = []
    for name in sets:
        ours = [milliseconds(partial(fit, *sets[name], m, max_length=PEER_LENGTH), 3) for m in CLASSIFIERS]
        theirs = pyarc_milliseconds(*sets[name])
        rows.append([name, *(f"{ms:.1f}" for ms in (*ours, theirs, theirs / max(ours)))])
    print_table(["Set", *map(str.upper, CLASSIFIERS), "pyarc, M1 or M2", "Our slowest is faster by"], rows)


def main():
    data = arguments(__doc__, needs_data=True).data
    sets = {name: read(data, name) for name in PUBLISHED}
    accuracies(sets)
    speeds(sets) if find_spec("pyarc") else print("\nFor fit times: pip install --no-deps pyarc")


if __name__ == "__main__":
    main()

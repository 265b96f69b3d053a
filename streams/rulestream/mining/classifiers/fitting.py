"""Fitting an associative classifier to rows of attributes."""

from collections.abc import Sequence

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.mining.classifiers import selection
from rulestream.mining.classifiers.classifier import Classifier
from rulestream.mining.classifiers.conditions import Attributes, Columns, bitset
from rulestream.mining.classifiers.cpar import cpar
from rulestream.mining.classifiers.miner import MAX_BODY, Training, mine
from rulestream.mining.thresholds import min_count

MAX_CLASSES = 200

# The minimum support and confidence of each method's paper.
THRESHOLDS = {"cba": (0.01, 0.5), "cmar": (0.01, 0.5), "cpar": (0.01, 0.0), "mcar": (0.05, 0.35)}
SELECTIONS = {"cba": selection.cba, "cmar": selection.cmar, "mcar": selection.mcar}


def fit(
    rows: Sequence[Attributes],
    labels: Sequence[str],
    method: str = "cmar",
    *,
    min_support: float | None = None,
    min_confidence: float | None = None,
    max_length: int = MAX_BODY,
    max_candidates: int = 80_000,
    plain_ranges: int = 0,
    cut: bool = True,
) -> Classifier:
    """Learn rules that predict a row's label from its attributes.

    `max_length` counts a body's conditions. A numeric attribute that says nothing about the label
    on its own is dropped, unless `plain_ranges` asks to cut it into that many equal parts.
    With `cut` off, CBA keeps the rules that its default class could stand in for.
    CPAR has no thresholds on rules: it uses `min_support` only to leave out rare words.

    >>> films = [{"genre": ["Comedy", "Family"]}] * 6 + [{"genre": ["Horror"]}] * 4
    >>> classifier = fit(films, ["like"] * 6 + ["dislike"] * 4)
    >>> classifier.rules[0]
    ClassRule(body=('genre=Comedy',), label='like', support=6, confidence=1.0)
    >>> classifier.predict([{"genre": "Horror"}])
    ['dislike']
    """
    classes = sorted(set(labels))
    _check(method, len(rows), len(labels), len(classes), max_length)
    support, confidence = THRESHOLDS[method]
    least = min_count(support if min_support is None else min_support, len(rows))
    numbers = {label: n for n, label in enumerate(classes)}
    coded = np.array([numbers[label] for label in labels])
    columns = Columns(rows)
    conditions = columns.conditions(coded, least, plain_ranges)
    labelled = np.array([bitset(coded == n) for n in range(len(classes))])
    data = Training(columns.bitsets(conditions), labelled, coded, np.bincount(coded))
    if method == "cpar":
        rules, default = cpar(data, max_length, max_candidates)
    else:
        found = mine(data, least, max_length, max_candidates)
        select = selection.uncut_cba if method == "cba" and not cut else SELECTIONS[method]
        rules, default = select(data, found, confidence if min_confidence is None else min_confidence)
    return Classifier(method, classes, data.sizes, [conditions[n] for n in _renumber(rules)], rules, default)


def _check(method: str, rows: int, labels: int, classes: int, max_length: int) -> None:
    if method not in THRESHOLDS:
        raise ValueError(f"the methods are {', '.join(THRESHOLDS)}, not {method!r}")
    if rows != labels or not rows:
        raise ValueError(f"fitting needs rows with one label each, not {rows} rows and {labels} labels")
    if classes > MAX_CLASSES:
        raise ValueError(f"the label has {classes} different values; the limit is {MAX_CLASSES}")
    if not 1 <= max_length <= MAX_BODY:
        raise ValueError(f"a body has from 1 to {MAX_BODY} conditions, not {max_length}")


def _renumber(rules: Array) -> Array:
    """Number the conditions that the rules use from 0, and return their former numbers."""
    filled = np.arange(MAX_BODY) < rules["length"][:, None]
    used, rules["body"][filled] = np.unique(rules["body"][filled], return_inverse=True)
    return used

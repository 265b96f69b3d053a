"""Stratified cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.mining.classifiers.classifier import Classifier
from rulestream.mining.classifiers.conditions import Attributes


class Validation(NamedTuple):
    predicted: list[str]  # each row's class, from the classifier that did not see it
    rules: float  # the mean over the folds


def folds_of(labels: Sequence[str], folds: int, seed: int = 0) -> Iterator[tuple[Array, Array]]:
    """Yield the numbers of the training and test rows of each fold."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    classes = np.unique(np.array(labels, object), return_inverse=True)[1]
    dealt = shuffled[np.argsort(classes[shuffled], kind="stable")]
    for fold in range(min(folds, len(labels))):
        yield np.sort(np.delete(dealt, slice(fold, None, folds))), dealt[fold::folds]


def cross_validate(
    fit: Callable[[Sequence[Attributes], Sequence[str]], Classifier],
    rows: Sequence[Attributes],
    labels: Sequence[str],
    folds: int = 10,
    seed: int = 0,
) -> Validation:
    predicted, rules = np.empty(len(rows), object), []
    for train, test in folds_of(labels, folds, seed):
        classifier = fit([rows[n] for n in train], [labels[n] for n in train])
        predicted[test] = classifier.predict([rows[n] for n in test])
        rules.append(len(classifier.ranked))
    return Validation(predicted.tolist(), sum(rules) / len(rules))

"""A fitted classifier, and how its rules vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import tight
from rulestream.arrays.typed import (
    F8,
    I4,
    ArrayOf,
    Bits,
    Doubles,
    Element,
    Ints,
)
from rulestream.mining.classifiers.conditions import Attributes, Condition, Matcher
from rulestream.mining.classifiers.cpar import laplace_accuracy
from rulestream.mining.classifiers.miner import MAX_BODY, FoundRule, lowest_bit, rows_meeting
from rulestream.mining.classifiers.selection import weighted_chi_squared

CPAR_VOTERS = 5
TIE = 1 - 1e-12  # scores that differ only by rounding


class Votes(Element):
    """For one class of one row."""

    weight: F8
    voters: I4
    first: I4  # the best rule that voted


class ClassRule(NamedTuple):
    body: tuple[str, ...]
    label: str
    support: int  # training rows that meet the body and have the label
    confidence: float


@dataclass(frozen=True)
class Classifier:
    method: str
    classes: list[str]
    sizes: Ints  # each class's number of training rows
    conditions: list[Condition]  # those that the rules use
    ranked: ArrayOf[FoundRule]  # best first
    default: int

    @property
    def rules(self) -> list[ClassRule]:
        """The rules, best first."""
        texts = [str(condition) for condition in self.conditions]
        return [
            ClassRule(tuple(texts[n] for n in body[:length]), self.classes[label], count, count / covered)
            for body, length, label, count, covered in self.ranked.tolist()
        ]

    def predict(self, rows: Sequence[Attributes]) -> list[str]:
        """Return each row's class. Attributes and words that training never saw are ignored."""
        deciding = self.deciding_rules(self.matcher.bitsets(list(map(self.matcher.met, rows))), len(rows))
        return [self.classes[n] for n in np.append(self.ranked["label"], self.default)[deciding]]

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.conditions)

    def deciding_rules(self, meeting: Bits, size: int, partial: bool = True) -> Ints:
        """Return for each row the best rule of the class that wins, or -1 if the default decides.

        With `partial` off, MCAR does not fall back on a rule of which only a part holds.
        """
        votes = self._votes(meeting, size)
        scores = (
            votes["weight"] / np.maximum(votes["voters"], 1) if self.method == "cpar" else votes["weight"]
        )
        winning = (scores >= scores.max(axis=1, keepdims=True) * TIE) & (votes["voters"] > 0)
        deciding = np.where(winning, votes["first"], len(self.ranked)).min(axis=1)
        if self.method == "mcar" and partial:
            unmatched = np.flatnonzero(~winning.any(axis=1))
            deciding[unmatched] = self._partial_matches(meeting, unmatched)
        return np.where(deciding < len(self.ranked), deciding, -1)

    def _partial_matches(self, meeting: Bits, rows: Ints) -> Ints:
        first = np.full(len(self.conditions), len(self.ranked))
        rule, position = np.nonzero(np.arange(MAX_BODY) < self.ranked["length"][:, None])
        np.minimum.at(first, self.ranked["body"][rule, position], rule)
        met = meeting.view(np.uint8)[:, rows // 8] >> rows % 8 & 1
        matches: Ints = np.where(met, first[:, None], len(self.ranked)).min(axis=0, initial=len(self.ranked))
        return matches

    @cached_property
    def _weights(self) -> Doubles:
        if self.method == "cmar":
            return weighted_chi_squared(self.ranked, self.sizes)
        if self.method == "cpar":
            return laplace_accuracy(self.ranked, self.sizes)
        return np.zeros(len(self.ranked))  # every class ties, so the first rule decides

    def _votes(self, meeting: Bits, size: int) -> ArrayOf[Votes]:
        votes = Votes.zeros((meeting.shape[1] * 64, len(self.classes)))
        voters = CPAR_VOTERS if self.method == "cpar" else len(self.ranked)
        _vote(meeting, self.ranked, self._weights, voters, votes, np.empty(meeting.shape[1], np.uint64))
        return votes[:size]


@tight
def _vote(
    meeting: Bits, rules: ArrayOf[FoundRule], weights: Doubles, voters: int, votes: ArrayOf[Votes], rows: Bits
) -> None:
    for n in range(len(rules)):
        rows_meeting(meeting, rules, n, rows)
        for word in range(len(rows)):
            while rows[word]:
                vote = votes[word * 64 + lowest_bit(rows[word]), rules[n].label]
                rows[word] &= rows[word] - np.uint64(1)
                if vote.voters == 0:
                    vote.first = n
                if vote.voters < voters:
                    vote.voters += 1
                    vote.weight += weights[n]

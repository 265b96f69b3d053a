"""Who trains the ranker and how often, and keeping every worker's weights the same and sound."""

import math
from collections import Counter
from collections.abc import Sequence

from rulestream.formats import Record
from rulestream.model.model import Model
from rulestream.model.records import WEIGHTS, WEIGHTS_FORMAT
from rulestream.model.weights import read_weights
from rulestream.ranking.scales import Feature
from rulestream.ranking.weights import prior, restored, sound, stored

YOUNG = 30_000  # a network takes every example until it has had this many, and then ever fewer
FEWEST_EXAMPLES = 1 / 10


class Training:
    def __init__(self, model: Model, table: Sequence[Feature]) -> None:
        self._model, self._table = model, table
        self.networks = prior(table)
        self.allowance = math.inf  # examples that may yet be taken, for a runtime that rations them
        self._due = 0.0
        self._rates = [1.0, 1.0]
        self.lead(False)

    def lead(self, leading: bool) -> None:
        """Only the leader trains; the others adopt what it publishes."""
        self.leading = leading
        self._trained = False  # since this process took the lead
        self._unpublished = False
        self._adopted: bytes | None = None

    def wants_example(self, in_session: bool, effort: float) -> bool:
        if not self.leading or self.allowance < 1:
            return False
        self._due += effort * self._rates[not in_session]
        if self._due < 1:
            return False
        self._due -= 1
        self.allowance -= 1
        return True

    def adopt(self, tally: Counter[tuple[str, str]]) -> None:
        """Take the model's weights, if they are newer than ours."""
        published = self._model.weights
        if published is not self._adopted and published and not self._trained:
            self._adopted = published
            in_session, between = read_weights(published)
            self.networks = restored(in_session, self._table), restored(between, self._table)
            self._check(tally)

    def trained(self, examples: int, tally: Counter[tuple[str, str]]) -> bool:
        """Note that examples were learned from, and say whether the weights stayed sound."""
        tally["ranker", "lessons"] += examples
        self._trained = self._unpublished = True
        return self._check(tally)

    def _check(self, tally: Counter[tuple[str, str]]) -> bool:
        fine = sound(self.networks)
        if not fine:
            tally["ranker", "faults"] += 1
            self.networks = prior(self._table)
        ages = [network.progress.item()[0] for network in self.networks]
        self._rates = [max(FEWEST_EXAMPLES, (YOUNG / max(YOUNG, age)) ** 2) for age in ages]
        return fine

    def news(self, even_if_unchanged: bool) -> list[Record]:
        """Return the record of what the leader has learned since it was last asked."""
        if not (self._unpublished or (even_if_unchanged and self.leading)):
            return []
        self.adopt(Counter())  # or a leader that has made no list yet would publish its starting weights
        self._unpublished = False
        return [(WEIGHTS, WEIGHTS_FORMAT.pack([stored(network, self._table) for network in self.networks]))]

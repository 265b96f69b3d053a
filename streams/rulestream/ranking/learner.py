"""Ranking by what has been learned: propose -> shortlist (gather, filter, describe) -> score or learn."""

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.model.model import Model
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.layout import Layout
from rulestream.ranking.lists import WIDTH, Pick, Shortlists
from rulestream.ranking.pool import empty_pool
from rulestream.ranking.propose import Sources
from rulestream.ranking.queries import ABSENT, Example
from rulestream.ranking.ranker import empty_activity
from rulestream.ranking.scoring import rank
from rulestream.ranking.shortlist import nothing_kept, shortlist
from rulestream.ranking.sources import SOURCES
from rulestream.ranking.training import Training

AT_ONCE = 16  # queries whose features are held together: few enough to stay in the processor's cache


class Learner:
    def __init__(self, model: Model, sources: Sources) -> None:
        self._sources = sources
        self.layout = Layout([source.features for source in SOURCES], AT_ONCE)
        self.training = Training(model, self.layout.table)
        # Scratch, used again for every batch.
        self._pool = empty_pool()
        self._kept = nothing_kept()
        self._activity = empty_activity(len(self.training.networks[0].weights))
        self._sizes = np.zeros(AT_ONCE, "i8")
        self._picks = Pick.zeros((AT_ONCE, WIDTH))
        self._labels = np.zeros((AT_ONCE, WIDTH), "f4")

    def rank(self, draft: Draft, examples: ArrayOf[Example], budget_ms: float) -> None:
        """Fill `draft.ranked`, and learn from the examples."""
        self.training.adopt(draft.tally)
        draft.proposals, busy = self._sources.propose(draft.queries, budget_ms, draft.tally)
        self._score(draft, examples, busy)
        if len(examples) and not self.training.trained(len(examples), draft.tally):
            # The candidates are scored again, from the starting weights and with nothing learned.
            self.layout.values[:] = 0
            draft.queries.asked["example"] = ABSENT
            self._score(draft, examples, busy)

    def _score(self, draft: Draft, examples: ArrayOf[Example], busy: tuple[int, ...]) -> None:
        view, queries, ranked, pool = draft.view, draft.queries, draft.ranked, self._pool
        matrix = self.layout.matrix(busy)
        for first in range(0, len(queries.asked), AT_ONCE):
            count = min(AT_ONCE, len(queries.asked) - first)
            shortlists = Shortlists(first, count, self._sizes, self._picks, self._labels)
            shortlist(view, queries, examples, draft.proposals, pool, self._kept, shortlists, matrix, ranked)
            for number in busy:
                if (source := self._sources.on[number]).describes:
                    source.describe(queries, shortlists, self.layout.values_of(number))
            rank(queries, shortlists, matrix, self.training.networks, self._activity, pool.best, ranked)

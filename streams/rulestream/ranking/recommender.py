"""The pipeline that makes lists: one for each process, shared by all its partitions.

propose -> shortlist (gather, filter, describe) -> rank -> arrange -> explain -> write
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.formats import Record
from rulestream.model.model import Model
from rulestream.ranking.arrange import arrange
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Batch
from rulestream.ranking.explain import Reason, explain
from rulestream.ranking.filters import Barred, nothing_barred
from rulestream.ranking.hits import HitRate
from rulestream.ranking.layout import Layout
from rulestream.ranking.lists import WIDTH, Lists, Pick, Proposals, Shortlists, empty_lists
from rulestream.ranking.pool import empty_pool
from rulestream.ranking.propose import NO_PROPOSALS, Sources
from rulestream.ranking.queries import ABSENT, Example, Queries
from rulestream.ranking.ranker import empty_activity
from rulestream.ranking.related import list_related
from rulestream.ranking.scoring import rank
from rulestream.ranking.shortlist import nothing_kept, shortlist
from rulestream.ranking.sources import SOURCES
from rulestream.ranking.training import Training
from rulestream.ranking.view import View, options_of, view_of
from rulestream.ranking.write import NO_NOTES, Writer, notes_of
from rulestream.settings import Settings

Tally = Counter[tuple[str, str]]

AT_ONCE = 16  # queries whose features are held together: few enough to stay in the processor's cache


class Recommender:
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.effort = 1.0
        self.sources = Sources(settings, model)
        self.layout = Layout([source.features for source in SOURCES], AT_ONCE)
        self.training = Training(model, self.layout.table)
        self._options = options_of(settings)
        self._hit_rate = HitRate(self.sources.reasons)
        self._writer = Writer(self.sources.reasons, settings.because)
        # Scratch, used again for every batch.
        self._pool = empty_pool()
        self._kept = nothing_kept()
        self._activity = empty_activity(len(self.training.networks[0].weights))
        self._barred = nothing_barred(0)
        self._sizes = np.zeros(AT_ONCE, "i8")
        self._picks = Pick.zeros((AT_ONCE, WIDTH))
        self._labels = np.zeros((AT_ONCE, WIDTH), "f4")

    def run(self, batch: Batch, tally: Tally) -> list[bytes]:
        """Learn from the batch's examples and return a JSON array of entries for each query."""
        self.training.adopt(tally)
        queries, examples = batch.queries(), batch.examples()
        view = view_of(self.model, self._options, batch.now)
        proposals, busy = self.sources.propose(
            queries, self.settings.budget_ms * max(self.effort, 0.1), tally
        )
        lists = empty_lists(batch.size, batch.room)
        self._rank(view, queries, examples, proposals, busy, lists)
        if len(examples) and not self.training.trained(len(examples), tally):
            # The lists are made again, from the starting weights and with nothing learned.
            self.layout.values[:] = 0
            queries.asked["example"] = ABSENT
            self._rank(view, queries, examples, proposals, busy, lists)
        draft = Draft(self.settings, self.model, view, queries, lists, self._room_to_bar(), tally)
        arrange(draft, batch.requests, self._pool.best)
        reasons = self._explain(proposals, lists)
        self._hit_rate.count(queries.asked, lists, reasons, tally)
        notes = notes_of(lists, draft.names, draft.fields)
        return self._writer.write(self.model.items.names, lists, reasons, notes)

    def _rank(
        self,
        view: View,
        queries: Queries,
        examples: ArrayOf[Example],
        proposals: Proposals,
        busy: tuple[int, ...],
        lists: Lists,
    ) -> None:
        matrix = self.layout.matrix(busy)
        for first in range(0, len(queries.asked), AT_ONCE):
            count = min(AT_ONCE, len(queries.asked) - first)
            shortlists = Shortlists(first, count, self._sizes, self._picks, self._labels)
            shortlist(view, queries, examples, proposals, self._pool, self._kept, shortlists, matrix)
            for number in busy:
                if (source := self.sources.on[number]).describes:
                    source.describe(queries, shortlists, self.layout.values_of(number))
            rank(queries, shortlists, matrix, self.training.networks, self._activity, self._pool.best, lists)

    def _room_to_bar(self) -> Barred:
        slots = len(self.model.items.rows.headers)
        if len(self._barred.marks) < slots:
            self._barred = nothing_barred(slots)
        return self._barred

    def _explain(self, proposals: Proposals, lists: Lists) -> ArrayOf[Reason]:
        reasons = Reason.empty(len(lists.picks))
        explain(self.model.items.rows, proposals, self.sources.first_reasons, lists, reasons)
        return reasons

    def related(self, keys: Keys, now: float) -> list[bytes]:
        """Return a JSON array of entries for each item."""
        lists = empty_lists(len(keys), len(keys) * self.settings.top)
        list_related(view_of(self.model, self._options, now), keys, self.settings.top, now, lists)
        return self._writer.write(self.model.items.names, lists, self._explain(NO_PROPOSALS, lists), NO_NOTES)

    def lead(self, leading: bool) -> None:
        """Only the leader trains and fits; the others adopt what it publishes."""
        self.training.lead(leading)

    def wants_lesson(self, in_session: bool) -> bool:
        return self.training.wants_example(in_session, self.effort)

    def weights(self, even_if_unchanged: bool = False) -> list[Record]:
        return self.training.news(even_if_unchanged)

    def jobs(self) -> list[Callable[[], list[Record]]]:
        """Return the slow fits that are due."""
        asked = [source.job() for source in self.sources.on.values() if self.training.leading]
        return [job for job in asked if job]

    def forget(self, visitor: int) -> None:
        self._hit_rate.forget(visitor)
        for source in self.sources.on.values():
            source.forget(visitor)

"""The pipeline that makes lists: one for each process, shared by all its partitions.

rank (learner.py, or a kind of its own) -> arrange -> explain -> write
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.events import Event
from rulestream.formats import Record
from rulestream.mining.rules.observations import CLICK
from rulestream.model.model import Model
from rulestream.ranking.arrange.blocked import drop_blocked
from rulestream.ranking.arrange.scratch import Scratch
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.arrange.steps import arrange
from rulestream.ranking.batch import Batch, Context
from rulestream.ranking.explain import Reason, explain
from rulestream.ranking.explained import explain_items
from rulestream.ranking.hits import HitRate
from rulestream.ranking.kinds import KINDS
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.kinds.related import Related
from rulestream.ranking.learner import Learner
from rulestream.ranking.lists import Lists, Pick, Span, empty_lists
from rulestream.ranking.options import OptionReader
from rulestream.ranking.propose import NO_PROPOSALS, Sources
from rulestream.ranking.queries import ON_REQUEST
from rulestream.ranking.view import options_of, view_of
from rulestream.ranking.write import NO_NOTES, Writer, notes_of
from rulestream.settings import Settings

Tally = Counter[tuple[str, str]]

PLAIN = Event("request")


class Recommender:
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.effort = 1.0
        self.sources = Sources(settings, model)
        self._learner = Learner(model, self.sources)
        self.layout, self.training = self._learner.layout, self._learner.training
        self.kinds = {kind.name: kind(settings, model) for kind in KINDS}
        self.options = OptionReader(settings, model)
        self._options = options_of(settings)
        self._scratch = Scratch()
        reasons = [*self.sources.reasons]
        self._first_reasons = {}  # by kind: where the reasons of each of its sources start
        for name, kind in self.kinds.items():
            self._first_reasons[name] = (
                self.sources.first_reasons if kind.is_learned else np.array([len(reasons)])
            )
            reasons += kind.reasons
        self._hit_rate = HitRate(self.sources.reasons)
        self._writer = Writer(reasons, settings.because)
        self._waiting: dict[str, Batch] = {}  # by kind

    def waiting(self, kind: str) -> Batch:
        """Return the batch to add queries to. All partitions share it, as each run has a fixed cost."""
        return self._waiting.get(kind) or self._waiting.setdefault(kind, Batch(kind))

    def run_waiting(self, tally: Tally) -> None:
        batches, self._waiting = self._waiting, {}
        for batch in batches.values():
            batch.lists = self.run(batch, tally)

    def run(self, batch: Batch, tally: Tally) -> list[bytes]:
        """Learn from the batch's examples and return a JSON array of entries for each query."""
        kind = self.kinds[batch.kind]
        self._scratch.make_room(len(self.model.items.rows.headers))
        draft = Draft(
            self.settings,
            self.model,
            view_of(self.model, self._options, batch.now),
            batch.queries(),
            empty_lists(batch.size, batch.ranked_room),
            empty_lists(batch.size, batch.room),
            NO_PROPOSALS,
            kind.fills_by,
            kind.fill_reason,
            self._scratch,
            tally,
        )
        if kind.is_learned:
            self._learner.rank(draft, batch.examples(), self.settings.budget_ms * max(self.effort, 0.1))
        else:
            kind.rank(draft, batch.requests)
        if self.model.blocks.heads:
            drop_blocked(draft.ranked, self.model.blocks, partial(self._explain, draft, kind))
        arrange(draft, batch, explore=kind.is_learned)
        reasons = self._explain(draft, kind, draft.lists)
        if kind.is_learned:
            self._hit_rate.count(draft.queries.asked, draft.lists, reasons, tally)
        for request in batch.requests:
            if request.event.explain:
                batch.explained[request.number] = explain_items(
                    draft, request, partial(self._write, draft, kind)
                )
        notes = notes_of(draft.lists, draft.names, draft.fields)
        return self._writer.write(self.model.items.names, draft.lists, reasons, notes)

    def _explain(self, draft: Draft, kind: Kind, lists: Lists) -> ArrayOf[Reason]:
        reasons = Reason.empty(len(lists.picks))
        explain(draft.view.items, draft.proposals, self._first_reasons[kind.name], lists, reasons)
        return reasons

    def _write(self, draft: Draft, kind: Kind, picks: ArrayOf[Pick]) -> bytes:
        lists = Lists(picks, Span.zeros(1))
        lists.spans["size"] = len(picks)
        reasons = self._explain(draft, kind, lists)
        return self._writer.write(self.model.items.names, lists, reasons, NO_NOTES)[0]

    def related(self, keys: Keys, now: float, asked: Event = PLAIN) -> list[bytes]:
        """Return a JSON array of entries for each item. `asked` has the fields that shape them."""
        batch = Batch(asked.kind or Related.name)
        clicks = np.zeros(len(keys), CLICK)
        clicks["item"] = keys
        clicks["weight"] = 1
        for key, click in zip(keys.tolist(), clicks.view(f"V{CLICK.itemsize}").tolist(), strict=True):
            context = Context(0, now, b"", click, b"")
            options = self.options.read(asked, context, self.kinds[batch.kind])
            if len(self.model.content):  # then it is no plain query, as look-alikes may fill its list
                options = options._replace(event=asked)
            batch.add(context, ON_REQUEST, options, key)
        return self.run(batch, Tally()) if batch.size else []

    def lead(self, leading: bool) -> None:
        """Only the leader trains and fits; the others adopt what it publishes."""
        self.training.lead(leading)

    def wants_example(self, in_session: bool) -> bool:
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

"""Ranking as the stages use it: one for each process, shared by all its partitions."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.formats import VERSION, Record
from rulestream.mining.rules.observations import RATED
from rulestream.model.model import Model
from rulestream.model.records import WEIGHTS
from rulestream.ranking import ranker
from rulestream.ranking.batch import Batch, Context
from rulestream.ranking.candidates import empty_pool
from rulestream.ranking.features import empty_shortlist
from rulestream.ranking.hits import count_hits, forget_shown, nothing_shown
from rulestream.ranking.lists import Desk, Found, Lists, make_lists
from rulestream.ranking.picks import PICK, REASONS
from rulestream.ranking.queries import EVIDENCE, Queries
from rulestream.ranking.related import list_related
from rulestream.ranking.sources import METHODS
from rulestream.ranking.view import options_of, view_of
from rulestream.ranking.wording import Writer
from rulestream.settings import Settings

Tally = Counter[tuple[str, str]]

YOUNG = 30_000  # a network takes every lesson until it has had this many, and then ever fewer
FEWEST_LESSONS = 1 / 10
NOTHING_FOUND = Found(np.zeros(0, EVIDENCE), np.zeros(0, "i8"))


class Recommender:
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.sources = {
            n: make(settings, model) for n, (name, make) in enumerate(METHODS) if name in settings.sources
        }
        self.effort = 1.0
        self.networks = ranker.prior()
        self._adopted: bytes | None = None
        self._leading, self._lesson_due = False, 0.0
        self._lesson_rates = [1.0, 1.0]
        self._options = options_of(settings)
        self._reasons = [
            *REASONS,
            *(self.sources[n].name if n in self.sources else "" for n in range(len(METHODS))),
        ]
        self._writer = Writer(self._reasons, settings.because)
        pool = empty_pool()
        self._desk = Desk(pool, empty_shortlist(pool), ranker.empty_activity(), np.zeros(1, "i8"))
        self._shown = nothing_shown()
        self._trained = False  # since this process took the lead
        self._unpublished = False

    def lead(self, leading: bool) -> None:
        """Only the leader trains and fits; the others adopt what it publishes."""
        self._leading, self._trained, self._unpublished, self._adopted = leading, False, False, None

    def wants_lesson(self, in_session: bool) -> bool:
        if not self._leading:
            return False
        self._lesson_due += self.effort * self._lesson_rates[not in_session]
        if self._lesson_due < 1:
            return False
        self._lesson_due -= 1
        return True

    def run(self, batch: Batch, tally: Tally) -> list[bytes]:
        """Learn from the batch's lessons and return a JSON array of entries for each query."""
        self._adopt_weights(tally)
        queries = batch.queries()
        if len(self._desk.barred) <= len(self.model.items.rows.headers):
            self._desk = self._desk._replace(barred=np.zeros(len(self.model.items.rows.headers) + 1, "i8"))
        lists = Lists(np.empty(batch.entries, PICK), np.empty(batch.size, "i8"))
        view = view_of(self.model, self._options, float(queries.asked[0]["now"]))
        found = self._evidence(queries, tally)
        make_lists(view, queries, found, self.networks, self._desk, lists)
        if lessons := int(np.count_nonzero(queries.asked["target"])):
            tally["ranker", "lessons"] += lessons
            self._trained = self._unpublished = True
            if not self._check(tally):
                queries.asked["target"] = 0  # the lists are made again, from the prior and with no lessons
                make_lists(view, queries, found, self.networks, self._desk, lists)
        hits = np.zeros(len(self._reasons), "i8")
        if tested := count_hits(queries.asked, lists, self._shown, hits):
            tally["predictions", ""] += tested
            for reason, count in zip(self._reasons, hits.tolist(), strict=True):
                if count:
                    tally["hits", reason] += count
        return self._writer.write(self.model.items.names, lists)

    def related(self, keys: Array, now: float) -> list[bytes]:
        """Return a JSON array of entries for each item."""
        lists = Lists(np.empty(len(keys) * self.settings.top, PICK), np.empty(len(keys), "i8"))
        list_related(view_of(self.model, self._options, now), keys, self.settings.top, now, lists)
        return self._writer.write(self.model.items.names, lists)

    def predict(self, context: Context, items: Array, tally: Tally) -> list[float]:
        """Predict the visitor's rating of each item. Until anyone types one, it is the lowest like."""
        ratings = self.model.ratings
        if not ratings.matrix.overall[0]["typed"]:
            return [self.settings.like_from] * len(items)
        rater = ratings.rater(context.visitor, np.frombuffer(context.ratings, RATED), context.now)
        chances = self.model.classifier.like_chances(context.visitor, items)
        estimates = ratings.estimate(rater, items, chances, self.settings.budget_ms)
        tally["budget_misses", "neighbours"] += ratings.missed
        return list(estimates.tolist())

    def _evidence(self, queries: Queries, tally: Tally) -> Found:
        found = {}
        for method, source in self.sources.items():
            if len(evidence := source.evidence(queries, self.settings.budget_ms * max(self.effort, 0.1))):
                found[method] = evidence
            if source.misses:
                tally["budget_misses", source.name] += source.misses
                source.misses = 0
        if not found:
            return NOTHING_FOUND
        # Joined as plain bytes, which numpy does many times faster than records.
        evidence = np.concatenate([part.view("u1") for part in found.values()]).view(EVIDENCE)
        methods = np.repeat(list(found), [len(part) for part in found.values()])
        if len(found) == 1:
            return Found(evidence, methods)
        order = np.argsort(evidence["query"], kind="stable")
        return Found(evidence.take(order), methods[order])

    def _adopt_weights(self, tally: Tally) -> None:
        if self.model.weights is not self._adopted and self.model.weights and not self._trained:
            self._adopted = self.model.weights
            self.networks = np.frombuffer(self.model.weights, ranker.NETWORK).copy()
            self._check(tally)

    def _check(self, tally: Tally) -> bool:
        if not (sound := ranker.sound(self.networks)):
            tally["ranker", "faults"] += 1
            self.networks = ranker.prior()
        self._lesson_rates = [
            max(FEWEST_LESSONS, (YOUNG / max(YOUNG, n)) ** 2) for n in self.networks["lessons"].tolist()
        ]
        return sound

    def weights(self, even_if_unchanged: bool = False) -> list[Record]:
        """Return the record of what the leader has learned since it was last asked."""
        if not (self._unpublished or (even_if_unchanged and self._leading)):
            return []
        self._unpublished = False
        return [(WEIGHTS, VERSION + self.networks.tobytes())]

    def jobs(self) -> list[Callable[[], list[Record]]]:
        """Return the slow fits that are due."""
        asked = [source.job() for source in self.sources.values() if self._leading and hasattr(source, "job")]
        return [job for job in asked if job]

    def forget(self, visitor: int) -> None:
        forget_shown(self._shown, visitor)
        for source in self.sources.values():
            if hasattr(source, "forget"):
                source.forget(visitor)

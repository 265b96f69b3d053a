"""One process's share of the work: the model, Route, and the partitions of Visit and Count it owns."""

from collections.abc import Sequence
from itertools import groupby

import msgspec
import numpy as np

from rulestream.answers import Answer
from rulestream.events import Event
from rulestream.formats import key_of, partition_of, visitor_key
from rulestream.model.model import Model
from rulestream.ranking.recommender import PLAIN, Recommender
from rulestream.settings import Settings
from rulestream.stages.count.related import related_json
from rulestream.stages.count.stage import Count
from rulestream.stages.deployment import Chosen, applied, unusual
from rulestream.stages.messages import Routed
from rulestream.stages.route import Route
from rulestream.stages.stage import Output, Stage
from rulestream.stages.visit.contexts import stranger
from rulestream.stages.visit.experiments.serving import Serving
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.sessions import Session
from rulestream.stages.visit.stage import Visit

_read_answer = msgspec.json.Decoder(Answer).decode


class Engine:
    def __init__(self, settings: Settings, partitions: int, chosen: Chosen | None = None) -> None:
        """`chosen` has the deployment's settings, which then stand in for the shared ones in `settings`."""
        self.chosen = unusual(settings) if chosen is None else chosen
        settings = applied(settings, self.chosen)
        self.settings, self.partitions = settings, partitions
        self.model = Model(settings)
        self.route = Route(settings, partitions, self.model.experiments.admit)
        self.serving = Serving(self.model.experiments, partitions)
        self.recommender = Recommender(settings, self.model)
        self._replies = Replies(self.recommender)
        self.visits: dict[int, Visit] = {}
        self.counts: dict[int, Count] = {}
        self.route.configure(settings, self.chosen)

    def configure(self, chosen: Chosen) -> None:
        """Take up a change to the deployment's settings. The stages will find it in their logs."""
        self.chosen = chosen
        self.settings = applied(self.settings, chosen)
        self.route.configure(self.settings, chosen)

    def new_stages(self, partition: int, alone: bool = False) -> tuple[Visit, Count]:
        visit = Visit(self.settings, self.recommender, partition, self.partitions)
        return visit, Count(self.settings, self.recommender, self.partitions, alone)

    def adopt(self, partition: int, stages: tuple[Visit, Count] | None = None) -> dict[str, Stage]:
        """Take on a partition's two stages. Unless given, they start afresh, for the caller to restore."""
        self.visits[partition], self.counts[partition] = stages or self.new_stages(partition)
        if partition == 0:
            self.recommender.lead(True)
        return {"visit": self.visits[partition], "count": self.counts[partition]}

    def release(self, partition: int) -> None:
        del self.visits[partition], self.counts[partition]
        if partition == 0:
            self.recommender.lead(False)

    def answer(self, requests: Sequence[Event], now: float, out: Output | None = None) -> list[bytes]:
        """Answer requests at once, outside the log, as JSON.

        One whose visitor belongs to a partition that is not ours gets a `degraded` answer from the
        model alone; `route.partition_of` says whom to ask instead.
        """
        out = out or Output()
        first = len(out.answers)
        for degraded, some in groupby(requests, self.is_foreign):
            for event in some:
                self._ask(event, now)
            self._replies.flush(out, degraded)
        return [answer for _, answer in out.answers[first:]]

    def answer_page(self, requests: Sequence[Event], now: float, out: Output | None = None) -> list[bytes]:
        """Answer the shelves of one page in order, each with no item that an earlier one has."""
        out = out or Output()
        answers: list[bytes] = []
        shown: list[int] = []
        for event in requests:
            self._ask(event, now, shown)
            self._replies.flush(out, self.is_foreign(event))
            answers.append(out.answers[-1][1])
            shown = shown + [key_of(entry.item) for entry in _read_answer(answers[-1]).items]
        return answers

    def _ask(self, event: Event, now: float, shown: Sequence[int] = ()) -> None:
        key, time = visitor_key(event.user, event.session), now if event.time is None else event.time
        routed = Routed(0, key, time, now, event)
        visit = self.visits.get(partition_of(key, self.partitions))
        if event.placement:
            routed = self.serving.place(routed, visit.experiments.seed_of(key) if visit else 0)
        if visit:
            seq, context = visit.peek(routed, self._anonymous(event))
        else:
            seq, context = 0, stranger(routed)
        self._replies.answer(routed, seq, context, 0, shown)

    def is_foreign(self, request: Event) -> bool:
        """Say whether another worker owns the request's visitor."""
        if len(self.visits) == self.partitions:
            return False
        partition = self.route.partition_of(request)
        return partition is not None and partition not in self.visits

    def _anonymous(self, request: Event) -> Session | None:
        if not (request.user and request.session):
            return None
        visit = self.visits.get(partition_of(visitor_key(None, request.session), self.partitions))
        return visit.anonymous(request.session) if visit else None

    def related(self, item: str, now: float, asked: Event = PLAIN) -> bytes:
        """Return the JSON of an item's related items. `asked` may have `top`, `kind` and `where`."""
        return related_json(item, self.recommender.related(np.array([key_of(item)], "u8"), now, asked)[0])

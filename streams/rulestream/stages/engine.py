"""One process's share of the work: the model, Route, and the partitions of Visit and Count it owns."""

from collections.abc import Sequence

from rulestream.events import Event
from rulestream.model.model import Model
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.count import Count
from rulestream.stages.route import Route
from rulestream.stages.stage import Stage
from rulestream.stages.visit import Visit


class Engine:
    def __init__(self, settings: Settings, partitions: int) -> None:
        self.settings, self.partitions = settings, partitions
        self.model = Model(settings)
        self.route = Route(settings, partitions)
        self.recommender = Recommender(settings, self.model)
        self.visits: dict[int, Visit] = {}
        self.counts: dict[int, Count] = {}

    def adopt(self, partition: int) -> dict[str, Stage]:
        """Start a partition's two stages afresh, to be restored by the caller."""
        self.visits[partition] = Visit(self.settings, self.recommender, partition, self.partitions)
        self.counts[partition] = Count(self.settings, self.model, self.partitions)
        if partition == 0:
            self.recommender.lead(True)
        return {"visit": self.visits[partition], "count": self.counts[partition]}

    def release(self, partition: int) -> None:
        del self.visits[partition], self.counts[partition]
        if partition == 0:
            self.recommender.lead(False)

    def answer(self, requests: Sequence[Event], now: float) -> list[bytes]:
        """Answer requests at once, outside the log, as JSON.

        One whose visitor belongs to a partition that is not ours gets a `degraded` answer from the
        model alone; `route.partition_of` says whom to ask instead.
        """
        raise NotImplementedError

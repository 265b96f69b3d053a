"""What each kind of note does at the partition that it concerns."""

import math
from collections.abc import Callable

from rulestream.experiments.placements import Placement
from rulestream.experiments.totals import DAY, Outcomes, Totals
from rulestream.formats import Format
from rulestream.stages.table import Counters, Table
from rulestream.stages.visit.experiments import notes
from rulestream.stages.visit.experiments.acts import Acts
from rulestream.stages.visit.experiments.books import Books
from rulestream.stages.visit.experiments.definitions import Definitions
from rulestream.stages.visit.experiments.outbox import Outbox
from rulestream.stages.visit.experiments.people import People
from rulestream.stages.visit.experiments.totals import TotalsTable

KNOWN_LISTS = 400_000  # in the cluster: the window in which a repeated impression or request is known
KNOWN_SECONDS = 2 * DAY


class Inbox:
    def __init__(
        self,
        definitions: Definitions,
        people: People,
        totals: TotalsTable,
        counters: Counters,
        forgotten_at: Callable[[int], float],
        partition: int,
        partitions: int,
    ) -> None:
        self._definitions = definitions
        self._registry = definitions.registry
        self._people = people
        self._totals = totals
        self._partition = partition
        self._forgotten_at = forgotten_at
        self.known = Table(b"K", Format("known list"), math.ceil(KNOWN_LISTS / partitions))
        # A note to ourselves is read at once.
        self.outbox = Outbox(counters, partition, partitions, self.read)
        self.acts = Acts(people, Books(self._registry, people, totals), self.outbox)
        self.redefined: list[int] = []  # placements that the model has yet to be told of

    def read(self, note: notes.AnyNote) -> None:
        match note:
            case notes.Served():
                act = note.listed
                if self._registry.is_kept(act.list_id.arm.comparison) and self.count_list(act, note.has_id):
                    self._totals.add_entries(act.list_id.arm, act.moment.day, note.items)
            case notes.Seen():
                if self._is_new(note.list_id.serial):
                    self._totals.day(note.list_id.arm, note.day).figures.impressions += 1
            case notes.Linked():
                self.acts.link(note)
            case notes.Defined():
                self._define(note.placement)
            case _:
                if note.moment.time >= self._forgotten_at(note.visitor):
                    self.acts.take(note)

    def count_list(self, act: notes.Listed, has_id: bool) -> bool:
        """Say whether the list was counted."""
        if has_id and not self._is_new(self._totals.own_key(act.list_id.serial.to_bytes(8))):
            return False
        if act.visitor:
            self.read(act)
        if act.list_id.counted:
            self._totals.add_list(act.list_id.arm, act.moment.day, act.overridden)
        return act.list_id.counted

    def _is_new(self, key: int) -> bool:
        if key in self.known:
            return False
        self.known.put(key, b"", self._people.now)
        return True

    def _define(self, placement: Placement) -> None:
        if placement.revision <= self._registry.revision:
            return  # it was on its way during a backup, and the restored table is newer
        keys = self._definitions.put(placement)
        if self._partition == 0:
            self.redefined += keys
        self._totals.keep(self._is_reported)

    def _is_reported(self, row: Totals) -> bool:
        comparison = self._registry.comparisons.get(row.comparison)
        if comparison and isinstance(row, Outcomes):
            return row.period >= comparison.period
        return self._registry.is_kept(row.comparison)

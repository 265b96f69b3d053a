"""The steps' working space, used again for every list."""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.typed import ArrayOf, Doubles, Ints, Keys
from rulestream.events.controls import MAX_OFFSET
from rulestream.model.leaders import Leaders
from rulestream.ranking.arrange.quotas import COUNTERS, Counter, Taken
from rulestream.ranking.filters import nothing_barred
from rulestream.ranking.lists import Pick
from rulestream.ranking.shortlist import DEEPEST
from rulestream.settings import MAX_TOP

LONGEST = DEEPEST + MAX_OFFSET + MAX_TOP  # candidates of one query
VISITOR_SHIFT = 48  # what is left of a visitor's key says where their turn is kept


class Sorter(NamedTuple):
    values: Doubles
    ids: Ints
    picks: ArrayOf[Pick]


class Sifted(NamedTuple):
    """The leaders that pass a filter."""

    keys: Keys
    merits: Doubles
    source: Keys  # all the leaders, when these were taken from them


class Scratch:
    def __init__(self) -> None:
        self.taken = Taken(nothing_barred(0, np.zeros(1, "i8")), Counter.zeros(COUNTERS))
        self.sorter = Sorter(np.zeros(LONGEST), np.zeros(LONGEST, "i8"), Pick.zeros(LONGEST))
        self.sifted: dict[tuple[Leaders, bytes], Sifted] = {}
        self.turns = np.zeros(1 << (64 - VISITOR_SHIFT), "i8")  # how often a visitor's lists have rotated

    def make_room(self, slots: int) -> None:
        if len(self.taken.barred.marks) < slots:
            self.taken = self.taken._replace(barred=nothing_barred(slots, self.taken.barred.mark))

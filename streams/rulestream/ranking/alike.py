"""The items whose attributes and words are most like those of some given items."""

import numpy as np

from rulestream.arrays.compiled import direct, f4, flag
from rulestream.arrays.rows import Rows
from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.mining.content.index import Index
from rulestream.mining.content.search import MOST_FOUND, Search, empty_search, suited
from rulestream.mining.content.taste import Taste, empty_taste, forget_items, meet, own_weight, weigh
from rulestream.mining.evidence import Evidence
from rulestream.mining.sieve import Sieve
from rulestream.model.content import Content

MOST_ITEMS = 32  # that are compared with
SPARE = 32  # items weighed in full beyond those that are wanted, as postings give only a first guess


class Alike:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._taste, self._search = empty_taste(), empty_search()

    def to(self, items: Keys, most: int, sieve: Sieve) -> ArrayOf[Evidence]:
        """Return evidence, best first, with none of the items or their variants, and one variant of others.

        A strength is the share of the items' weight that is matched.
        """
        found = Evidence.zeros(min(most + SPARE, MOST_FOUND))
        index, habits = self._content.index, self._content.habits
        items = np.array(items[-MOST_ITEMS:], "u8")
        count = _alike(index, habits, self._taste, self._search, items, sieve, found)
        return found[: min(count, most)]


@direct
def _alike(
    index: Index,
    habits: Rows,
    taste: Taste,
    search: Search,
    items: Keys,
    sieve: Sieve,
    found: ArrayOf[Evidence],
) -> int:
    forget_items(taste)
    for key in items:
        meet(taste, index, key, 1.0, 1.0, 1.0)
    weigh(taste, index, habits, False)
    whole = f4(0)
    for interest in taste.in_terms[1 : taste.terms.end[0]]:
        whole += own_weight(interest)
    count = suited(taste, index, habits, search, len(found), sieve, flag(True), found)
    for evidence in found[:count]:
        evidence.strength /= whole
    return count

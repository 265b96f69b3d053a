"""The content index, kept in step with the catalogue, and the habits that were last fitted."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import empty_rows, put, row_count
from rulestream.arrays.typed import Keys
from rulestream.formats import Record
from rulestream.mining.content.habits import HABIT, VALUE_RULE
from rulestream.mining.content.index import describe, empty_index, repost, withdraw
from rulestream.mining.content.terms import GROUP, Term, terms_of
from rulestream.model.attributes import product_of
from rulestream.model.catalogue import Catalogue
from rulestream.model.items import Items
from rulestream.model.records import HABITS, HABITS_FORMAT, Listing


def record_of(habits: Array, rules: Array, names: Sequence[str]) -> Record:
    """`names` are the texts of the values that the rules speak of."""
    return HABITS, HABITS_FORMAT.pack((habits.tobytes(), rules.tobytes(), names))


def _terms(listing: Listing) -> list[Term]:
    """The index takes an item's product as its last term."""
    product = product_of(listing.attributes)
    return terms_of(listing.attributes) + ([Term(f"#{product}", "", GROUP)] if product else [])


class Content:
    def __init__(self, items: Items, catalogue: Catalogue) -> None:
        self._items, self._catalogue = items, catalogue
        self.index = empty_index()
        self.habits = empty_rows(HABIT, VALUE_RULE)
        self.changes = 0  # item rows published while there was a catalogue

    def __len__(self) -> int:
        return row_count(self.index.items)

    def relist(self, items: Iterable[int]) -> None:
        """Read these items' listings afresh."""
        listings = self._catalogue.listings
        described = {item: _terms(listings[item]) if item in listings else [] for item in items}
        keys = np.array(list(described), "u8")
        withdraw(self.index, self._items.rows, self._catalogue.rows, keys)
        if described := {item: terms for item, terms in described.items() if terms}:
            self.index = repost(describe(self.index, described), self._items.rows, self._catalogue.rows, keys)

    def recount(self, headers: Array) -> None:
        """Follow item rows that have changed."""
        if len(self):
            self.changes += len(headers)
            keys: Keys = headers["key"].copy()
            self.index = repost(self.index, self._items.rows, self._catalogue.rows, keys)

    def apply(self, records: Sequence[Record]) -> None:
        value = records[-1][1]
        habits, rules, names = HABITS_FORMAT.unpack(value) if value else (b"", b"", [])
        blank = empty_rows(HABIT, VALUE_RULE)
        self.habits = put(blank, np.frombuffer(habits, HABIT).copy(), np.frombuffer(rules, VALUE_RULE))
        self._items.name_for("content", names)

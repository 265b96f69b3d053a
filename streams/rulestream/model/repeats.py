"""Which items customers are seen to buy again: the item itself, or others of its category."""

from collections import Counter
from typing import Any, NamedTuple

import numpy.typing as npt

from rulestream.arrays.compiled import inline
from rulestream.arrays.rows import slots_of
from rulestream.arrays.typed import Keys
from rulestream.model.attributes import attribute_at
from rulestream.model.catalogue import Catalogue
from rulestream.model.items import Items

FEWEST_REBUYERS, LEAST_SHARE = 2, 0.1


@inline
def is_repeated(buyers: int, rebuyers: int) -> bool:
    return rebuyers >= FEWEST_REBUYERS and rebuyers >= LEAST_SHARE * buyers


def category_of(catalogue: Catalogue, item: int) -> str | None:
    listing = catalogue.listings.get(item)
    attributes = listing.attributes if listing else {}
    category = attribute_at(attributes, "category") or attribute_at(attributes, "product_type")
    return str(category) if category else None


class _Share(NamedTuple):
    """What one bought item adds to its category."""

    category: str | None
    buyers: int
    rebuyers: int


class Repeats:
    def __init__(self, items: Items, catalogue: Catalogue) -> None:
        self._items, self._catalogue = items, catalogue
        self._shares: dict[int, _Share] = {}
        self._buyers: Counter[str | None] = Counter()  # their sums, by category
        self._rebuyers: Counter[str | None] = Counter()

    def counts(self, keys: Keys) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
        """Return the buyers and the rebuyers of each item."""
        slots, headers = slots_of(self._items.rows, keys), self._items.rows.headers
        return headers["buyers"][slots] * (slots >= 0), headers["rebuyers"][slots] * (slots >= 0)

    def relist(self, keys: Keys) -> None:
        """These items' categories may have changed."""
        for key in keys.tolist():
            self._withdraw(key)
        self.recount(keys)

    def recount(self, keys: Keys) -> None:
        """These items' purchases may have changed."""
        if not (len(keys) and self._catalogue.listings):
            return
        buyers, rebuyers = self.counts(keys)
        for key, bought, rebought in zip(keys.tolist(), buyers.tolist(), rebuyers.tolist(), strict=True):
            old = self._shares.get(key)
            if old and old.buyers == bought and old.rebuyers == rebought:
                continue
            category = self._category_of(key) if bought else None
            self._withdraw(key)
            if bought:
                self._shares[key] = _Share(category, bought, rebought)
                self._buyers[category] += bought
                self._rebuyers[category] += rebought

    def _withdraw(self, key: int) -> None:
        if old := self._shares.pop(key, None):
            self._buyers[old.category] -= old.buyers
            self._rebuyers[old.category] -= old.rebuyers

    def _category_of(self, key: int) -> str | None:
        known = self._shares.get(key)
        return known.category if known else category_of(self._catalogue, key)

    def is_category_repeated(self, item: int) -> bool:
        category = self._category_of(item)
        return category is not None and is_repeated(self._buyers[category], self._rebuyers[category])

    @property
    def has_categories(self) -> bool:
        return len(self._buyers) > (None in self._buyers)

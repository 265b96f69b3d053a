"""Telling from the catalogue whether two items are of one sort, so that one could stand in for the other."""

import math
from functools import lru_cache
from typing import NamedTuple

from rulestream.mining.content.terms import words_of
from rulestream.model.attributes import attribute_at, number_in
from rulestream.model.catalogue import Catalogue
from rulestream.model.repeats import category_of

TITLES = ("title", "name", "description")
FEWEST_SHARED, LEAST_SHARE = 2, 0.5  # words, and their share of the shorter title
WIDEST_PRICES = 3  # an accessory is often named after its product, but costs far less


class Sort(NamedTuple):
    """What the catalogue says that an item is.

    >>> phone = Sort(None, _words("Fone 15 black"), 700)
    >>> phone.is_like(Sort(None, _words("Fone 15 Pro"), 900))
    True
    >>> phone.is_like(Sort(None, _words("Fone 15 case"), 20))
    False
    """

    category: str | None
    words: frozenset[str]
    price: float  # NaN if it is not known

    def is_like(self, other: "Sort") -> bool:
        if self.category and other.category:
            return self.category == other.category
        if self.price > WIDEST_PRICES * other.price or other.price > WIDEST_PRICES * self.price:
            return False
        shorter = min(len(self.words), len(other.words))
        return len(self.words & other.words) >= max(FEWEST_SHARED, LEAST_SHARE * shorter)


@lru_cache(1 << 12)
def _words(title: str) -> frozenset[str]:
    return frozenset(words_of(title))


def sort_of(catalogue: Catalogue, item: int) -> Sort:
    listing = catalogue.listings.get(item)
    attributes = listing.attributes if listing else {}
    title = next(filter(None, (attribute_at(attributes, name) for name in TITLES)), "")
    price = attribute_at(attributes, "price")
    price = number_in(price) if isinstance(price, str | int | float) else math.nan
    return Sort(category_of(catalogue, item), _words(str(title)), price)

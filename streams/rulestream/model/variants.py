"""The variants of each product."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rulestream.arrays.rows import cells_of, empty_rows, header_type, put, remove, slots_of

MOST_VARIANTS = 256  # of one product that share what is learned
PRODUCT = header_type()


class Products:
    def __init__(self) -> None:
        self.rows = empty_rows(PRODUCT, "u8")  # a product's cells are the keys of its variants, in order

    def move(self, moves: Iterable[tuple[int, int, int]]) -> None:
        """Take each item from its old product to its new one. Zero stands for none."""
        left: defaultdict[int, set[int]] = defaultdict(set)
        joined: defaultdict[int, set[int]] = defaultdict(set)
        for item, old, new in moves:
            left[old].add(item)
            joined[new].add(item)
        products = list((left.keys() | joined.keys()) - {0})
        variants = {}
        for product, slot in zip(products, slots_of(self.rows, products).tolist(), strict=True):
            before = set(cells_of(self.rows, slot).tolist()) if slot >= 0 else set()
            variants[product] = sorted(before - left[product] | joined[product])[:MOST_VARIANTS]
        headers = np.zeros(len(products), PRODUCT)
        headers["key"] = products
        headers["size"] = [len(keys) for keys in variants.values()]
        self.rows = put(
            self.rows, headers, np.array([key for keys in variants.values() for key in keys], "u8")
        )
        remove(self.rows, headers["key"][headers["size"] == 0])

"""The whole table of features, with those that the sources bring, and the matrix that holds their values."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import f4, inline, u8
from rulestream.arrays.typed import F4, I8, ArrayOf, Element, Floats, Ints
from rulestream.ranking.features import OF_ITEM, OF_RULES, OF_VISITOR
from rulestream.ranking.lists import WIDTH
from rulestream.ranking.scales import Feature

ONE_DOUBLING, EXPONENT_OF_ONE = 2.0**23, 127  # in the bits of a float32


class FeatureRow(Element):
    """A feature that is in use. `slope` and `offset` turn a float's bits into its logarithm, scaled."""

    row: I8
    gain: F4
    slope: F4
    offset: F4


class Matrix(NamedTuple):
    """The features' values for a run of shortlists."""

    values: Floats  # [query, row * WIDTH + candidate]
    used: ArrayOf[FeatureRow]  # the rows of idle sources are left out: they hold rubbish, and count as zero
    source_rows: Ints  # each source's first row
    item_row: int
    visitor_row: int


class Layout:
    def __init__(self, of_sources: Sequence[Sequence[Feature]], queries: int) -> None:
        self._groups = [OF_RULES, *of_sources, OF_ITEM, OF_VISITOR]
        self._starts = [0, *accumulate(map(len, self._groups))]
        self.table = [feature for group in self._groups for feature in group]
        assert len({feature.name for feature in self.table}) == len(self.table), "features share a name"
        self.values = np.zeros((queries, len(self.table), WIDTH), "f4")
        self._matrices: dict[tuple[int, ...], Matrix] = {}

    def values_of(self, source: int) -> Floats:
        """Return a source's own part of the matrix, as [query, feature, candidate]."""
        return self.values[:, self._starts[1 + source] : self._starts[2 + source]]

    def matrix(self, busy: tuple[int, ...]) -> Matrix:
        """Return the matrix for a batch in which only these sources have something to say."""
        if busy not in self._matrices:
            self._matrices[busy] = self._new_matrix(busy)
        return self._matrices[busy]

    def _new_matrix(self, busy: tuple[int, ...]) -> Matrix:
        _, *source_rows, item_row, visitor_row, end = self._starts
        rows = [*range(len(OF_RULES))]
        for source in busy:
            rows += range(self._starts[1 + source], self._starts[2 + source])
        rows += range(item_row, end)
        gains, factors = np.array([self.table[row].scale for row in rows], "f4").T
        used = FeatureRow.zeros(len(rows))
        used["row"] = rows
        used["gain"] = gains
        used["slope"] = factors / ONE_DOUBLING
        used["offset"] = factors * -EXPONENT_OF_ONE
        flat = self.values.reshape(len(self.values), -1)
        return Matrix(flat, used, np.array(source_rows, "i8"), item_row, visitor_row)


@inline
def rescale(x: Floats, size: int, used: ArrayOf[FeatureRow]) -> None:
    """Put one query's values on their features' scales. The logarithm is that of `arrays.select.log2`."""
    for feature in used:
        start, gain, slope, offset = feature.row * WIDTH, feature.gain, feature.slope, feature.offset
        for n in range(size if gain else 0):
            at = u8(start + n)
            x[at] = f4(f4(f4(1) + x[at] * gain).view(np.int32)) * slope + offset

"""Columns as small codes, on which trees are quick."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import count_below, distinct, sorted_finite
from effectlens._data.plan import place_among
from effectlens._fitting.terms import Term
from effectlens._fitting.trees import Codes
from effectlens._types import Floats

_MOST_CODES = 128


@dataclass(frozen=True)
class Coder:
    """Missing values and rare levels take the last code."""

    column: Column
    # A category's levels, or the upper ends of a number's ranges.
    cuts: Floats

    @classmethod
    def of(cls, term: Term, points: Floats) -> "Coder":
        if isinstance(term.column, CategoryColumn):
            common = term.knots[:_MOST_CODES]
            return cls(term.column, np.sort(common) if term.column.ordered else common)
        ordered = sorted_finite(points)
        if len(values := distinct(ordered)) > (most := int(np.clip(len(ordered) // 8, 32, _MOST_CODES))):
            values = distinct(ordered[np.linspace(0, len(ordered) - 1, most).astype(np.intp)])
            return cls(term.column, values[:-1])
        return cls(term.column, values[:-1] / 2 + values[1:] / 2)

    def __call__(self, points: Floats) -> Codes:
        if isinstance(self.column, CategoryColumn):
            return (place_among(points, self.cuts) % (len(self.cuts) + 1)).astype(np.uint8)
        return np.where(np.isnan(points), len(self.cuts) + 1, count_below(points, self.cuts)).astype(np.uint8)


def codes_of(coders: Sequence[Coder], block: Block) -> Codes:
    codes = np.empty((block.n_rows, len(coders)), np.uint8)
    for index, coder in enumerate(coders):
        codes[:, index] = coder(block.points(coder.column))
    return codes

"""A fine surface over two numbers, such as a map.

The kernel's length scales come from a few hundred rows, in which other columns hide such detail. Whatever
follows the map would then take the credit for it.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from effectlens._data.grids import count_below, distinct, sorted_finite
from effectlens._fitting.design import Design
from effectlens._fitting.terms import Term
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, FEW_VALUES, SEARCHED_COLUMNS

# The search cuts each number into so many ranges.
_RANGES = 12
# The fewest and the most waves along each side, and the rows that each product of two needs.
_WAVES, _ROWS_EACH = (8, 24), 20


@dataclass(frozen=True)
class Side:
    """A term with no coefficients of its own, and its basis functions x waves."""

    term: Term
    waves: Floats

    @classmethod
    def of(cls, own: Term, points: Floats) -> "Side":
        ordered = sorted_finite(points[~own.beyond(points)])
        count = int(np.clip(np.sqrt(len(points) / _ROWS_EACH), *_WAVES))
        knots = distinct(np.quantile(ordered, np.linspace(0, 1, 2 * count + 1)))
        # Finer waves are likely to be smaller. A missing value has none.
        turns = np.arange(1, min(count + 1, len(knots)))
        waves = np.cos(np.outer(np.linspace(0, np.pi, len(knots)), turns)) / np.sqrt(turns)
        term = Term(own.column, knots, np.empty((len(knots) + 1, 0)), 0, role="surface")
        return cls(term, np.pad(waves, ((0, 1), (0, 0))))


def find_surface(design: Design, residuals: Floats, sets: Floats | Ints | None) -> list[Side]:
    """Of the two numbers in whose cells a fit's residuals are most clearly alike, if any.

    The rows of one of the `sets` are alike in any case.
    """
    rows, ranges = design.block, dict[Term, Ints]()
    for term in design.numbers[:SEARCHED_COLUMNS]:
        if len(distinct(ordered := sorted_finite(points := term.points(rows)))) >= FEW_VALUES:
            ranges[term] = count_below(points, ordered[np.arange(1, _RANGES) * len(ordered) // _RANGES])
    within, names = WithinSets(residuals), None if sets is None else pd.factorize(sets)[0]

    def clearness(pair: tuple[Term, Term]) -> float:
        cells = ranges[pair[0]] * _RANGES + ranges[pair[1]]
        if names is None:
            return within.products(cells)[1]
        return float(ratio(*within.parted(cells, pd.factorize(cells * len(cells) + names)[0])))

    best = max(combinations(ranges, 2), key=clearness, default=None)
    if best is None or clearness(best) < BEYOND_DOUBT:
        return []
    return [Side.of(term, term.points(rows)) for term in best]

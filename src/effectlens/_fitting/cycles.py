"""The hour, the weekday, the day and the month of a date. Its curve is too coarse to hold them fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
import pandas as pd
from scipy import linalg

from effectlens._data.block import Block
from effectlens._data.columns import Column, TimeColumn
from effectlens._data.grids import distinct, sorted_finite, without_far_outliers
from effectlens._fitting.terms import Term
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import FEW_VALUES, ROWS_FOR_VALUE

# By pandas' name: the days of a turn, those between dates that are too far apart for it, and its last phase.
_CYCLES = {"hour": (1, 1, 23), "day_of_week": (7, 7, 6), "day": (30, 7, 31), "month": (365, 365, 12)}
# A date's curve holds a cycle with fewer turns than the first. Up to the second, it can at least show one.
_FEWEST_TURNS, _MOST_SHOWN = 2.5, 8
_MOST_DATES = 3
# The phase decides a level if it explains this share of its variance.
_DECIDED = 0.8


@dataclass(frozen=True, eq=False)
class _Cycle(Term):
    """A height for each phase. Its knots are the phases, and its points the dates."""

    name: str = "month"

    def phases(self, points: Floats) -> Ints:
        assert isinstance(self.column, TimeColumn)
        phases = getattr(pd.DatetimeIndex(self.column.display(points)), self.name)
        return np.nan_to_num(np.asarray(phases, float), nan=len(self.knots)).astype(np.intp)

    def entries(self, points: Floats) -> tuple[Ints, Floats]:
        return np.column_stack([self.phases(points)] * 2), np.tile([1.0, 0.0], (len(points), 1))

    def beyond(self, points: Floats) -> Bools:
        return np.zeros(len(points), bool)


def cycle_terms(columns: Sequence[Column], rows: Block) -> Iterator[Term]:
    """One with too many turns to show stays put when its date moves, or the curve would be an accident."""
    dates = [column for column in columns if isinstance(column, TimeColumn) and column.kind == "date"]
    for column in dates[:_MOST_DATES]:
        points = rows.points(column)
        usual = column.display(distinct(without_far_outliers(sorted_finite(points))))
        gaps = np.diff(usual) / np.timedelta64(1, "D")
        others = [rows.points(other) for other in columns if other not in dates]
        for name, (days, too_far, last) in _CYCLES.items():
            if gaps.sum() < _FEWEST_TURNS * days or gaps.min() >= too_far:
                continue
            term = _Cycle(column, np.arange(last + 1, dtype=float), np.empty(0), 0, role="cycle", name=name)
            term = replace(term, transform=_free_shapes(term.phases(points), last + 1, others))
            if gaps.sum() > _MOST_SHOWN * days:
                apart, read = replace(column, position=-1), methodcaller("points", column)
                term = replace(term, column=apart, read=read, ties=(column,))
            if 0 < term.size < rows.n_rows / ROWS_FOR_VALUE:
                yield term


def _free_shapes(phases: Ints, count: int, others: Sequence[Floats]) -> Floats:
    """Phases x shapes. What a column such as `is_weekend` says of the cycle is left to that column."""
    known = phases < count
    seen, places, sizes = np.unique(phases[known], return_inverse=True, return_counts=True)
    taken = [sizes[None]]
    for values in others:
        codes, levels = pd.factorize(values[known], use_na_sentinel=False)
        if 1 < len(levels) <= FEW_VALUES + 1:
            counts = np.bincount(codes * len(seen) + places, minlength=len(levels) * len(seen))
            counts = counts.reshape(len(levels), len(seen))
            within, totals = (counts * (1 - counts / sizes)).sum(axis=1), counts.sum(axis=1)
            taken.append(counts[within < (1 - _DECIDED) * totals * (1 - totals / sizes.sum())])
    free = linalg.null_space(np.vstack(taken) * 1.0)
    shapes = np.zeros((count + 1, free.shape[1]))
    shapes[seen] = free
    return shapes

"""The hour, the weekday and the month of a date. Its curve is too coarse to hold them fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column, TimeColumn
from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.units import is_constant_within
from effectlens._fitting.terms import Term
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_VALUE

# By pandas' name: the cycle's length in days, and a number above all its phases.
_CYCLES = {"hour": (1, 24), "day_of_week": (7, 7), "month": (365, 13)}
# A date's own curve can show up to so many turns of a cycle. One with more stays put when the date moves.
_MOST_SHOWN = 20
_MOST_DATES = 3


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
    """Those that come round again. One that decides another column is left to that column."""
    dates = [column for column in columns if isinstance(column, TimeColumn) and column.kind == "date"]
    for column in dates[:_MOST_DATES]:
        points = rows.points(column)
        gaps = np.diff(column.display(distinct(sorted_finite(points)))) / np.timedelta64(1, "D")
        for name, (days, count) in _CYCLES.items():
            if gaps.sum() < 1.5 * days or gaps.min() >= days:
                continue
            term = _Cycle(
                column, np.arange(count, dtype=float), np.eye(count + 1, count), 0, role="cycle", name=name
            )
            seen = np.setdiff1d(phases := term.phases(points), [count])
            others = (rows.points(other) for other in columns if other != column)
            if not 1 < len(seen) <= rows.n_rows / ROWS_FOR_VALUE or any(
                np.ptp(np.nan_to_num(values)) and is_constant_within(values, phases) for values in others
            ):
                continue
            term = replace(term, transform=term.transform[:, seen])
            if gaps.sum() > _MOST_SHOWN * days:
                term = replace(term, column=replace(column, position=-1), read=methodcaller("points", column))
            yield term

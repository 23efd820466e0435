"""Whether a row, with one of its values replaced, is like any real row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import FeaturePlan
from effectlens._dependence.search import DependenceSearch, has_few_values
from effectlens._types import Bools, Floats
from effectlens._yardsticks import ROWS_FOR_FIT


class SupposedRows:
    """Rows to judge against `data`. `points` has the values of each of `columns`, by position."""

    def __init__(self, data: Block, columns: Sequence[Column], points: dict[int, Floats], seed: int) -> None:
        self._data, self._points = data, points
        self._search = DependenceSearch(data, columns, seed, supposed=points)

    def supported(self, plan: FeaturePlan, values: Floats) -> Bools:
        """Rows x values: whether the data have that value beside the row's other values."""
        column, real = plan.column, self._data.points(plan.column)
        known = np.isfinite(values)
        supported = np.tile(_occurs(column, values, real), (len(self._points[column.position]), 1))
        grid = np.union1d(plan.grid, values[known])
        dependence = self._search.measure(replace(plan, grid=grid))
        if dependence is None or dependence.supposed_off_data is None:
            return supported
        supported[:, known] &= ~dependence.supposed_off_data[:, grid.searchsorted(values[known])]
        # A fitted range is blurred at its ends, but the range of a level's own rows is known exactly.
        for partner in dependence.partners:
            theirs, supposed = self._data.points(partner), self._points[partner.position]
            if _is_levels(partner, theirs):
                supported &= _within_levels(column, values, real, supposed, theirs)
            elif _is_levels(column, real):
                supported &= _within_levels(partner, supposed, theirs, values, real).T
        return supported


def _is_levels(column: Column, real: Floats) -> bool:
    return isinstance(column, CategoryColumn) or has_few_values(real)


def _occurs(column: Column, values: Floats, real: Floats) -> Bools:
    """Whether each value is one of these rows' levels, or lies within their range."""
    known = real[np.isfinite(real)]
    if isinstance(column, CategoryColumn) or not len(known):
        occurs = np.isin(values, known)
    else:
        occurs = (values >= known.min()) & (values <= known.max())
    return np.where(np.isnan(values), np.isnan(real).any(), occurs)


def _within_levels(
    column: Column, values: Floats, real: Floats, levels: Floats, real_levels: Floats
) -> Bools:
    """Levels x values: whether the value of `column` occurs among the rows of that level."""
    within = np.ones((len(levels), len(values)), dtype=bool)
    for level in np.unique(levels):
        members = real_levels == level
        if members.sum() >= ROWS_FOR_FIT:
            within[levels == level] = _occurs(column, values, real[members])
    return within

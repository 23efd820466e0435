"""A column cut into cells that a rule can select, and such a selection in words."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from effectlens._data.columns import CategoryColumn, Column, NumberColumn, ScalarColumn, TimeColumn
from effectlens._data.grids import distinct, quantile_edges, sorted_finite
from effectlens._data.groups import describe_points
from effectlens._messages import Message, message
from effectlens._types import Bools, Floats, Ints

_CELLS = 64


@dataclass(frozen=True)
class Cells:
    """Levels, or the intervals between `cuts`, closed above. One more cell holds the missing values."""

    column: Column
    cuts: Floats
    of_rows: Ints
    size: int
    # For a numeric column with two values, those values.
    two_values: Floats | None = None

    @property
    def ordered(self) -> bool:
        return not isinstance(self.column, CategoryColumn) or self.column.ordered

    def describe(self, chosen: Bools, *, among_others: bool) -> Message:
        """The rule for the rows in the chosen cells. Among other rules, an "or" needs brackets."""
        name = self.column.name
        has_missing = bool((self.of_rows == self.size - 1).any())
        if not chosen[:-1].any():
            return message("regions.missing", feature=name)
        if chosen[:-1].all():
            return message("regions.not_missing", feature=name)
        if isinstance(self.column, CategoryColumn):
            rule = _level_rule(self.column, chosen[:-1], has_missing)
        else:
            rule = self._range_rule(self.column, np.flatnonzero(chosen[:-1]))
        if not (has_missing and chosen[-1]):
            return rule
        rule = message("regions.or_missing", rule=rule)
        return message("regions.bracketed", rule=rule) if among_others else rule

    def _range_rule(self, column: ScalarColumn, cells: Ints) -> Message:
        if self.two_values is not None:
            return message(
                "regions.equals", feature=column.name, value=_texts(column, self.two_values)[cells[0]]
            )
        texts = _texts(column, self.cuts)
        if cells[0] == 0:
            return message("regions.at_most", feature=column.name, high=texts[cells[-1]])
        if cells[-1] == len(self.cuts):
            return message("regions.above", feature=column.name, low=texts[cells[0] - 1])
        return message("regions.between", feature=column.name, low=texts[cells[0] - 1], high=texts[cells[-1]])


def _texts(column: ScalarColumn, points: Floats) -> list[str]:
    """In full, so that a rule as printed selects exactly its rows."""
    if isinstance(column, TimeColumn):
        return describe_points(column, points)
    return [str(point).removesuffix(".0") for point in (points + 0.0).astype(_precision(column))]


def _precision(column: NumberColumn) -> Any:
    """In a float32 column, 0.4 has to mean that column's 0.4."""
    return column.storage.type if column.storage.kind == "f" else float


def _level_rule(column: CategoryColumn, chosen: Bools, has_missing: bool) -> Message:
    inside, outside = (
        tuple(column.levels[cell] for cell in np.flatnonzero(side)) for side in (chosen, ~chosen)
    )
    if len(inside) == 1:
        return message("regions.equals", feature=column.name, value=str(inside[0]))
    # "Not among" would leave it unclear where the missing values go.
    if len(inside) > max(len(outside), 5) and not has_missing:
        return message("regions.not_among", feature=column.name, levels=tuple(map(str, outside)))
    return message("regions.among", feature=column.name, levels=tuple(map(str, inside)))


def cut_column(column: Column, points: Floats) -> Cells:
    if isinstance(column, CategoryColumn):
        return Cells(
            column, np.empty(0), points.astype(np.intp), len(column.levels) + 1 - column.has_missing_level
        )
    ordered = sorted_finite(points)
    values = distinct(ordered)
    marks = quantile_edges(ordered, _CELLS) if len(values) > _CELLS else values
    cuts = np.array([_plain_cut(column, low, high) for low, high in pairwise(marks.tolist())])
    # A value that many rows share may need a rule of its own.
    tied = marks[ordered.searchsorted(marks, "right") - ordered.searchsorted(marks) > len(ordered) / _CELLS]
    if len(values) > _CELLS:
        cuts = np.union1d(cuts, tied[tied < marks[-1]])
    cells = np.where(np.isnan(points), len(cuts) + 1, cuts.searchsorted(points))
    two_values = values if len(values) == 2 and not np.isinf(points).any() else None
    return Cells(column, cuts, cells, len(cuts) + 2, two_values)


def _plain_cut(column: ScalarColumn, low: float, high: float) -> float:
    """The number in [low, high) with the fewest digits."""
    if isinstance(column, NumberColumn):
        stored = _precision(column)
        coarsest = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
        for digits in range(coarsest, coarsest + 17):
            for near in (low, low / 2 + high / 2):
                if low <= (cut := float(stored(round(near, digits)))) < high:
                    return cut
    return low

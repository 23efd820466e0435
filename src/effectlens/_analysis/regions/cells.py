"""A column cut into cells that a rule can select, and such a selection in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column, NumberColumn, ScalarColumn, TimeColumn
from effectlens._data.grids import distinct, quantile_edges, sorted_finite
from effectlens._data.groups import describe_points
from effectlens._messages import Message, message
from effectlens._results.regions import Condition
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

    def condition(self, chosen: Bools) -> Condition:
        """The chosen cells, for other rows to be held against."""
        column, inside = self.column, np.flatnonzero(chosen[:-1])
        if isinstance(column, CategoryColumn):
            levels = tuple(column.levels[cell] for cell in inside)
            return Condition(feature=column.name, levels=levels, missing=bool(chosen[-1]))
        if not len(inside):
            return Condition(feature=column.name, levels=(), missing=True)
        ends = [
            None,
            *(self.cuts.tolist() if column.kind == "number" else pd.Index(column.display(self.cuts))),
            None,
        ]
        return Condition(
            feature=column.name, above=ends[inside[0]], at_most=ends[inside[-1] + 1], missing=bool(chosen[-1])
        )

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


@dataclass(frozen=True)
class Leaf:
    rows: Bools
    # By column position: the cells that the rows lie in.
    conditions: Mapping[int, tuple[Cells, Bools]]

    def within(self, cells: Cells, chosen: Bools) -> "Leaf":
        position = cells.column.position
        if position in self.conditions:
            chosen = chosen & self.conditions[position][1]
        return Leaf(self.rows & chosen[cells.of_rows], {**self.conditions, position: (cells, chosen)})

    def holds(self, rows: Block) -> Bools:
        """For any rows of the same columns."""
        inside = (
            chosen[_cells_of(cells.column, cells.cuts, rows.points(cells.column))]
            for cells, chosen in self.conditions.values()
        )
        return np.all(list(inside), axis=0)

    @property
    def rule(self) -> Message:
        several = len(self.conditions) > 1
        parts = [cells.describe(chosen, among_others=several) for cells, chosen in self.conditions.values()]
        rule = parts[0] if parts else message("regions.all_rows")
        for part in parts[1:]:
            rule = message("regions.both", first=rule, second=part)
        return rule

    @property
    def description(self) -> dict[str, Any]:
        """The fields in which a `Region` says which rows it holds."""
        conditions = tuple(cells.condition(chosen) for cells, chosen in self.conditions.values())
        names = tuple(condition.feature for condition in conditions)
        return {"rule": self.rule, "split_features": names, "conditions": conditions}


def _cells_of(column: Column, cuts: Floats, points: Floats) -> Ints:
    if isinstance(column, CategoryColumn):
        return points.astype(np.intp)
    return np.where(np.isnan(points), len(cuts) + 1, cuts.searchsorted(points))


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
    cells = _cells_of(column, cuts, points)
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

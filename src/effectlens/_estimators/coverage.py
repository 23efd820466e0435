"""Where each group's rows lie along a feature. Needs no model."""

from dataclasses import dataclass

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn
from effectlens._data.grids import sorted_finite
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._results.effects import Distribution
from effectlens._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Coverage:
    """Every array has the groups on its first axis."""

    n_rows: Ints
    n_missing: Ints
    lowest: Floats
    highest: Floats
    at_grid: Ints
    at_bars: Ints

    @classmethod
    def of(cls, plan: FeaturePlan, block: Block) -> "Coverage":
        measure = _cover_levels if plan.is_category else _cover_numbers
        per_group = [measure(plan, points) for points in block.by_group(block.points(plan.column))]
        return cls(*(np.array(values) for values in zip(*per_group, strict=True)))

    @classmethod
    def from_planning(cls, plan: FeaturePlan, block: Block) -> "Coverage | None":
        """`of`, if that very plan was made on that very block and counted it then."""
        planned, fields = block.counted.get(plan.column.position, (None, ()))
        return cls(*(np.array([value]) for value in fields)) if planned is plan else None

    def merge(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.n_rows + other.n_rows,
            self.n_missing + other.n_missing,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.at_grid + other.at_grid,
            self.at_bars + other.at_bars,
        )

    def within_range(self, group: int, points: Floats) -> Bools:
        return (points >= self.lowest[group]) & (points <= self.highest[group])

    def distribution(self, plan: FeaturePlan) -> Distribution:
        return Distribution(
            feature=plan.name,
            kind=plan.column.kind,
            x=plan.column.display(plan.bars),
            count=self.at_bars,
            n_missing=int(self.n_missing.sum()),
            ordered=plan.column.ordered if isinstance(plan.column, CategoryColumn) else True,
        )


def _cover_levels(plan: FeaturePlan, points: Floats) -> tuple[object, ...]:
    assert isinstance(plan.column, CategoryColumn)
    counts = np.bincount(place_among(points, plan.grid) + 1, minlength=len(plan.grid) + 1)[1:]
    n_missing = (points == len(plan.column.levels) - 1).sum() if plan.has_missing else 0
    return len(points), n_missing, -np.inf, np.inf, counts, counts


def _cover_numbers(plan: FeaturePlan, points: Floats) -> tuple[object, ...]:
    return plan.count_numbers(points, sorted_finite(points))

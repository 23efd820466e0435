"""Which values of a column have enough rows behind them for a page that is passed on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct
from effectlens._messages import text
from effectlens._types import Bools, Floats
from effectlens._yardsticks import FEW_VALUES, ROWS_FOR_VALUE

# The level, or the group of `by`, that stands for the rare ones.
POOL = text("plots.pool")


def is_lone(rows: float) -> bool:
    """Whether so few rows could be had by taking all the others from a total."""
    return 0 < rows < ROWS_FOR_VALUE


@dataclass(frozen=True)
class LevelBacking:
    # By level: the rows with a known target, and their weight.
    rows: Floats
    weights: Floats

    @classmethod
    def of(cls, column: CategoryColumn, block: Block) -> "LevelBacking":
        assert block.witnesses is not None
        levels, size = block.points(column).astype(np.intp), len(column.levels)
        weights = (block.witnesses > 0) * (1.0 if block.weights is None else block.weights)
        return cls(
            *(np.bincount(levels, values, size).astype(float) for values in (block.witnesses, weights))
        )

    def split(self, levels: Floats) -> tuple[Floats, Floats]:
        """Those that can be shown, and those to pool: none, if their pool would be rare, or alone."""
        rows = self.rows[levels.astype(np.intp)]
        common, pooled = rows >= ROWS_FOR_VALUE, (rows > 0) & (rows < ROWS_FOR_VALUE)
        return levels[common], levels[pooled & (rows[pooled].sum() >= ROWS_FOR_VALUE) & common.any()]


@dataclass(frozen=True)
class NumberBacking:
    # The finite values of the rows with a known target, ascending, and how many rows have each.
    values: Floats
    rows: Floats
    missing: float

    @classmethod
    def of(cls, column: Column, block: Block) -> "NumberBacking":
        assert block.witnesses is not None
        points = column.encode(block.table.series(column.position))
        known = np.isfinite(points) & (block.witnesses > 0)
        values, places = np.unique(points[known], return_inverse=True)
        rows = np.bincount(places, block.witnesses[known], len(values)).astype(float)
        return cls(values, rows, float(block.witnesses[np.isnan(points)].sum()))

    @cached_property
    def _inner(self) -> Bools:
        """The values with enough rows at or beyond them, on both sides."""
        return np.minimum(self.rows.cumsum(), self.rows[::-1].cumsum()[::-1]) >= ROWS_FOR_VALUE

    @cached_property
    def is_stepped(self) -> bool:
        """Whether the rows gather at a few values, so that a value with hardly any stands out."""
        inner = self.rows[self._inner]
        return len(self.values) <= FEW_VALUES and 0 < len(inner) <= 2 * (inner >= ROWS_FOR_VALUE).sum()

    @cached_property
    def shown(self) -> Floats:
        return self.values[self.rows >= ROWS_FOR_VALUE if self.is_stepped else self._inner]

    def holds(self, points: Floats) -> Bools:
        inside = (points >= self.shown.min(initial=np.inf)) & (points <= self.shown.max(initial=-np.inf))
        return inside & ~(self.is_stepped & np.isin(points, self.values[self.rows < ROWS_FOR_VALUE]))

    def moved_in(self, points: Floats, slack: float = 0.0) -> Floats:
        """The nearest points that it holds. An end may stay `slack` times the span of those beyond them."""
        shown = self.shown
        if not len(shown):
            return shown
        if self.is_stepped:
            return distinct(shown[np.abs(shown - points[:, None]).argmin(axis=1)])
        inside = points.clip(shown[0], shown[-1])
        return distinct(np.where(np.abs(points - inside) <= slack * np.ptp(shown), points, inside))

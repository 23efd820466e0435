"""A pair's strength on the data alone, and whether dependence can explain a different H."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Engine
from effectlens._estimators.pair_ale import PairSums, pair_sums, surface
from effectlens._estimators.pair_cells import PairPlan
from effectlens._moments import ratio
from effectlens._types import Floats, Ints

_CELLS = 8
# How far a correlation must exceed what chance gives.
_DEPENDENT = 0.2


def ale_strength(pair: PairPlan, rows: Block, blocks: Sequence[Block], engine: Engine) -> Floats:
    """For each output: the standard deviation of the second-order ALE over `rows`, which `blocks` hold."""
    heights = surface(pair, reduce(PairSums.merge, (pair_sums(pair, block, engine) for block in blocks)), 0)
    kept = (pair.first.bins(rows) >= 0) & (pair.second.bins(rows) >= 0)
    if not kept.any():
        return np.full(heights.shape[2], np.nan)
    first, second = (_between_edges(plan, rows, kept) for plan in pair.sides)
    values = sum(heights[i, j] * (u * v)[:, None] for i, u in first for j, v in second)
    weights = None if rows.weights is None else rows.weights[kept]
    return np.sqrt(np.average((values - np.average(values, 0, weights)) ** 2, 0, weights))


def _between_edges(plan: FeaturePlan, rows: Block, kept: np.ndarray) -> list[tuple[Ints, Floats]]:
    """The edges around each row, with their weights in a linear interpolation."""
    bins = plan.bins(rows)[kept]
    if plan.is_category or len(plan.edges) < 2:
        return [(bins, np.ones(len(bins)))]
    along = (rows.points(plan.column)[kept] - plan.edges[bins]) / np.diff(plan.edges)[bins]
    return [(bins, 1 - along), (bins + 1, along)]


class PartnerCheck:
    """Whether a column goes with any other, in any shape."""

    def __init__(self, rows: Block, columns: Sequence[Column]) -> None:
        self._rows = rows
        self._cells = {column.position: self._cut(column) for column in columns}
        self._known: dict[int, bool] = {}

    def has_partner(self, column: Column) -> bool:
        if column.position not in self._known:
            own = self._cut(column)
            others = (cells for position, cells in self._cells.items() if position != column.position)
            self._known[column.position] = any(
                _excess_correlation(own, cells) > _DEPENDENT for cells in others
            )
        return self._known[column.position]

    def _cut(self, column: Column) -> Ints:
        points = self._rows.points(column)
        ordered = sorted_finite(points)
        if column.kind != "category" and len(distinct(ordered)) > _CELLS:
            cuts = ordered[np.arange(1, _CELLS) * len(ordered) // _CELLS]
            points = np.where(np.isnan(points), _CELLS, cuts.searchsorted(points))
        return np.unique(points, return_inverse=True)[1]


def _excess_correlation(first: Ints, second: Ints) -> float:
    """The largest correlation between any scores for the cells of each, less what chance gives."""
    shape = first.max() + 1, second.max() + 1
    shares = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape) / len(first)
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    chance = (np.sqrt(shape[0] - 1) + np.sqrt(shape[1] - 1)) / np.sqrt(len(first))
    return float(np.linalg.norm(ratio(shares - expected, np.sqrt(expected)), 2) - chance)

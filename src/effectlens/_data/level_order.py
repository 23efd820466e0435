"""The order in which ALE walks unordered levels: neighbours should have similar other features."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, quantile_edges, sorted_finite
from effectlens._moments import ratio
from effectlens._sampling import sample_rows
from effectlens._types import Floats, Ints

_ROWS = 20_000
_COLUMNS = 50
_CELLS = 32


class LevelSimilarity:
    """The other columns of a sample, each cut into a few cells, shared by all categorical features."""

    def __init__(self, block: Block, columns: Sequence[Column], seed: int) -> None:
        self._block = block.take(sample_rows(block.ids, _ROWS, seed))
        stride = -(-len(columns) // _COLUMNS)
        self._cells = [(other, _cut(self._block.points(other))) for other in columns[::stride]]

    def order(self, column: CategoryColumn, levels: Floats) -> Floats:
        """`levels` along the first axis of a classical scaling of their distances."""
        points = self._block.points(column)
        seen = np.isin(levels, points)
        if seen.sum() < 3:
            return levels
        distance = self._distances(column, points, levels[seen])
        centred = distance**2 - (distance**2).mean(axis=0)
        values, vectors = np.linalg.eigh(-(centred - centred.mean(axis=1, keepdims=True)) / 2)
        if values[-1] < 1e-12:
            return levels
        # Rounding and a fixed sign keep ties in the same order on every machine.
        axis = np.round(vectors[:, -1], 9)
        axis *= -np.sign(axis[np.flatnonzero(axis)[0]])
        return np.concatenate([levels[seen][np.argsort(axis, kind="stable")], levels[~seen]])

    def _distances(self, column: CategoryColumn, points: Floats, levels: Floats) -> Floats:
        """Summed Kolmogorov-Smirnov distances, or total variation for unordered columns."""
        from scipy.spatial.distance import cdist

        index_of = np.full(len(column.levels), len(levels))
        index_of[levels.astype(np.intp)] = np.arange(len(levels))
        index = index_of[points.astype(np.intp)]
        distance = np.zeros((len(levels), len(levels)))
        for other, cells in self._cells:
            if other.position == column.position:
                continue
            size = (len(levels) + 1) * (_CELLS + 1)
            table = np.bincount(index * (_CELLS + 1) + cells, self._block.weights, size).reshape(
                -1, _CELLS + 1
            )
            shares = ratio(table, table.sum(axis=1, keepdims=True))[:-1]
            if isinstance(other, CategoryColumn) and not other.ordered:
                distance += cdist(shares, shares, "cityblock") / 2
            else:
                distance += cdist(shares.cumsum(axis=1), shares.cumsum(axis=1), "chebyshev")
        return distance


def _cut(points: Floats) -> Ints:
    # Cuts among the distinct values stay put when rows are repeated in place of weights.
    values = distinct(sorted_finite(points))
    cuts = quantile_edges(values, _CELLS)[1:-1] if len(values) > _CELLS else values[:-1]
    return np.where(np.isnan(points), _CELLS, cuts.searchsorted(points))

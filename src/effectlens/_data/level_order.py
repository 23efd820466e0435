"""The order in which ALE walks unordered levels: neighbours should have similar other features."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, quantile_edges, sorted_finite
from effectlens._moments import ratio
from effectlens._sampling import sample_rows
from effectlens._types import Floats, Ints
from effectlens._yardsticks import LARGE_SAMPLE

_COLUMNS = 50
_CELLS = 32


class LevelSimilarity:
    """The other columns of a sample, each cut into a few cells, shared by all categorical features."""

    def __init__(self, block: Block, columns: Sequence[Column], seed: int) -> None:
        self._block = (
            block if block.n_rows <= LARGE_SAMPLE else block.take(sample_rows(block.ids, LARGE_SAMPLE, seed))
        )
        stride = -(-len(columns) // _COLUMNS)
        others = columns[::stride]
        self._positions = np.array([other.position for other in others])
        self._is_ordered = np.array([not isinstance(c, CategoryColumn) or c.ordered for c in others])
        self._cells = np.array([_cut(self._block.points(other)) for other in others])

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
        size, starts = (len(levels) + 1) * (_CELLS + 1), index * (_CELLS + 1)
        kept = self._positions != column.position
        counts = [np.bincount(starts + cells, self._block.weights, size) for cells in self._cells]
        # Columns x levels x cells.
        tables = np.reshape(counts, (len(counts), -1, _CELLS + 1))[:, :-1]
        shares = ratio(tables, tables.sum(axis=2, keepdims=True))
        unordered = shares[kept & ~self._is_ordered].swapaxes(0, 1).reshape(len(levels), -1)
        ordered = shares[kept & self._is_ordered].cumsum(axis=2)
        return sum(
            (cdist(of, of, "chebyshev") for of in ordered), cdist(unordered, unordered, "cityblock") / 2
        )


def _cut(points: Floats) -> Ints:
    # Cuts among the distinct values stay put when rows are repeated in place of weights.
    values = distinct(sorted_finite(points))
    cuts = quantile_edges(values, _CELLS)[1:-1] if len(values) > _CELLS else values[:-1]
    return np.where(np.isnan(points), _CELLS, cuts.searchsorted(points))

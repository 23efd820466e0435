"""The part of a path's prior variance that the kernel's centres do not hold, and so no fit can remove.

With w the path's weights on the moved rows, K their kernel and c the features' gradient, it is w'Kw - c'c.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from effectlens._answers.data.moved import Moved
from effectlens._data.block import Block
from effectlens._fitting.kernel import Kernel
from effectlens._fitting.matern import likeness
from effectlens._moments import ratio
from effectlens._questions.paths import Layer, LevelPath, Path
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints

# Rows from each stretch of a number, and from each pair of levels.
_STRETCH_ROWS, _PAIR_ROWS = 3, 30
_TOGETHER = 128


class Remainder:
    """Keeps a few rows of every cell as the layers go by."""

    def __init__(self, kernel: Kernel, path: Path, layers: Sequence[Layer], rows: Block) -> None:
        self._kernel, self._n_cells, self._apart = kernel, path.n_cells, isinstance(path, LevelPath)
        sizes = sum(
            (np.bincount(layer.cells, minlength=path.n_cells) for layer in layers), np.zeros(path.n_cells)
        )
        # A number with few values has few stretches, and more rows from each.
        wanted = _PAIR_ROWS if self._apart else max(_STRETCH_ROWS, 4 * _PAIR_ROWS / max(path.n_cells, 1))
        self._rates, self._ids = ratio(wanted, sizes).clip(max=1), rows.ids
        self._weights, self._kept = np.zeros(path.n_cells), list[tuple[np.ndarray, ...]]()

    def add(self, layer: Layer, moved: Moved, weights: Floats, factors: Floats) -> None:
        """`factors` is sums x ends x rows: the derivative of each row's terms in the margin."""
        # A pair of levels keeps the same rows, whichever other pairs there are.
        keys = row_keys(self._ids[layer.rows], 0 if self._apart else len(self._kept))
        kept = keys < self._rates[layer.cells]
        if (ends := moved.places(kept)) is None:
            return
        self._weights += np.bincount(layer.cells, weights, self._n_cells)
        self._kept.append((layer.cells[kept], *ends, weights[kept], factors[..., kept].T))

    def covariance(self, by_sum: Floats) -> Floats:
        """`by_sum` is sums x cells: the derivative of each cell's value in its sums."""
        total = np.zeros((self._n_cells,) * 2)
        if not self._kept:
            return total
        cells, before, after, weights, factors = map(np.concatenate, zip(*self._kept, strict=True))
        weights = weights * ratio(self._weights, np.bincount(cells, weights, self._n_cells))[cells]
        by_end = np.einsum("res,sr->er", factors, by_sum[:, cells]) * weights
        for rows in [cells == cell for cell in np.unique(cells)] if self._apart else [cells >= 0]:
            present, places = np.unique(cells[rows], return_inverse=True)
            total[np.ix_(present, present)] = self._of_rows(
                places, before[rows], after[rows], by_end[:, rows], self._rates[present]
            )
        return total

    def _of_rows(self, cells: Ints, before: Floats, after: Floats, by_end: Floats, rates: Floats) -> Floats:
        places: Any = np.vstack([before, after]).astype(np.float32)
        members = cells == np.arange(len(rates))[:, None]
        mixing = np.hstack(members * by_end[:, None])
        near = likeness(places, self._kernel.centres).reshape(2, len(cells), -1)
        features = np.einsum("erc,er->rc", near, by_end) @ self._kernel.whitening
        held, whole = members @ features, np.zeros((len(rates),) * 2)
        for start in range(0, len(places), _TOGETHER):
            # One half of a symmetric matrix.
            part = slice(start, start + _TOGETHER)
            upper = likeness(places[part], places[start:])
            upper[:, :_TOGETHER] /= 2
            whole += mixing[:, part] @ (upper @ mixing[:, start:].T)
        whole = whole + whole.T - held @ held.T
        # Each row's own part averages out over all the cell's rows, not over these few.
        distances = np.linalg.norm(before - after, axis=1)
        alone = (by_end**2).sum(axis=0) + 2 * by_end.prod(axis=0) * (1 + distances) * np.exp(-distances)
        alone -= np.square(features).sum(axis=1)
        values, vectors = np.linalg.eigh(whole - np.diag(np.bincount(cells, alone) * (1 - rates)))
        return (vectors * np.maximum(values, 0)) @ vectors.T

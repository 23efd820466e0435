"""A curve's sums by batch of clusters or stretch of time, for rows that are not independent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._data.block import Block
from effectlens._data.units import Units
from effectlens._engines.engine import Engine, Sweep, Swept
from effectlens._inference.batches import between_batches, with_excess
from effectlens._moments import ratio
from effectlens._types import Floats, Ints


@dataclass(frozen=True)
class BatchSums:
    # For each kind of batch, groups x batches x cells x outputs. The weights have one output.
    weights: tuple[Floats, ...]
    totals: tuple[Floats, ...]

    @classmethod
    def of(cls, units: Units, block: Block, values: Floats, cells: Ints, size: int) -> "BatchSums":
        """Of `values` (rows x outputs). A cell of -1 leaves the row out."""
        kept = cells >= 0
        weights = np.ones(block.n_rows) if block.weights is None else block.weights
        weighted = np.column_stack([weights, values * weights[:, None]])[kept]
        batches = [of_rows[kept] for of_rows in units.batches(block)]
        return _summed(units, block.n_groups, block.group_codes()[kept], batches, cells[kept], size, weighted)

    def merge(self, other: "BatchSums") -> "BatchSums":
        return BatchSums(
            tuple(map(np.add, self.weights, other.weights)), tuple(map(np.add, self.totals, other.totals))
        )

    def centred(self, n_outputs: int, n_points: int) -> "BatchSums":
        """Of a sweep: less its mean over the first points."""
        curves = (totals.reshape(*totals.shape[:3], -1, n_outputs) for totals in self.totals)
        shapes = (
            curve - ratio(curve[..., :n_points, :].sum(axis=-2, keepdims=True), n_points) for curve in curves
        )
        return replace(self, totals=tuple(shape.reshape(*shape.shape[:3], -1) for shape in shapes))

    def as_cells(self, parts: int) -> "BatchSums":
        """Where each cell's outputs are so many equal parts: those as cells, the first parts first."""
        return BatchSums(
            tuple(np.tile(weights, (1, 1, parts, 1)) for weights in self.weights),
            tuple(np.concatenate(np.split(totals, parts, axis=3), axis=2) for totals in self.totals),
        )

    def widen(
        self, error: Floats, group: int, influence: Floats | None = None, scales: Floats | None = None
    ) -> Floats:
        """`error` is that of independent rows: of each cell, or of `influence` (points x cells) @ the cells.

        `scales` is how the cells' values compare in size.
        """
        variances = (
            between_batches(weights[group], totals[group], influence, scales)
            for weights, totals in zip(self.weights, self.totals, strict=True)
        )
        return with_excess(
            error, (variance.ravel()[: error.size].reshape(error.shape) for variance in variances)
        )


def sweeps_by_batch(
    units: Units | None, block: Block, engine: Engine, sweeps: Sequence[Sweep], keep: Ints
) -> Iterator[tuple[Swept, BatchSums | None]]:
    """`engine.sweeps`, each with its sums as one cell. The engine sums the batches as if they were groups."""
    if units is None:
        yield from ((swept, None) for swept in engine.sweeps(block, sweeps, keep))
        return
    shape = (block.n_groups, *units.sizes)
    flat = np.ravel_multi_index((block.group_codes(), *units.batches(block)), shape)
    present, codes = np.unique(flat, return_inverse=True)
    split = replace(block, groups=codes, n_groups=len(present))
    groups, *batches = np.unravel_index(present, shape)
    weights = split.group_weights()
    for swept in engine.sweeps(split, sweeps, keep):
        weighted = np.column_stack([weights, swept.sums.reshape(len(present), -1)])
        sums = _summed(units, block.n_groups, groups, batches, np.zeros_like(groups), 1, weighted)
        whole = sums.totals[0].sum(axis=1).reshape(block.n_groups, *swept.sums.shape[1:])
        yield Swept(whole, swept.kept), sums


def _summed(
    units: Units, n_groups: int, groups: Ints, batches: Sequence[Ints], cells: Ints, size: int, terms: Floats
) -> BatchSums:
    """The first column of `terms` holds the weights."""
    sums = []
    for of_rows, count in zip(batches, units.sizes, strict=True):
        totals = np.zeros((n_groups, count, size, terms.shape[1]))
        np.add.at(totals, (groups, of_rows, cells), terms)
        sums.append(totals)
    return BatchSums(tuple(of_kind[..., :1] for of_kind in sums), tuple(of_kind[..., 1:] for of_kind in sums))

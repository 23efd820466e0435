"""One pass over the trees for some probes: lays out the kernels' memory and runs them tile by tile."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.converter import Probe
from effectlens._engines.tree import jumps, kernels, rowsets, walk
from effectlens._engines.tree.rowsets import COUNTED_TILE, TILE
from effectlens._engines.tree.splits import CutIndex, tile_size
from effectlens._models.trees.ensemble import MOST_WHOLE_NODES, Ensemble, bounds_of
from effectlens._types import Floats, Ranks

# Per-row results of one tile, 16 MB: more would fall out of the processor's cache.
TILE_CELLS = 2_000_000
# Half of that is quicker still, as long as a tile keeps this many rows to share the cost of starting a tree.
_AMPLE_ROWS = 1024
# Python sees Ctrl-C only between kernel calls.
_NODES_PER_CALL = 200_000
_NO_WEIGHTS = np.zeros(0)


def tree_batches(ensemble: Ensemble) -> Iterator[Ranks]:
    """The roots, as many at a time as one call of a kernel should take."""
    count = max(1, _NODES_PER_CALL * len(ensemble.roots) // max(1, len(ensemble.nodes)))
    for first in range(0, len(ensemble.roots), count):
        stop_if_cancelled()
        yield ensemble.roots[first : first + count]


class Pass:
    """The probes are axes of at most TILE points, with `shared` as one more."""

    def __init__(self, ensemble: Ensemble, probes: Sequence[Probe] = (), shared: Probe | None = None) -> None:
        self._ensemble, self._shared = ensemble, shared
        self._cells = 1 + bounds_of([probe.n_cells for probe in probes])
        self._shape = (int(self._cells[-1]), 1 if shared is None else shared.n_cells, ensemble.n_outputs)
        order = sorted(range(len(probes)), key=lambda index: probes[index].source)
        self._probes = [probes[index] for index in order] + ([] if shared is None else [shared])
        sources = np.array([probe.source for probe in probes], np.intp)
        counts = np.bincount(sources, minlength=int(ensemble.sources.max(initial=0)) + 1)
        self._probe_bounds = bounds_of(counts)
        self._most_probes = max(1, int(counts.max()))
        self._most_slots = min(int(np.count_nonzero(counts)), ensemble.depth)

        self._cut_counts = np.diff(ensemble.cut_bounds)
        fed = [ensemble.fed_by(probe.source) for probe in self._probes]
        self._probe_cut_counts = self._cut_counts[[place for places in fed for place in places]]
        self._first_column = bounds_of([len(places) for places in fed])
        first_cut = bounds_of(self._probe_cut_counts)[self._first_column]
        self._fields = np.zeros((len(self._probes), 3), np.int64)
        self._fields[: len(order), walk.CELL] = self._cells[order]
        for index, (probe, places) in enumerate(zip(self._probes, fed, strict=True)):
            assert probe.n_cells <= TILE
            self._fields[index, walk.SHIFT] = first_cut[index] - ensemble.cut_bounds[places.start]
            self._fields[index, walk.POINTS] = probe.n_cells

    def totals(self, ranks: Ranks, weights: Floats | None) -> Floats:
        """Changes (cells x shared points x outputs x 1), summed over the rows."""
        return sum(changes for _, changes in self._run(ranks, False, weights))  # type: ignore[return-value]

    def tiles(self, ranks: Ranks) -> Iterator[tuple[slice, Floats]]:
        """Some rows at a time, and their changes: cells x shared points x outputs x at least those rows."""
        return self._run(ranks, True, None)

    def values(self, changes: Floats) -> Iterator[Floats]:
        """Use up `changes` to give, per probe, sums of leaves: shared points x points x rows x outputs."""
        flat = changes.reshape(*self._shape[:2], -1)
        kernels.accumulate(flat, 0, 1)
        for first, stop in zip(self._cells[:-1], self._cells[1:], strict=True):
            kernels.accumulate(flat, first, stop - first)
            yield changes[first:stop].transpose(1, 0, 3, 2)

    def _indexed_points(self, n_points: int) -> CutIndex:
        """Short axes are padded with values that exceed every cut."""
        ranks = np.full((self._first_column[-1], n_points), np.iinfo(np.int32).max, np.int32)
        for probe, first in zip(self._probes, self._first_column, strict=False):
            ranks[first : first + len(probe.parts), : probe.n_cells] = probe.parts
        index = CutIndex(self._probe_cut_counts, n_points)
        index.fill(ranks, slice(0, n_points))
        return index

    def _run(self, ranks: Ranks, per_row: bool, weights: Floats | None) -> Iterator[tuple[slice, Floats]]:
        ensemble, n_rows = self._ensemble, ranks.shape[1]
        most = COUNTED_TILE if weights is None else TILE
        if per_row:
            fitting = TILE_CELLS // math.prod(self._shape)
            most = min(TILE, fitting, max(fitting // 2, _AMPLE_ROWS))
        tile_rows = tile_size(n_rows, most, self._cut_counts)
        stride = tile_rows if per_row else 1
        n_points = max((probe.n_cells for probe in self._probes), default=0)
        row_index, probed = CutIndex(self._cut_counts, tile_rows), self._indexed_points(n_points)
        tile_weights = _NO_WEIGHTS if weights is None else rowsets.new_zeros(TILE)
        add_trees: Callable[..., None] = jumps.add_jumps
        if per_row and self._shared is None and ensemble.most_nodes <= MOST_WHOLE_NODES:
            memory = jumps.scratch_space(ensemble.most_nodes, len(self._probe_bounds), tile_rows, n_points)
        else:
            add_trees, memory = walk.walk, [*self._walk_space(tile_rows, n_points), per_row, tile_weights]
        for start in range(0, n_rows, tile_rows):
            rows = slice(start, min(start + tile_rows, n_rows))
            row_index.fill(ranks, rows)
            if weights is not None:
                tile_weights[: rows.stop - start] = weights[rows]
            out = rowsets.new_zeros(math.prod(self._shape) * stride)
            for roots in tree_batches(ensemble):
                add_trees(
                    *(roots, ensemble.nodes, ensemble.split_cuts, ensemble.outputs, ensemble.values),
                    *(
                        row_index.set_of,
                        row_index.sets,
                        probed.set_of,
                        probed.sets,
                        self._probe_bounds,
                        self._fields,
                    ),
                    *(rows.stop - start, *memory, out, ensemble.n_outputs, stride),
                )
            yield rows, out.reshape(*self._shape, stride)

    def _walk_space(self, tile_rows: int, n_points: int) -> list[Any]:
        levels = self._ensemble.depth + 2
        return [
            -1 if self._shared is None else self._shared.source,
            np.empty((levels, walk.FRAME_HEAD + walk.SLOT_FIELDS * self._most_slots), np.int64),
            rowsets.new_sets(walk.SPARE_SETS + levels * (self._most_slots + 1), tile_rows),
            rowsets.new_sets(len(self._probes) + 2 * levels * self._most_probes, n_points),
            self._most_slots,
            self._most_probes,
        ]

"""One pass over the trees for some probes: lays out the kernels' memory and runs them tile by tile."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.tree import kernels, walk
from effectlens._engines.tree.rowsets import COUNTED_TILE, TILE, new_sets
from effectlens._engines.tree.vectors import WORD
from effectlens._models.trees.ensemble import Ensemble, bounds_of
from effectlens._types import Floats, Ints

# Model columns x values: how many of its column's cuts each value exceeds.
Ranks: TypeAlias = NDArray[np.int32]

# Per-row results of one tile, 16 MB: more would fall out of the processor's cache.
TILE_CELLS = 2_000_000
# The row sets of one tile, 128 MB.
_MOST_SETS = 250_000
# Python sees Ctrl-C only between kernel calls.
_NODES_PER_CALL = 200_000
_NO_WEIGHTS = np.zeros(0)


@dataclass(frozen=True)
class Probe:
    """New values for one of the user's columns, as ranks in the model's columns that it feeds."""

    source: int
    ranks: Ranks
    # If given, row i gets only value `index[i]`. Otherwise every row gets every value.
    index: Ints | None = None

    @property
    def n_cells(self) -> int:
        return self.ranks.shape[1] if self.index is None else 1


def _zeros(size: int) -> Floats:
    numbers = new_sets(1, size * WORD).view(float)[0, :size]
    numbers.fill(0)
    return numbers


class _Index:
    """For each cut of some columns, the set of the rows at or below it."""

    def __init__(self, cut_counts: Ints, n_rows: int) -> None:
        self.bounds = bounds_of(cut_counts)
        self.set_of = np.empty(self.bounds[-1], np.int32)
        self.sets = new_sets(1 + int(np.minimum(cut_counts, max(n_rows, kernels.FEW_CUTS)).sum()), n_rows)

    def fill(self, ranks: Ranks, rows: slice) -> None:
        kernels.index_rows(ranks, rows.start, rows.stop, self.bounds, self.set_of, self.sets)


class Pass:
    """The probes are either axes of at most TILE points, with `shared` as one more, or they are per row and
    come in twos, the start and the end of a step. Unless `whole`, only the change over a step is found."""

    def __init__(
        self,
        ensemble: Ensemble,
        probes: Sequence[Probe] = (),
        shared: Probe | None = None,
        *,
        whole: bool = True,
    ) -> None:
        self._ensemble, self._shared, self._whole = ensemble, shared, whole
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
            self._fields[index, walk.POINTS] = probe.n_cells if probe.index is None else walk.PER_ROW
        self._moves_rows = any(probe.index is not None for probe in probes)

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

    def _tile_rows(self, n_rows: int, per_row: bool, weighted: bool) -> int:
        most = TILE if weighted else COUNTED_TILE
        if per_row:
            most = min(TILE, TILE_CELLS // math.prod(self._shape))
        counts = np.concatenate([self._cut_counts, self._probe_cut_counts[: None if self._moves_rows else 0]])
        while most > WORD and np.minimum(counts, most).sum() * max(1, most / TILE) > _MOST_SETS:
            most //= 2
        n_words = -(-n_rows // WORD)
        n_tiles = -(-n_words // max(1, most // WORD))
        return -(-n_words // n_tiles) * WORD

    def _probe_ranks(self, rows: slice) -> Ranks:
        """All probes' ranks in one array. Short axes are padded with values that exceed every cut."""
        sizes = [rows.stop - rows.start] if self._moves_rows else [probe.n_cells for probe in self._probes]
        shape = (self._first_column[-1], max(sizes, default=0))
        ranks = np.full(shape, np.iinfo(np.int32).max, np.int32)
        for probe, first in zip(self._probes, self._first_column, strict=False):
            own = probe.ranks if probe.index is None else probe.ranks.take(probe.index[rows], axis=1)
            ranks[first : first + len(own), : own.shape[1]] = own
        return ranks

    def _run(self, ranks: Ranks, per_row: bool, weights: Floats | None) -> Iterator[tuple[slice, Floats]]:
        ensemble, n_rows = self._ensemble, ranks.shape[1]
        tile_rows = self._tile_rows(n_rows, per_row, weights is not None)
        stride = tile_rows if per_row else 1
        n_points = tile_rows if self._moves_rows else max((p.n_cells for p in self._probes), default=0)
        own, probed = _Index(self._cut_counts, tile_rows), _Index(self._probe_cut_counts, n_points)
        levels = ensemble.depth + 2
        frames = np.empty((levels, walk.FRAME_HEAD + walk.SLOT_FIELDS * self._most_slots), np.int64)
        reach = new_sets(walk.SPARE_SETS + levels * (self._most_slots + 1), tile_rows)
        narrowed = new_sets(len(self._probes) + 2 * levels * self._most_probes, n_points)
        trees_per_call = max(1, _NODES_PER_CALL * len(ensemble.roots) // max(1, len(ensemble.nodes)))
        tile_weights = _NO_WEIGHTS if weights is None else _zeros(TILE)
        for start in range(0, n_rows, tile_rows):
            rows = slice(start, min(start + tile_rows, n_rows))
            own.fill(ranks, rows)
            if start == 0 or self._moves_rows:
                probe_ranks = self._probe_ranks(rows)
                probed.fill(probe_ranks, slice(0, probe_ranks.shape[1]))
            if weights is not None:
                tile_weights[: rows.stop - start] = weights[rows]
            out = _zeros(math.prod(self._shape) * stride)
            for first in range(0, len(ensemble.roots), trees_per_call):
                stop_if_cancelled()
                walk.walk(
                    ensemble.roots[first : first + trees_per_call],
                    *(ensemble.nodes, ensemble.split_cuts, ensemble.outputs, ensemble.values),
                    *(own.set_of, own.sets, probed.set_of, probed.sets),
                    *(self._probe_bounds, self._fields),
                    -1 if self._shared is None else self._shared.source,
                    *(rows.stop - start, frames, reach, narrowed, self._most_slots, self._most_probes),
                    *(per_row, self._whole, tile_weights, out, ensemble.n_outputs, stride),
                )
            yield rows, out.reshape(*self._shape, stride)

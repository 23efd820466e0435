"""The trees in NumPy, for work too small to be worth loading or compiling the kernels.

Each value of a column allows a set of the leaves, held as bits. A row gets those that all its values allow.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from effectlens._data.block import Block
from effectlens._engines.columnwise import Probe, Probes
from effectlens._engines.crossing import cross
from effectlens._engines.engine import Swept
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP, Ensemble, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks

# Rows, points or ranks x bytes: a bit for each of the ensemble's entries.
Allowed: TypeAlias = NDArray[np.uint8]

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(float)
# Of the sets that are worked on at once, which then stay in the processor's cache.
_BYTES = 100_000


class LeafSets:
    def __init__(self, model: TreeModel) -> None:
        self._model, ensemble = model, model.ensemble
        self._width = max(1, -(-len(ensemble.values) // 8))
        # Bytes x bits x outputs, and outputs x (bytes x the 256 sets of each): the leaves' values, and sums.
        self._values = np.zeros((self._width, 8, ensemble.n_outputs))
        flat = self._values.reshape(-1, ensemble.n_outputs)
        flat[np.arange(len(ensemble.values)), ensemble.outputs] = ensemble.values
        self._sums = (self._values.transpose(2, 0, 1) @ _BITS.T).reshape(ensemble.n_outputs, -1)
        self._by_rank = list(_allowed_by_rank(ensemble, self._width))

    def predict(self, parts: Ranks) -> Floats:
        sums = np.empty((parts.shape[1], len(self._sums)))
        for rows in self._runs(parts.shape[1]):
            sums[rows] = self._total(self._allowed(range(len(parts)), parts[:, rows]), np.arange(self._width))
        return self._model.outputs(sums)

    def sweeps(self, block: Block, parts: Ranks, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]:
        return (self._sweep(block, parts, sweep, keep) for sweep in sweeps)

    def steps(self, parts: Ranks, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]:
        for probe, start in zip(probes, starts, strict=True):
            points = self._points(probe)
            varied, rest, fixed = self._rest(parts, [probe], points)
            before, after = (
                self._model.outputs(fixed + self._total(rest & points[:, varied][at], varied))
                for at in (start.clip(0), start + 1)
            )
            yield after - before

    def _sweep(self, block: Block, ranks: Ranks, sweep: Probes, keep: Ints) -> Swept:
        # Points of the same ranks are worked out once, and so agree to the last digit.
        distinct = [np.unique(probe.parts.T, axis=0, return_inverse=True) for probe in sweep]
        sets = [self._points(Probe(probe.source, d[0].T)) for probe, d in zip(sweep, distinct, strict=True)]
        places = np.ravel_multi_index(np.ix_(*(d[1].ravel() for d in distinct)), list(map(len, sets))).ravel()
        points = reduce(lambda a, b: (a[:, None] & b).reshape(-1, self._width), sets)
        varied, rest, fixed = self._rest(ranks, sweep, points)
        reached = np.unpackbits(points[:, varied], axis=1).T
        gains = reached[..., None] * self._values[varied].reshape(len(reached), 1, len(self._sums))
        gains = gains.reshape(len(reached), len(points) * len(self._sums))

        def leaves(rows: Ints) -> Floats:
            return np.hstack([np.unpackbits(rest[rows], axis=1), fixed[rows]])

        def predict(rows: Floats) -> Floats:
            sums = (rows[:, : len(gains)] @ gains).reshape(len(rows), len(points), len(self._sums))
            return self._model.outputs(sums + rows[:, None, len(gains) :])[:, places]

        return cross(block, keep, leaves, predict, self._model.link.function is None)

    def _points(self, probe: Probe) -> Allowed:
        return self._allowed(self._model.ensemble.fed_by(probe.source), probe.parts)

    def _rest(self, ranks: Ranks, probes: Sequence[Probe], points: Allowed) -> tuple[Ints, Allowed, Floats]:
        """The bytes in which the points differ, what the rows' other columns allow there, and their sums of
        the leaves elsewhere."""
        others = np.flatnonzero(~np.isin(self._model.ensemble.sources, [probe.source for probe in probes]))
        differs = (points != points[0]).any(axis=0)
        varied, same = np.flatnonzero(differs), np.flatnonzero(~differs)
        rest = self._allowed(others.tolist(), ranks[others])
        return varied, rest[:, varied], self._total(rest[:, same] & points[0, same], same)

    def _allowed(self, places: Sequence[int], ranks: Ranks) -> Allowed:
        allowed = np.full((ranks.shape[1], self._width), 255, np.uint8)
        for place, of_column in zip(places, ranks, strict=True):
            allowed &= self._by_rank[place].take(of_column, axis=0)
        return allowed

    def _total(self, allowed: Allowed, places: Ints) -> Floats:
        """Rows x outputs: the sum of the leaves in these bytes."""
        sums = np.empty((len(allowed), len(self._sums)))
        for rows in self._runs(len(allowed)):
            sums[rows] = self._sums.take(allowed[rows] + 256 * places, axis=1).sum(axis=2).T
        return sums

    def _runs(self, n_rows: int) -> Iterator[slice]:
        size = max(1, _BYTES // self._width)
        return (slice(first, first + size) for first in range(0, n_rows, size))


def _allowed_by_rank(ensemble: Ensemble, width: int) -> Iterator[Allowed]:
    """For each of the ensemble's columns."""
    from scipy import sparse

    nodes, n_cuts = ensemble.nodes, len(ensemble.cuts)
    splits = np.flatnonzero(nodes[:, SOURCE] != LEAF)
    parent, counts = np.full(len(nodes), -1), nodes[:, STOP] - nodes[:, FIRST]
    parent[nodes[splits, LEFT]] = parent[nodes[splits, RIGHT]] = splits
    leaves = np.flatnonzero(nodes[:, SOURCE] == LEAF)
    # Each entry, a split above it, and whether it lies to the left of that.
    entries, below, path = np.arange(len(ensemble.values)), np.repeat(leaves, counts[leaves]), []
    while (inner := parent[below] >= 0).any():
        entries, below, above = entries[inner], below[inner], parent[below[inner]]
        path.append([entries, above, nodes[above, LEFT] == below])
        below = above
    entries, above, is_left = np.hstack([np.empty((3, 0), np.intp), *path])
    bounds = bounds_of(np.where(nodes[:, SOURCE] == LEAF, 0, counts))
    ones = np.ones(len(ensemble.split_cuts), np.int16)
    cuts = sparse.csr_array((ones, ensemble.split_cuts, bounds), (len(nodes), n_cuts))
    # A split without cuts sends every value right, whichever column it is counted under.
    first_cut = np.append(ensemble.split_cuts, 0)[np.where(counts[above] > 0, nodes[above, FIRST], -1)]
    place_of = ensemble.cut_bounds.searchsorted(first_cut, "right").clip(max=len(ensemble.columns)) - 1
    for place, (first, stop) in enumerate(zip(ensemble.cut_bounds, ensemble.cut_bounds[1:], strict=False)):
        here = place_of == place
        used, split = np.unique(above[here], return_inverse=True)
        # A value of rank r is at or below the cuts from the r-th on.
        goes_left = cuts[used][:, first:stop] @ np.tri(stop - first, stop - first + 1, dtype=np.int16) & 1
        sides = (np.ones(len(split), np.int16), (entries[here], 2 * split + is_left[here]))
        barred = np.stack([goes_left, 1 - goes_left], axis=1).reshape(-1, stop - first + 1)
        missed = sparse.csr_array(sides, (8 * width, len(barred))) @ barred
        yield np.packbits(np.ascontiguousarray(missed.T == 0), axis=1)

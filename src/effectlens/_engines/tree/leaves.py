"""The trees in NumPy, for work too small to be worth loading or compiling the kernels.

Each value of a column allows a set of the leaves, held as bits. A row gets those that all its values allow.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from effectlens._data.block import Block
from effectlens._engines.columnwise import Probes
from effectlens._engines.converter import BLOCK_CELLS, Probe
from effectlens._engines.crossing import cross
from effectlens._engines.engine import Swept
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP, Ensemble, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks

# Rows, points or ranks x bytes: a bit for each of the ensemble's entries.
Allowed: TypeAlias = NDArray[np.uint8]

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(float)
# Of the sets that are worked on at once, which then stay in the processor's cache.
_BYTES = 300_000


class LeafSets:
    def __init__(self, model: TreeModel) -> None:
        self._model, ensemble = model, model.ensemble
        self._width = 8 * (1 + len(ensemble.values) // 64)
        # Bytes x bits x outputs, and outputs x (bytes x the 256 sets of each): the leaves' values, and sums.
        self._values = np.zeros((self._width, 8, ensemble.n_outputs))
        flat = self._values.reshape(-1, ensemble.n_outputs)
        flat[np.arange(len(ensemble.values)), ensemble.outputs] = ensemble.values
        self._sums = (self._values.transpose(2, 0, 1) @ _BITS.T).reshape(ensemble.n_outputs, -1)
        self._by_rank = _allowed_by_rank(ensemble, self._width)

    def predict(self, parts: Ranks) -> Floats:
        size = max(1, _BYTES // self._width)
        runs = (parts[:, first : first + size] for first in range(0, parts.shape[1], size))
        return self._model.outputs(
            np.vstack([self._total(self._allowed(range(len(run)), run)) for run in runs])
        )

    def sweeps(self, block: Block, parts: Ranks, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]:
        return (self._sweep(block, parts, sweep, keep) for sweep in sweeps)

    def steps(self, parts: Ranks, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]:
        for probe, start in zip(probes, starts, strict=True):
            points, rest = self._points(probe), self._rest(parts, [probe])
            before, after = (
                self._model.outputs(self._total(rest & points[at])) for at in (start.clip(0), start + 1)
            )
            yield after - before

    def _sweep(self, block: Block, ranks: Ranks, sweep: Probes, keep: Ints) -> Swept:
        # Points of the same ranks are worked out once, and so agree to the last digit.
        distinct = [np.unique(probe.parts.T, axis=0, return_inverse=True) for probe in sweep]
        sets = [self._points(Probe(probe.source, d[0].T)) for probe, d in zip(sweep, distinct, strict=True)]
        places = np.ravel_multi_index(np.ix_(*(d[1].ravel() for d in distinct)), list(map(len, sets))).ravel()
        rest, each = self._rest(ranks, sweep), np.indices(list(map(len, sets))).reshape(len(sets), -1)
        size, swept = max(1, BLOCK_CELLS // self._values.size), []
        for run in np.array_split(each, -(-each.shape[1] // size), axis=1):
            points = np.bitwise_and.reduce([of_axis[at] for of_axis, at in zip(sets, run, strict=True)])
            swept.append(self._crossed(block, rest, points, keep))
        sums, kept = (
            np.hstack(parts)[:, places] for parts in zip(*((s.sums, s.kept) for s in swept), strict=True)
        )
        return Swept(sums, kept)

    def _crossed(self, block: Block, rest: Allowed, points: Allowed, keep: Ints) -> Swept:
        # Only the bytes in which the points differ need each point's own sum.
        varied = (points != points[0]).any(axis=0)
        fixed, rest = self._total(rest & points[0] * ~varied), rest.compress(varied, axis=1)
        reached = np.unpackbits(points[:, varied], axis=1).T
        gains = reached[..., None] * self._values[varied].reshape(len(reached), 1, len(self._sums))
        gains = gains.reshape(len(reached), len(points) * len(self._sums))

        def leaves(rows: Ints) -> Floats:
            return np.hstack([np.unpackbits(rest[rows], axis=1), fixed[rows]])

        def predict(rows: Floats) -> Floats:
            sums = (rows[:, : len(gains)] @ gains).reshape(len(rows), len(points), len(self._sums))
            return self._model.outputs(sums + rows[:, None, len(gains) :])

        return cross(block, keep, leaves, predict, self._model.link.function is None)

    def _points(self, probe: Probe) -> Allowed:
        return self._allowed(self._model.ensemble.fed_by(probe.source), probe.parts)

    def _rest(self, ranks: Ranks, probes: Sequence[Probe]) -> Allowed:
        """What the rows' other columns allow."""
        others = np.flatnonzero(~np.isin(self._model.ensemble.sources, [probe.source for probe in probes]))
        return self._allowed(others.tolist(), ranks[others])

    def _allowed(self, places: Sequence[int], ranks: Ranks) -> Allowed:
        allowed = np.full((ranks.shape[1], self._width), 255, np.uint8)
        for place, of_column in zip(places, ranks, strict=True):
            allowed &= self._by_rank[place].take(of_column, axis=0)
        return allowed

    def _total(self, allowed: Allowed) -> Floats:
        """Rows x outputs: the sum of these leaves. A row has one of each tree, so most bytes are 0."""
        cells = np.flatnonzero(allowed != 0)
        rows = cells // self._width
        sets = 256 * (cells - rows * self._width) + allowed.take(cells)
        return np.column_stack([np.bincount(rows, sums[sets], len(allowed)) for sums in self._sums]).astype(
            float
        )


def _paths(nodes: Ints | Ranks) -> Ints:
    """Three rows: an entry, a split above it, and whether it lies to the left of that."""
    splits, leaves = np.flatnonzero(nodes[:, SOURCE] != LEAF), np.flatnonzero(nodes[:, SOURCE] == LEAF)
    parent = np.full(len(nodes), -1)
    parent[nodes[splits, LEFT]] = parent[nodes[splits, RIGHT]] = splits
    below = np.repeat(leaves, nodes[leaves, STOP] - nodes[leaves, FIRST])
    entries, found = np.arange(len(below)), [np.empty((3, 0), np.intp)]
    while (inner := parent[below] >= 0).any():
        entries, below, above = entries[inner], below[inner], parent[below[inner]]
        found.append(np.array([entries, above, nodes[above, LEFT] == below]))
        below = above
    return np.hstack(found)


def _allowed_by_rank(ensemble: Ensemble, width: int) -> list[Allowed]:
    """For each of the ensemble's columns.

    The highest rank goes right at every split, and going down, each cut turns its split. So each leaf counts
    the splits that bar it, and its bit changes where that count leaves or reaches 0.
    """
    nodes, n_columns = ensemble.nodes, len(ensemble.columns)
    entries, above, is_left = _paths(nodes)
    counts = np.where(nodes[:, SOURCE] == LEAF, 0, nodes[:, STOP] - nodes[:, FIRST])
    cuts = ensemble.split_cuts[np.lexsort((-ensemble.split_cuts, np.repeat(np.arange(len(nodes)), counts)))]
    # A split without cuts sends every value right, whichever column it is counted under.
    first_cut = np.append(cuts, 0)[np.where(counts[above] > 0, nodes[above, FIRST], -1)]
    place = ensemble.cut_bounds.searchsorted(first_cut, "right").clip(max=n_columns) - 1
    # The table has a line for each rank of each column.
    starts = ensemble.cut_bounds + np.arange(n_columns + 1)
    turned = np.repeat(np.arange(len(above)), counts[above])
    turn = np.arange(len(turned)) - bounds_of(counts[above])[turned]
    pairs = np.append(np.arange(len(above)), turned)
    lines = np.append(starts[place + 1] - 1, cuts[nodes[above[turned], FIRST] + turn] + place[turned])
    changes = np.append(is_left, 1 - 2 * (is_left[turned] ^ turn & 1))
    order = np.argsort(entries[pairs] * starts[-1] - lines)
    entries, place, lines, changes = entries[pairs[order]], place[pairs[order]], lines[order], changes[order]
    is_first = np.diff(entries * n_columns + place, prepend=-1) != 0
    before = changes.cumsum() - changes
    before -= before[is_first][is_first.cumsum() - 1]
    flips = (before == 0) != (before + changes == 0)
    barred = np.zeros((starts[-1], width), np.uint8)
    bits = (128 >> (entries[flips] & 7)).astype(np.uint8)
    np.bitwise_xor.at(barred, (lines[flips], entries[flips] >> 3), bits)
    by_column = [barred[first:stop] for first, stop in pairwise(starts)]
    for table in by_column:
        words = table.view(np.uint64)[::-1]
        np.invert(np.bitwise_xor.accumulate(words), out=words)
    return by_column

"""Steps on ranked rows, many in one pass over the trees: lays out the kernels' memory and runs them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._engines.tree import kernels, rowsets
from effectlens._engines.tree.passes import TILE_CELLS, tree_batches
from effectlens._engines.tree.splits import CutIndex, tile_size
from effectlens._engines.tree.step_walk import FIRST_PROBE, FRAME_FIELDS, walk_steps
from effectlens._engines.tree.symmetric_walk import walk_symmetric
from effectlens._models.trees.ensemble import Ensemble, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks


@dataclass(frozen=True)
class RankedStep:
    """Row i moves from point `start[i]` to the next, in the model's columns that `source` feeds."""

    source: int
    points: Ranks
    start: Ints


def step_changes(model: TreeModel, ranks: Ranks, steps: Sequence[RankedStep]) -> Floats:
    """Steps x rows x outputs."""
    result = np.empty((len(steps), ranks.shape[1], len(model.selection.outputs)))
    linked, sources = model.link.function is not None, np.array([step.source for step in steps])
    ends = _Ends(model.ensemble, [steps[index] for index in sources.argsort(kind="stable")])
    for rows, leaves in _tiles(model.ensemble, ranks, ends, sources, linked):
        if linked:
            values = model.outputs(leaves[0] + leaves[1:])
            np.subtract(values[1::2], values[::2], out=result[:, rows])
        else:
            result[:, rows] = model.selection.select(leaves)
    return result


class _Ends:
    """A `CutIndex` of the moved rows, with two probes for each step: its start and its end.

    A probe's column has a set for each distinct rank among its points, whatever the rows.
    """

    def __init__(self, ensemble: Ensemble, steps: Sequence[RankedStep]) -> None:
        self._steps = steps
        self._columns: list[list[tuple[Ranks, int, int]]] = [[] for _ in steps]
        set_of, shifts, n_cuts, self.n_sets = [np.zeros(0, np.intp)], [], 0, 1
        for step, columns in zip(steps, self._columns, strict=True):
            places = ensemble.fed_by(step.source)
            for points in (step.points[:, :-1], step.points[:, 1:]):
                shifts.append(n_cuts - ensemble.cut_bounds[places.start])
                for place, end_ranks in zip(places, points, strict=True):
                    held = np.zeros(len(ensemble.cuts_of(place)) + 1, bool)
                    held[end_ranks] = True
                    count = held.cumsum()
                    number = np.where(count, count + (self.n_sets - 1), 0)
                    columns.append((number[end_ranks].astype(np.int32), self.n_sets, self.n_sets + count[-1]))
                    set_of.append(number[:-1])
                    n_cuts, self.n_sets = n_cuts + len(held) - 1, self.n_sets + int(count[-1])
        self.set_of, self.shifts = np.concatenate(set_of).astype(np.int32), np.array(shifts, np.int64)
        self.set_counts = np.array(
            [stop - first for columns in self._columns for _, first, stop in columns], np.intp
        )

    def sets_of(self, rows: slice, size: int, left_out: Any) -> Any:
        sets = rowsets.new_sets(self.n_sets, size)
        sets[0] = left_out[:] = 0
        for step, columns, absent in zip(self._steps, self._columns, left_out, strict=True):
            start = step.start[rows].astype(np.int32)
            for column in columns:
                kernels.index_points(start, *column, sets, absent)
        return sets


def _tiles(
    ensemble: Ensemble, ranks: Ranks, ends: _Ends, sources: Ints, whole: bool
) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time, and cells x those rows x outputs. `sources` has each step's.

    A cell is the change over a step. If `whole`, the cells are the rows as they are, and then the changes
    from there to the start and to the end of each step.
    """
    order, cut_counts = sources.argsort(kind="stable"), np.diff(ensemble.cut_bounds)
    counts = 2 * np.bincount(sources, minlength=ensemble.sources.max(initial=0) + 1)
    # Where each probe's change from the real row goes, and with which sign.
    cells = (1 + 2 * order[:, None] + [0, 1]).ravel() if whole else np.repeat(order, 2)
    signs = np.tile([1.0 if whole else -1.0, 1.0], len(sources))
    shape = (int(cells.max()) + 1, ensemble.n_outputs)
    most = min(rowsets.TILE, TILE_CELLS // (shape[0] * shape[1]))
    size = tile_size(ranks.shape[1], most, np.concatenate([cut_counts, ends.set_counts]))

    row_index = CutIndex(cut_counts, size)
    left_out = rowsets.new_sets(len(sources), size)
    walk, memory = (_symmetric if ensemble.symmetric and ensemble.depth <= 16 else _any_shape)(
        ensemble, size, counts
    )
    for start in range(0, ranks.shape[1], size):
        rows = slice(start, min(start + size, ranks.shape[1]))
        row_index.fill(ranks, rows)
        moved = ends.sets_of(rows, size, left_out)
        out = rowsets.new_zeros(shape[0] * shape[1] * size).reshape(*shape, size)
        for roots in tree_batches(ensemble):
            walk(
                *(roots, ensemble.nodes, ensemble.split_cuts, ensemble.outputs, ensemble.values),
                *(row_index.set_of, row_index.sets, ends.set_of, moved),
                *(bounds_of(counts), ends.shifts, left_out, cells, signs, *memory, whole, out),
            )
        yield rows, out[..., : rows.stop - start].swapaxes(1, 2)


def _any_shape(ensemble: Ensemble, size: int, counts: Ints) -> tuple[Callable[..., None], list[Any]]:
    """A kernel and its scratch space."""
    levels, most_probes, n_kinds = ensemble.depth + 2, int(counts.max()), 2 * int(counts.sum())
    sets = [rowsets.new_sets(n, size) for n in (levels, FIRST_PROBE + most_probes, levels * most_probes)]
    kinds = [np.empty(n_kinds, dtype) for dtype in (np.int64, np.int64, float)]
    # In one tree, a row starts at most one stray of each kind.
    strays = [rowsets.new_array(n_kinds * size + 1, np.uint32) for _ in range(2)]
    return walk_steps, [np.empty((levels, FRAME_FIELDS), np.int64), *sets, *kinds, *strays]


def _symmetric(ensemble: Ensemble, size: int, counts: Ints) -> tuple[Callable[..., None], list[Any]]:
    depth = ensemble.depth
    sides = rowsets.new_sets(2 * depth + 1, size)
    lists = rowsets.new_array(3 * 8 * sides[0].nbytes, np.uint16).reshape(3, -1)
    tables = [
        np.empty(depth, np.int64),
        np.empty(2**depth, np.int64),
        np.empty((ensemble.n_outputs, 2**depth)),
    ]
    return walk_symmetric, [*tables, sides, lists]

"""Steps on ranked rows, many in one pass over the trees: lays out the kernel's memory and runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from effectlens._engines.tree import rowsets, step_walk
from effectlens._engines.tree.passes import TILE_CELLS, tree_batches
from effectlens._engines.tree.splits import CutIndex, tile_size
from effectlens._models.trees.ensemble import Ensemble, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks


@dataclass(frozen=True)
class RankedStep:
    """Row i moves from point `start[i]` to the next, in the model's columns that `source` feeds."""

    source: int
    points: Ranks
    start: Ints

    def write_ends(self, rows: slice, own: Ranks, ends: Ranks) -> None:
        """Into 2 x columns x rows. A row that is left out stays where it is."""
        start = self.start[rows]
        self.points[:, :-1].take(start, axis=1, out=ends[0], mode="clip")
        self.points[:, 1:].take(start, axis=1, out=ends[1], mode="clip")
        if start.min() < 0:
            np.copyto(ends, own[:, rows], where=start < 0)


def step_changes(model: TreeModel, ranks: Ranks, steps: Sequence[RankedStep]) -> Floats:
    """Steps x rows x outputs."""
    result = np.empty((len(steps), ranks.shape[1], len(model.selection.outputs)))
    linked = model.link.function is not None
    for rows, cells in _tiles(model.ensemble, ranks, steps, linked):
        leaves = cells[..., : rows.stop - rows.start].swapaxes(1, 2)
        if linked:
            ends = model.outputs(leaves[0] + leaves[1:])
            np.subtract(ends[1::2], ends[::2], out=result[:, rows])
        else:
            result[:, rows] = model.selection.select(leaves)
    return result


def _tiles(
    ensemble: Ensemble, ranks: Ranks, steps: Sequence[RankedStep], whole: bool
) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time, and cells x outputs x at least those rows.

    A cell is the change over a step. If `whole`, the cells are the rows as they are, and then the changes
    from there to the start and to the end of each step.
    """
    order = np.argsort([step.source for step in steps], kind="stable")
    ordered = [steps[index] for index in order]
    fed = [ensemble.fed_by(step.source) for step in ordered]
    # A step is two probes.
    counts = 2 * np.bincount([step.source for step in steps], minlength=ensemble.sources.max(initial=0) + 1)
    cut_counts = np.diff(ensemble.cut_bounds)
    probe_cut_counts = cut_counts[[place for places in fed for place in (*places, *places)]]
    first_column = bounds_of(np.repeat([len(places) for places in fed], 2))
    first_cut = ensemble.cut_bounds[np.repeat([places.start for places in fed], 2)]
    shifts = bounds_of(probe_cut_counts)[first_column[:-1]] - first_cut

    shape = (1 + 2 * len(steps) if whole else len(steps), ensemble.n_outputs)
    most = min(rowsets.TILE, TILE_CELLS // (shape[0] * shape[1]))
    size = tile_size(ranks.shape[1], most, np.concatenate([cut_counts, probe_cut_counts]))
    cells = 1 + 2 * order[:, None] + [0, 0, 1, 1] if whole else np.repeat(order, 4)
    to_cell = cells.ravel() * ensemble.n_outputs * size - rowsets.TILE * np.arange(cells.size)
    signs = np.tile([1.0, -1, 1, -1] if whole else [-1.0, 1, 1, -1], len(steps))

    own, moved = CutIndex(cut_counts, size), CutIndex(probe_cut_counts, size)
    levels, most_probes, probe_bounds = ensemble.depth + 2, int(counts.max()), bounds_of(counts)
    frames = np.empty((levels, step_walk.FRAME_FIELDS), np.int64)
    sets = [
        rowsets.new_sets(n, size) for n in (levels, step_walk.FIRST_PROBE + most_probes, levels * most_probes)
    ]
    # In one tree, a row starts at most one stray of each kind.
    lists = [np.empty(len(signs), np.int64), *(rowsets.new_array(len(signs) * size + 1, np.uint32) for _ in "ab")]
    for start in range(0, ranks.shape[1], size):
        rows = slice(start, min(start + size, ranks.shape[1]))
        n_rows = rows.stop - start
        ends = np.empty((first_column[-1], n_rows), np.int32)
        for step, places, first in zip(ordered, fed, first_column[::2], strict=False):
            pair = ends[first : first + 2 * len(places)].reshape(2, len(places), n_rows)
            step.write_ends(rows, ranks[places.start : places.stop], pair)
        own.fill(ranks, rows)
        moved.fill(ends, slice(0, n_rows))
        out = rowsets.new_zeros(shape[0] * shape[1] * size)
        for roots in tree_batches(ensemble):
            step_walk.walk_steps(
                *(roots, ensemble.nodes, ensemble.split_cuts, ensemble.outputs, ensemble.values),
                *(own.set_of, own.sets, moved.set_of, moved.sets),
                *(probe_bounds, shifts, to_cell, signs, n_rows, frames, *sets, *lists, whole, out, size),
            )
        yield rows, out.reshape(*shape, size)

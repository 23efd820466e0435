"""The kernels at work on ranked rows: as many sweeps or steps in one pass over the trees as fit in memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.columnwise import Probes
from effectlens._engines.converter import BLOCK_CELLS, Probe
from effectlens._engines.engine import Swept
from effectlens._engines.tree.descent import Descent
from effectlens._engines.tree.passes import TILE_CELLS, Pass
from effectlens._engines.tree.rowsets import TILE
from effectlens._engines.tree.stepping import RankedStep, step_changes
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks

# The walk keeps a row set for each varied column at each level of a tree.
MOST_PER_PASS = 64
# Points x outputs of one pass, so that a tile still holds a few hundred rows.
_PASS_CELLS = TILE_CELLS // 256
# Points x outputs of one sweep, at which even the smallest tile takes 64 MB.
_SWEEP_CELLS = 125_000
_RESULT_CELLS = 16_000_000
# Totalling a group takes a walk of its own, which costs about as much as this many rows' curves.
_ROWS_PER_WALK = 100


@dataclass(frozen=True)
class CompiledTrees:
    model: TreeModel

    @cached_property
    def descent(self) -> Descent | None:
        return Descent(self.model.ensemble) if Descent.serves(self.model.ensemble) else None

    def predict(self, parts: Ranks) -> Floats:
        if self.descent is not None:
            return self.model.outputs(self.descent.sums(parts))
        tiles = Pass(self.model.ensemble).tiles(parts)
        return np.concatenate([self.model.outputs(sums[0, 0, :, : r.stop - r.start].T) for r, sums in tiles])

    def sweeps(self, block: Block, parts: Ranks, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]:
        for batch in batches(sweeps, self.model.ensemble.n_outputs, len(keep) + block.n_groups):
            yield from sweep_batch(self.model, block, parts, sweeps[batch], keep)

    def steps(self, parts: Ranks, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]:
        steps = [RankedStep(p.source, p.parts, start) for p, start in zip(probes, starts, strict=True)]
        size = min(MOST_PER_PASS, max(1, BLOCK_CELLS // (parts.shape[1] * self.model.ensemble.n_outputs)))
        for first in range(0, len(steps), size):
            yield from step_changes(self.model, parts, steps[first : first + size])


def _n_points(sweep: Probes) -> int:
    return math.prod(probe.n_cells for probe in sweep)


def _same_first_axis(one: Probes, other: Probes) -> bool:
    if len(one) == 1 or len(other) == 1:
        return len(one) == len(other)
    return one[0].source == other[0].source and np.array_equal(one[0].parts, other[0].parts)


def _is_oversized(sweep: Probes, n_outputs: int) -> bool:
    longest = max(probe.n_cells for probe in sweep)
    return longest > TILE or (longest > 1 and _n_points(sweep) * n_outputs > _SWEEP_CELLS)


def batches(sweeps: Sequence[Probes], n_outputs: int, n_results: int) -> Iterator[slice]:
    """Runs of sweeps that can share a pass, given the number of rows and groups that each returns."""
    most = min(_PASS_CELLS, _RESULT_CELLS // n_results) // n_outputs
    start = points = 0
    for index, sweep in enumerate(sweeps):
        points += _n_points(sweep)
        alone = _is_oversized(sweep, n_outputs) or _is_oversized(sweeps[start], n_outputs)
        full = points > most or index - start == MOST_PER_PASS
        if index > start and (alone or full or not _same_first_axis(sweeps[start], sweep)):
            yield slice(start, index)
            start, points = index, _n_points(sweep)
    if sweeps:
        yield slice(start, len(sweeps))


def sweep_batch(
    model: TreeModel, block: Block, ranks: Ranks, batch: Sequence[Probes], keep: Ints
) -> list[Swept]:
    if _is_oversized(batch[0], model.ensemble.n_outputs):
        return [_in_halves(model, block, ranks, batch[0], keep)]
    walk = Pass(model.ensemble, [sweep[-1] for sweep in batch], batch[0][0] if len(batch[0]) == 2 else None)
    width = len(model.selection.outputs)
    sums = [np.zeros((block.n_groups, _n_points(sweep), width)) for sweep in batch]
    # Rows last, as they come from the kernel.
    kept = [np.empty((_n_points(sweep), width, len(keep))) for sweep in batch]
    if model.link.function is None and len(keep) + _ROWS_PER_WALK * block.n_groups < block.n_rows:
        _add_totals(model, walk, block, ranks, sums)
        for rows, index, values in _row_values(model, walk, ranks.take(keep, axis=1)):
            kept[index][..., rows] = values
    else:
        _add_rows(model, walk, block, ranks, keep, sums, kept)
    return [Swept(total, rows.transpose(2, 0, 1)) for total, rows in zip(sums, kept, strict=True)]


def _row_values(model: TreeModel, walk: Pass, ranks: Ranks) -> Iterator[tuple[slice, int, Floats]]:
    """Some rows, a sweep, and their predictions on it: points x outputs x rows."""
    for rows, changes in walk.tiles(ranks) if ranks.shape[1] else ():
        for index, leaves in enumerate(walk.values(changes)):
            values = model.outputs(leaves[:, :, : rows.stop - rows.start]).swapaxes(2, 3)
            yield rows, index, values.reshape(-1, *values.shape[2:])


def _add_totals(model: TreeModel, walk: Pass, block: Block, ranks: Ranks, sums: list[Floats]) -> None:
    """Without a link, the mean prediction is the prediction from the mean of the leaves."""
    for group, weight in enumerate(block.group_weights()):
        if weight > 0:
            rows = slice(None) if block.groups is None else np.flatnonzero(block.groups == group)
            weights = None if block.weights is None else block.weights[rows]
            changes = walk.totals(np.ascontiguousarray(ranks[:, rows]), weights)
            for total, leaves in zip(sums, walk.values(changes), strict=True):
                total[group] = weight * model.outputs(leaves / weight).reshape(total.shape[1:])


def _add_rows(
    model: TreeModel,
    walk: Pass,
    block: Block,
    ranks: Ranks,
    keep: Ints,
    sums: list[Floats],
    kept: list[Floats],
) -> None:
    # With the rows in order of group, a group's sum is over one stretch of a tile.
    order = np.argsort(block.group_codes(), kind="stable")
    groups, place = block.group_codes()[order], np.full(block.n_rows, -1)
    place[keep] = np.arange(len(keep))
    all_in_order = block.groups is None and len(keep) == block.n_rows
    ordered = ranks if block.groups is None else ranks.take(order, axis=1)
    for rows, index, values in _row_values(model, walk, ordered):
        if index == 0:
            present, starts = np.unique(groups[rows], return_index=True)
            chosen = np.flatnonzero(place[order[rows]] >= 0)
            places = place[order[rows]][chosen]
        weighted = values if block.weights is None else values * block.weights[order[rows]]
        sums[index][present] += np.add.reduceat(weighted, starts, axis=2).transpose(2, 0, 1)
        if all_in_order:
            kept[index][..., rows] = values
        else:
            kept[index][..., places] = values[..., chosen]


def _in_halves(model: TreeModel, block: Block, ranks: Ranks, sweep: Probes, keep: Ints) -> Swept:
    shape = [probe.n_cells for probe in sweep]
    axis = int(np.argmax(shape))
    halves = [
        sweep_batch(model, block, ranks, [(*sweep[:axis], half, *sweep[axis + 1 :])], keep)[0]
        for half in (
            replace(sweep[axis], parts=part) for part in np.array_split(sweep[axis].parts, 2, axis=1)
        )
    ]

    def joined(parts: list[Floats]) -> Floats:
        outer, width = (len(parts[0]), math.prod(shape[:axis])), parts[0].shape[2]
        grids = [part.reshape(*outer, part.shape[1] // outer[1], width) for part in parts]
        return np.concatenate(grids, axis=2).reshape(outer[0], math.prod(shape), width)

    return Swept(joined([half.sums for half in halves]), joined([half.kept for half in halves]))

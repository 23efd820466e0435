"""How far off a joint curve is because its followers' courses were fitted to these rows, and not to others.

A row whose followers lie off their course pulls it along. Taking another row's followers shows what that is
worth in the target, and the course's own broken line says how much of it reaches each cell.
"""

from collections.abc import Callable, Sequence

import numpy as np

from effectlens._answers.data.fitted_rows import FittedRows
from effectlens._answers.data.moved import Moved
from effectlens._data.grids import bin_of
from effectlens._estimators.conditional_mean import broken_lines
from effectlens._moments import ratio
from effectlens._questions.kinds import terms_of
from effectlens._questions.paths import Layer, NumberPath
from effectlens._sampling import row_keys
from effectlens._types import Bools, ContrastKind, Floats
from effectlens._yardsticks import ROWS_FOR_MEAN

_MOST_ROWS = 6000


def course_errors(
    fitted: FittedRows,
    path: NumberPath,
    known: Bools,
    kind: ContrastKind,
    sizes: Sequence[int],
    on_scale: Callable[[Floats], Floats],
) -> Floats:
    """Batches x cells, for so many batches of each kind."""
    block, joint, errors = fitted.block, path.joint, np.zeros((sum(sizes), path.n_cells))
    assert joint is not None
    x = block.points(path.column)
    cells = bin_of(x, path.points)
    rows = np.flatnonzero(known & fitted.usable & (cells >= 0))
    fitted_to = joint.n_rows * len(rows) / max(int(np.count_nonzero(cells >= 0)), 1)
    rows = rows[np.argsort(row_keys(block.ids[rows], joint.seed))[:_MOST_ROWS]]
    if len(rows) < ROWS_FOR_MEAN:
        return errors
    # Rows trade with those that have the same gaps.
    gaps = np.unique(
        [np.isfinite(block.points(column)[rows]) for column in joint.followers], return_inverse=True, axis=1
    )[1].ravel()
    rows, gaps = rows[np.argsort(gaps, kind="stable")], np.sort(gaps)
    donors = np.where(np.roll(gaps, 1) == gaps, np.roll(rows, 1), rows)
    cells, weights = cells[rows], fitted.weights[rows]
    own, theirs = (joint.moves(block, cells, cells, among=each)[0] for each in (rows, donors))
    changes, base = terms_of(kind, *map(on_scale, Moved(fitted, Layer(rows, cells, own, theirs)).margins))
    if kind != "difference":
        changes = ratio(changes - base, ratio(np.bincount(cells, base), np.bincount(cells))[cells])
    # Half of that variance is the other row's, unless the own rows' parts add up over a cluster.
    if fitted.are_apart:
        changes = changes * np.sqrt(len(rows) / max(fitted_to, len(rows)) / 2)
    segments = [joint.segments]
    changes = changes - broken_lines(x[rows], changes, weights, x[rows], segments)[0]
    by_batch = [
        changes[:, None] * (batch[rows, None] % size == np.arange(size))
        for batch, size in zip(fitted.batches, sizes, strict=True)
    ]
    heights = broken_lines(x[rows], np.hstack(by_batch), weights, path.points, segments)[0]
    errors[:, : path.n_steps] = np.diff(heights, axis=0).T
    return errors

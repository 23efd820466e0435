"""What the rows leave open. The fit runs straight to the most extreme, and beyond; the truth need not."""

from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import is_missing
from effectlens._data.grids import sorted_finite
from effectlens._fitting.planning import REACH
from effectlens._inference.estimates import Estimates
from effectlens._questions.paths import LevelPath, NumberPath, Path, Paths
from effectlens._questions.questions import pinned_range
from effectlens._types import Bools, Floats
from effectlens._yardsticks import BEYOND_NOISE, ROWS_FOR_FIT

# The prior SD of the rise beyond the pinned range, as a share of what its slope or the usual one gives.
_OPEN_SHARE = 0.5


def unseen_cells(path: Path, rows: Block) -> Bools:
    """Those of a level or a stretch that only rows without a target have."""
    if rows.with_target() is rows or isinstance(path, Paths):
        return np.zeros(path.n_cells, bool)
    points = rows.with_target().points(path.column)
    if isinstance(path, LevelPath):
        return ~np.isin(path.pairs[:, 0], points) | ~np.isin(path.pairs[:, 1], points)
    if not len(seen := sorted_finite(points)):
        return np.ones(path.n_cells, bool)
    ends, every = seen[[0, -1]] + REACH * np.ptp(seen) * np.array([-1, 1]), rows.points(path.column)
    # A few far rows only leave the end open.
    are_few = np.array([(every < ends[0]).sum(), (every > ends[1]).sum()]) < ROWS_FOR_FIT
    low, high = np.where(are_few, [-np.inf, np.inf], ends)
    is_beyond = (path.points[:-1] < low) | (path.points[1:] > high)
    return np.append(is_beyond, not is_missing(path.column, points).any())[: path.n_cells]


def withheld(cells: Estimates, is_unseen: Bools, path: Path, spread: float) -> Estimates:
    """A whole curve still passes through them, so they may be as large as the `spread` of the fit allows."""
    if not is_unseen.any():
        return cells
    sizes = is_unseen * BEYOND_NOISE * spread
    added = (
        np.outer(sizes, sizes) / is_unseen.sum() ** 2 if isinstance(path, NumberPath) else np.diag(sizes**2)
    )
    return replace(
        cells, values=np.where(is_unseen, np.nan, cells.values), unidentified=cells.unidentified + added
    )


def with_open_ends(cells: Estimates, path: Path, rows: Block, output: int | None) -> Estimates:
    """With an `output`, the cells are differences in its units."""
    if not isinstance(path, NumberPath) or len(path.edges) < 4:
        return cells
    points, added, rows = path.points, np.zeros_like(cells.detail), rows.with_target()
    heights = np.append(0, np.nan_to_num(cells.values[: path.n_steps]).cumsum())
    rises, widths = np.abs(np.diff(np.interp(path.edges, points, heights))), np.diff(path.edges)
    values = rows.points(path.column)
    for end, pinned in zip((0, -1), pinned_range(values, ROWS_FOR_FIT), strict=True):
        if (length := path.edges[end] - pinned) * (-1 if end == 0 else 1) > 0:
            rise = abs(length) * max(rises[end] / widths[end], rises[1:-1].sum() / widths[1:-1].sum())
            if output is not None and rows.y is not None and path.edges[end] in values:
                rise = min(rise, _room(rows.y[:, output], (values - pinned) / length >= 0))
            error = _OPEN_SHARE * rise * np.diff(np.maximum((points - pinned) / length, 0) ** 2)
            added[: path.n_steps, : path.n_steps] += np.outer(error, error)
    return replace(cells, unidentified=cells.unidentified + added, detail=cells.detail + added)


def _room(y: Floats, in_tail: Bools) -> float:
    """A larger rise would show in the targets of the tail's own rows."""
    known = np.isfinite(y)
    return (
        float(max(np.ptp(y[known & in_tail]), BEYOND_NOISE * y[known].std()))
        if known[in_tail].any()
        else np.inf
    )

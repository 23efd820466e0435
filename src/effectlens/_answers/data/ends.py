"""What a curve's outer bins leave open. The fit runs straight to the most extreme row; the truth need not."""

from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._inference.estimates import Estimates
from effectlens._questions.paths import NumberPath, Path

# With this many rows at the extreme value, the rows pin it down.
_PINNED_ROWS = 5
# The prior SD of an outer bin's rise, as a share of what its own slope or the curve's usual one gives.
_OPEN_SHARE = 0.5


def with_open_ends(cells: Estimates, path: Path, rows: Block) -> Estimates:
    if not isinstance(path, NumberPath) or len(path.edges) < 4:
        return cells
    values, points = rows.points(path.column), path.points
    heights = np.append(0, np.nan_to_num(cells.values[: path.n_steps]).cumsum())
    rises, widths = np.abs(np.diff(np.interp(path.edges, points, heights))), np.diff(path.edges)
    unidentified = cells.unidentified.copy()
    for end, inner in ((0, 1), (-1, -2)):
        if np.count_nonzero(values == path.edges[end]) < _PINNED_ROWS:
            rise = max(rises[end], widths[end] * rises[1:-1].sum() / widths[1:-1].sum())
            outward = np.maximum((points - path.edges[inner]) / (path.edges[end] - path.edges[inner]), 0)
            error = _OPEN_SHARE * rise * np.diff(outward**2)
            unidentified[: path.n_steps, : path.n_steps] += np.outer(error, error)
    return replace(cells, unidentified=unidentified)

"""What a curve's last few rows leave open. The fit runs straight to the most extreme; the truth need not."""

from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._inference.estimates import Estimates
from effectlens._questions.paths import NumberPath, Path
from effectlens._questions.questions import pinned_range
from effectlens._yardsticks import ROWS_FOR_FIT

# The prior SD of the rise beyond the pinned range, as a share of what its slope or the usual one gives.
_OPEN_SHARE = 0.5


def with_open_ends(cells: Estimates, path: Path, rows: Block) -> Estimates:
    if not isinstance(path, NumberPath) or len(path.edges) < 4:
        return cells
    points, added = path.points, np.zeros_like(cells.detail)
    heights = np.append(0, np.nan_to_num(cells.values[: path.n_steps]).cumsum())
    rises, widths = np.abs(np.diff(np.interp(path.edges, points, heights))), np.diff(path.edges)
    for end, pinned in zip((0, -1), pinned_range(rows.points(path.column), ROWS_FOR_FIT), strict=True):
        if (length := path.edges[end] - pinned) * (-1 if end == 0 else 1) > 0:
            slope = max(rises[end] / widths[end], rises[1:-1].sum() / widths[1:-1].sum())
            error = (
                _OPEN_SHARE * slope * abs(length) * np.diff(np.maximum((points - pinned) / length, 0) ** 2)
            )
            added[: path.n_steps, : path.n_steps] += np.outer(error, error)
    return replace(cells, unidentified=cells.unidentified + added, detail=cells.detail + added)

"""The mean of one column given another, as a broken line."""

from typing import Any

import numpy as np

from effectlens._data.grids import distinct
from effectlens._types import Floats

_SEGMENTS = (1, 2, 4, 8, 16, 32, 64)
_FEWEST_SEGMENT_ROWS = 15
_FEW_VALUES = 40
# Plain cross-validation now and then prefers a line that follows the noise.
_COST_OF_KNOT = 1.4


def conditional_mean(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """The mean of y given x at the points `at`.

    Least squares on quantile knots, as many as generalised cross-validation prefers. A straight relation
    therefore stays straight, and the end segments continue beyond the rows.
    """
    values, index = np.unique(x, return_inverse=True)
    level, n_rows = np.average(y, weights=weights), len(x)
    if len(values) == 1:
        return np.full(len(at), level)
    y = y - level
    if len(values) > _FEW_VALUES:
        # Rows that tie are often repeats of one thing, and would vouch for each other's quirks.
        totals = np.bincount(index, weights).astype(float)
        x, y, weights = values, np.bincount(index, weights * y) / totals, totals
    ordered = np.sort(x)
    fits = []
    for segments in _SEGMENTS:
        if segments == 1 or segments <= min(n_rows / _FEWEST_SEGMENT_ROWS, len(x) / 3):
            knots = distinct(ordered[np.arange(segments + 1) * (len(x) - 1) // segments])
            heights = _least_squares(x, y, weights, knots)
            loss = np.average((y - _broken_line(x, knots, heights)) ** 2, weights=weights)
            fits.append((loss / max(len(x) - _COST_OF_KNOT * len(knots), 1) ** 2, knots, heights))
    _, knots, heights = min(fits, key=lambda fit: fit[0])
    return level + _broken_line(at, knots, heights)


def _broken_line(x: Floats, knots: Floats, heights: Floats) -> Floats:
    segment = knots[1:-1].searchsorted(x)
    return heights[segment] + (x - knots[segment]) * (np.diff(heights) / np.diff(knots))[segment]


def _least_squares(x: Floats, y: Floats, weights: Floats, knots: Floats) -> Floats:
    """The line's heights at the knots. Each row touches two, so the normal equations are tridiagonal."""
    segment = knots[1:-1].searchsorted(x)
    upper = (x - knots[segment]) / np.diff(knots)[segment]
    lower = 1 - upper

    def at_knots(of_lower: Floats, of_upper: Floats) -> Any:
        below = np.bincount(segment, weights * of_lower, len(knots))
        return below + np.bincount(segment + 1, weights * of_upper, len(knots))

    between = np.diag(np.bincount(segment, weights * lower * upper, len(knots) - 1), 1)
    gram = np.diag(at_knots(lower**2, upper**2)) + between + between.T
    return np.linalg.lstsq(gram, at_knots(lower * y, upper * y), rcond=None)[0]

"""The mean of one column given another, as a broken line."""

from typing import Any

import numpy as np

from effectlens._data.grids import distinct
from effectlens._types import Floats

_SEGMENTS = (1, 2, 4, 8, 16, 32, 64)
_FEWEST_SEGMENT_ROWS = 15


def conditional_mean(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats | None:
    """The mean of y given x at the points `at`, up to a constant; None if x does not vary.

    Least squares on quantile knots, as many as generalised cross-validation prefers. A straight relation
    therefore stays straight, and the end segments continue beyond the rows.
    """
    ordered = np.sort(x)
    if not len(x) or ordered[0] == ordered[-1]:
        return None
    y = y - np.average(y, weights=weights)
    fits = []
    for segments in _SEGMENTS:
        if segments == 1 or segments * _FEWEST_SEGMENT_ROWS <= len(x):
            knots = distinct(ordered[np.arange(segments + 1) * (len(x) - 1) // segments])
            heights = _least_squares(x, y, weights, knots)
            loss = np.average((y - _broken_line(x, knots, heights)) ** 2, weights=weights)
            fits.append((loss / max(len(x) - len(knots), 1) ** 2, knots, heights))
    _, knots, heights = min(fits, key=lambda fit: fit[0])
    return _broken_line(at, knots, heights)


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

"""The mean of one column given another, as a broken line."""

import numpy as np

from effectlens._data.grids import quantile_edges
from effectlens._types import Floats
from effectlens._yardsticks import FEW_VALUES

_SEGMENTS = (1, 2, 4, 8, 16, 32, 64)
_FEWEST_SEGMENT_ROWS = 15
# Plain cross-validation now and then prefers a line that follows the noise.
_COST_OF_KNOT = 1.4


def conditional_mean(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """The mean of y given x at the points `at`.

    Least squares on quantile knots, as many as generalised cross-validation prefers. A straight relation
    therefore stays straight, and the end segments continue beyond the rows.
    """
    from scipy.interpolate import make_lsq_spline

    values, index = np.unique(x, return_inverse=True)
    level, n_rows, totals = np.average(y, weights=weights), len(x), np.bincount(index, weights).astype(float)
    if len(values) == 1:
        return np.full(len(at), level)
    y = y - level
    means = np.bincount(index, weights * y) / totals
    if len(values) > FEW_VALUES:
        # Rows that tie are often repeats of one thing, and would vouch for each other's quirks.
        x, y, weights = values, means, totals
    ordered, fits = np.sort(x), []
    for segments in _SEGMENTS:
        if segments == 1 or segments <= min(n_rows / _FEWEST_SEGMENT_ROWS, len(x) / 3):
            knots = quantile_edges(ordered, segments)
            line = make_lsq_spline(values, means, np.pad(knots, 1, "edge"), k=1, w=np.sqrt(totals))
            loss = np.average((y - line(x)) ** 2, weights=weights)
            fits.append((loss / max(len(x) - _COST_OF_KNOT * len(knots), 1) ** 2, line))
    return np.asarray(level + min(fits, key=lambda fit: fit[0])[1](at))

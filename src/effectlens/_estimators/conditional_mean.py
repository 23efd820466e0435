"""The mean of some columns given another, as broken lines."""

import numpy as np

from effectlens._data.grids import quantile_edges
from effectlens._types import Floats, Ints
from effectlens._yardsticks import FEW_VALUES

_SEGMENTS = (1, 2, 4, 8, 16, 32, 64)
_FEWEST_SEGMENT_ROWS = 15
# Plain cross-validation now and then prefers a line that follows the noise.
_COST_OF_KNOT = 1.4


def conditional_mean(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """The mean of y given x at the points `at`. If `y` is rows x columns, each column gets its own line.

    Least squares on quantile knots, as many as generalised cross-validation prefers. A straight relation
    therefore stays straight, and the end segments continue beyond the rows.
    """
    values, index = np.unique(x, return_inverse=True)
    level, totals = np.average(y, 0, weights), np.bincount(index, weights).astype(float)
    if len(values) == 1:
        return np.full((len(at), *y.shape[1:]), level)
    centred = (y - level).reshape(len(x), -1)
    means = np.column_stack([np.bincount(index, weights * column) / totals for column in centred.T])
    # Rows that tie are often repeats of one thing, and would vouch for each other's quirks.
    ordered = values if len(values) > FEW_VALUES else np.sort(x)
    within = 0.0 if len(values) > FEW_VALUES else weights @ (centred - means[index]) ** 2
    losses, lines = [], []
    for segments in _SEGMENTS:
        if segments == 1 or segments <= min(len(x) / _FEWEST_SEGMENT_ROWS, len(ordered) / 3):
            knots = quantile_edges(ordered, segments)
            heights, explained = _least_squares(knots, values, means, totals)
            left = within + totals @ means**2 - explained
            losses.append(left / max(len(ordered) - _COST_OF_KNOT * len(knots), 1) ** 2)
            piece, part = _pieces(knots, at)
            lines.append(heights[piece] + part[:, None] * np.diff(heights, axis=0)[piece])
    best = np.take_along_axis(np.array(lines), np.argmin(losses, axis=0)[None, None], axis=0)
    return level + best.reshape(len(at), *y.shape[1:])


def _pieces(knots: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Each point's piece, and how far along that it lies."""
    piece = knots[1:-1].searchsorted(points, "right")
    return piece, (points - knots[piece]) / (knots[piece + 1] - knots[piece])


def _least_squares(knots: Floats, values: Floats, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Knots x columns: the heights. And by column, the sum of squares that they explain.

    The `values` ascend, and the knots are among them.
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from scipy import linalg

    part, starts = _pieces(knots, values)[1], values.searchsorted(knots[:-1])
    low, high = weights * (1 - part), weights * part
    gram, moments = np.zeros((2, len(knots))), np.zeros((len(knots), means.shape[1]))
    gram[0, 1:], gram[1, :-1], of_high = np.add.reduceat(
        [low * part, low * (1 - part), high * part], starts, 1
    )
    gram[1, 1:] += of_high
    moments[:-1] = np.add.reduceat(low[:, None] * means, starts)
    moments[1:] += np.add.reduceat(high[:, None] * means, starts)
    heights = linalg.lapack.dpbsv(gram, moments)[1]
    return heights, (heights * moments).sum(axis=0)

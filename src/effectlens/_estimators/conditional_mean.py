"""The mean of some columns given another, as broken lines."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.grids import quantile_edges
from effectlens._types import Floats, Ints
from effectlens._yardsticks import FEW_VALUES

_SEGMENTS = (1, 2, 4, 8, 16, 32, 64)
_FEWEST_SEGMENT_ROWS, _FEWEST_TAIL_ROWS = 15, 4
# Plain cross-validation now and then prefers a line that follows the noise.
_COST_OF_KNOT = 1.4


def conditional_mean(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """The mean of y given x at the points `at`."""
    return broken_lines(x, y, weights, at)[0]


def broken_lines(
    x: Floats, y: Floats, weights: Floats, at: Floats, tried: Sequence[int] = _SEGMENTS
) -> tuple[Floats, int]:
    """With their number of segments. If `y` is rows x columns, all share knots, so that sums still hold.

    Least squares on quantile knots, as generalised cross-validation prefers for any column. A straight
    relation therefore stays straight, and the end segments continue beyond the rows.
    """
    values, index = np.unique(x, return_inverse=True)
    level, totals = np.average(y, 0, weights), np.bincount(index, weights).astype(float)
    if len(values) == 1:
        return np.full((len(at), *y.shape[1:]), level), 1
    centred = (y - level).reshape(len(x), -1)
    means = np.column_stack([np.bincount(index, weights * column) / totals for column in centred.T])
    # Rows that tie are often repeats of one thing, and would vouch for each other's quirks.
    ordered = values if len(values) > FEW_VALUES else np.sort(x)
    within = 0.0 if len(values) > FEW_VALUES else weights @ (centred - means[index]) ** 2
    losses, lines = [], list[Floats]()
    for segments in tried:
        if not lines or segments <= min(len(x) / _FEWEST_SEGMENT_ROWS, len(ordered) / 3):
            knots = _knots(ordered, segments)
            heights, explained = _least_squares(knots, values, means, totals)
            left = within + totals @ means**2 - explained
            losses.append(left / max(len(ordered) - _COST_OF_KNOT * len(knots), 1) ** 2)
            piece, part = _pieces(knots, at)
            lines.append(heights[piece] + part[:, None] * np.diff(heights, axis=0)[piece])
    best = np.argmin(losses, axis=0).max()
    # The best line for prediction has a bias as large as its error, which an interval would not cover.
    best = min(best + (best > 0), len(lines) - 1)
    return level + lines[best].reshape(len(at), *y.shape[1:]), tried[best]


def _knots(ordered: Floats, segments: int) -> Floats:
    """With one more in each tail, since one straight piece over all of it bends the next."""
    tail = len(ordered) // (4 * segments)
    in_tails = ordered[[tail, -1 - tail]] if segments > 2 and tail >= _FEWEST_TAIL_ROWS else ()
    return np.union1d(quantile_edges(ordered, segments), in_tails)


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

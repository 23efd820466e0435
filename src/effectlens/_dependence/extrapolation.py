"""Which (row, grid value) pairs lie off the data, given held-out predictions of the feature."""

import numpy as np
from scipy.special import ndtri

from effectlens._types import Bools, Floats

# As for three standard deviations of a normal.
_OUTSIDE = 0.0027
_ROWS_PER_SLICE = 500
# A slice with no row where the others would put this many really ends there.
_MOST_EXPECTED_BEYOND = 7


def off_data_by_value(actual: Floats, centre: Floats, spread: Floats, grid: Floats, real: Bools) -> Bools:
    """Rows x points: whether a grid value's scaled residual is one that the `real` rows do not have."""
    residuals = (actual - centre) / spread
    low, high = (np.full(len(actual), bound) for bound in _bounds(residuals[real]))
    ordered = np.sort(residuals[real])
    # A bounded support can end much sooner for some rows than the pooled tails suggest.
    for prediction in (centre, spread):
        if np.ptp(prediction):
            for rows in np.array_split(np.argsort(prediction), max(1, len(actual) // _ROWS_PER_SLICE)):
                if not len(seen := residuals[rows][real[rows]]):
                    continue
                least, most = seen.min(), seen.max()
                by_chance = _MOST_EXPECTED_BEYOND * len(ordered) / len(seen)
                if ordered.searchsorted(least) > by_chance:
                    low[rows] = np.maximum(low[rows], least)
                if len(ordered) - ordered.searchsorted(most, "right") > by_chance:
                    high[rows] = np.minimum(high[rows], most)
    return ((grid[:, None] < centre + low * spread) | (grid[:, None] > centre + high * spread)).T


def _bounds(residuals: Floats) -> Floats:
    """The central 99.73% of the residuals. Few rows set its ends, so a normal's are used if they fit."""
    quantiles = np.array([_OUTSIDE / 2, 0.02, 0.98, 1 - _OUTSIDE / 2])
    seen, scores = np.quantile(residuals, quantiles), ndtri(quantiles)
    normal = residuals.mean() + scores * residuals.std()
    density = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
    error = residuals.std() * np.sqrt(quantiles * (1 - quantiles) / len(residuals)) / density
    fits = (np.abs(seen - normal) <= 3.5 * error).all() and not _is_bounded(residuals)
    return (normal if fits else seen)[[0, -1]]


def _is_bounded(residuals: Floats) -> bool:
    """Whether the tails are lighter than a normal's: on few rows kurtosis shows it, and quantiles do not."""
    squares = (residuals - residuals.mean()) ** 2
    return bool(np.mean(squares**2) < (3 - 2.5 * np.sqrt(24 / len(squares))) * squares.mean() ** 2)


def off_data_by_level(has_level: Bools, scores: Floats) -> Bools:
    """Rows x levels: whether a row looks less like a level than nearly all the rows that have it."""
    off = np.zeros(scores.shape, dtype=bool)
    for level, members in enumerate(has_level.T):
        if members.any():
            # The margin keeps equal scores together, which leaving one row out moves slightly apart.
            margin = 0.1 * members.mean()
            off[:, level] = scores[:, level] < np.quantile(scores[members, level], _OUTSIDE) - margin
    return off

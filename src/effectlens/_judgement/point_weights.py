"""The points and weights on which one feature's curves are compared."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from effectlens._moments import ratio
from effectlens._results.curve import Curve, as_positions, central_points
from effectlens._types import Floats

# When the middle of the range holds less of the effect than this, the tails are compared too.
_CENTRAL_SHARE = 0.3
_TREND_DEGREE = 4


@dataclass(frozen=True)
class PointWeights:
    """Weights on ALE's points that add up to 1. Values may have leading axes, such as rows or draws."""

    weights: Floats

    def centred(self, values: Floats) -> Floats:
        values = np.where(self.weights > 0, values, 0.0)
        return values - (values @ self.weights)[..., None]

    def rms(self, values: Floats) -> float:
        """The root mean square of values that need no centring, such as standard errors."""
        squares = values**2 @ self.weights
        if not np.isfinite(squares).all():
            squares = np.nan_to_num(values) ** 2 @ self.weights
        return float(np.sqrt(np.mean(squares)))

    def amplitude(self, values: Floats) -> float:
        return self.rms(self.centred(values))

    def trend(self, values: Floats) -> Floats:
        """A curve without its small bumps: a low-degree polynomial in the points' ranks."""
        if np.count_nonzero(self.weights) <= 2 * _TREND_DEGREE:
            return values
        ranks = self.weights.cumsum() - self.weights / 2
        return np.polynomial.Legendre.fit(
            ranks, self.centred(values), _TREND_DEGREE, w=np.sqrt(self.weights)
        )(ranks)

    def size(self, values: Floats, against: Floats) -> Floats:
        """The coefficient of one centred curve regressed on another."""
        values, against = self.centred(values), self.centred(against)
        return ratio((values * against) @ self.weights, against**2 @ self.weights)

    def correlation(self, values: Floats, other: Floats) -> float:
        return float(ratio(self.size(values, other) * self.amplitude(other), self.amplitude(values)))

    def noise(self, covariance: Floats) -> float:
        """The amplitude that a curve's errors have."""
        return float(np.sqrt(max(np.trace(self.weighted(covariance)), 0)))

    def standard_errors(self, values: Floats, covariance: Floats) -> float:
        """How far a curve is from flat, as the normal score with the same two-sided p-value.

        Its squared amplitude is taken as a scaled chi-square (Satterthwaite).
        """
        errors = self.weighted(covariance)
        total, squares = np.trace(errors), (errors**2).sum()
        if total <= 0 or squares <= 0:
            return np.inf if self.amplitude(values) else 0.0
        return float(-ndtri(chdtrc(total**2 / squares, self.amplitude(values) ** 2 * total / squares) / 2))

    def weighted(self, covariance: Floats) -> Floats:
        """The covariance of the centred points, each times the root of its weight."""
        root = np.sqrt(self.weights)
        return self.centred(self.centred(covariance).T) * np.outer(root, root)


def central_weights(ale: Curve, everywhere: PointWeights) -> PointWeights:
    """Between the 5th and 95th percentile, as for slopes, unless the effect lies in the tails."""
    weights = everywhere.weights * central_points(ale)
    central = PointWeights(ratio(weights, weights.sum()))
    in_middle = central.amplitude(ale.estimate) >= _CENTRAL_SHARE * everywhere.amplitude(ale.estimate)
    return central if in_middle and weights.any() else everywhere


def at_points_of(ale: Curve, curve: Curve, values: Floats | None = None) -> Floats:
    """Another curve's estimate, or its `values`, interpolated at ALE's points."""
    values = curve.estimate if values is None else values
    known = np.isfinite(values)
    if ale.kind == "category" or not known.any():
        return np.nan_to_num(values) if ale.kind == "category" else np.zeros(len(ale.x))
    return np.interp(as_positions(ale.x), as_positions(curve.x)[known], values[known])

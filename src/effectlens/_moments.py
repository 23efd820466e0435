"""Weighted means and variances per cell that merge across blocks of rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from effectlens._types import Floats, Ints


def ratio(numerator: Any, denominator: Any, otherwise: float = 0.0) -> Floats:
    """numerator / denominator where the denominator is positive."""
    positive = np.greater(denominator, 0)
    # A mask makes the division several times slower.
    if positive.all():
        return np.asarray(np.divide(numerator, denominator), float)
    shape = np.broadcast(numerator, denominator).shape
    return np.divide(numerator, denominator, out=np.full(shape, otherwise), where=positive)


@dataclass(frozen=True)
class Moments:
    """Every array ends in an axis of outputs, of length 1 for the count and the weights.

    The sum of squares is centred because a raw one loses the variance at large offsets.
    """

    count: Ints
    weight: Floats
    squared_weight: Floats
    mean: Floats
    sum_of_squares: Floats

    @classmethod
    def of(
        cls,
        values: Floats,
        cells: Ints,
        shape: tuple[int, ...],
        weights: Floats | None,
        counts: Floats | None = None,
    ) -> "Moments":
        """Moments of `values` (rows x outputs) by flat cell index. A cell of -1 leaves the row out.

        `counts` is the factor of the weights that is a number of rows.
        """
        size = int(np.prod(shape))
        if len(cells) and cells.min() < 0:
            kept = cells >= 0
            values, cells = values[kept], cells[kept]
            weights = None if weights is None else weights[kept]
            counts = None if counts is None else counts[kept]

        def total(terms: Floats) -> Any:
            return np.bincount(cells, terms if weights is None else terms * weights, size)

        count = np.bincount(cells, minlength=size)
        weight: Any = count.astype(float) if weights is None else np.bincount(cells, weights, size)
        squared_weight = weight if weights is None else total(weights if counts is None else weights / counts)
        mean = np.empty((size, values.shape[1]))
        sum_of_squares = np.empty_like(mean)
        # Loop over whichever is shorter, the cells or the outputs.
        if size < values.shape[1]:
            for cell in range(size):
                rows = slice(None) if size == 1 else cells == cell
                in_cell, shares = values[rows], None if weights is None else weights[rows, None]
                mean[cell] = (in_cell if shares is None else in_cell * shares).sum(axis=0) / (
                    weight[cell] or 1
                )
                in_cell = in_cell - mean[cell]
                sum_of_squares[cell] = np.einsum(
                    "ro,ro->o", in_cell, in_cell if shares is None else in_cell * shares
                )
        else:
            for output, column in enumerate(values.T):
                mean[:, output] = cell_mean = ratio(total(column), weight)
                deviation = column - cell_mean[cells]
                sum_of_squares[:, output] = total(deviation * deviation)
        return cls(
            count.reshape(*shape, 1),
            weight.reshape(*shape, 1),
            squared_weight.reshape(*shape, 1),
            mean.reshape(*shape, values.shape[1]),
            sum_of_squares.reshape(*shape, values.shape[1]),
        )

    def merge(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = ratio(other.weight, weight)
        shift = other.mean - self.mean
        return Moments(
            self.count + other.count,
            weight,
            self.squared_weight + other.squared_weight,
            self.mean + shift * share,
            self.sum_of_squares + other.sum_of_squares + shift * (self.weight * share) * shift,
        )

    def __getitem__(self, cells: Any) -> "Moments":
        return Moments(
            self.count[cells],
            self.weight[cells],
            self.squared_weight[cells],
            self.mean[cells],
            self.sum_of_squares[cells],
        )

    @property
    def effective_count(self) -> Floats:
        """Kish's number of rows, which does not depend on the scale of the weights."""
        return ratio(self.weight**2, self.squared_weight)

    def variance(self) -> Floats:
        """Unbiased variance between a cell's rows; NaN below two rows."""
        freedom = np.where(self.count > 1, self.weight - ratio(self.squared_weight, self.weight), 0.0)
        return ratio(self.sum_of_squares, freedom, np.nan)

    def borrowed_variance(self, widths: Floats | None = None) -> Floats:
        """For cells x outputs: the variance, with thin cells given that of the others.

        With the `widths` of bins in a row, a thin bin takes its neighbours' variance per squared width.
        """
        variance = self.variance()
        known = ~np.isnan(variance)
        if widths is None or known.all() or not known.any():
            weight = self.weight * known
            borrowed = ratio((np.nan_to_num(variance) * weight).sum(axis=0), weight.sum(axis=0), np.nan)
        else:
            sources, scale = np.flatnonzero(known[:, 0]), (widths / widths.max())[:, None] ** 2
            per_width = ratio(variance, scale)[sources].T
            borrowed = (
                np.array([np.interp(np.arange(len(widths)), sources, of_output) for of_output in per_width]).T
                * scale
            )
        return np.where(known, variance, borrowed)


@dataclass(frozen=True)
class Total:
    """Sums that merge by adding."""

    values: Any

    def merge(self, other: "Total") -> "Total":
        return Total(self.values + other.values)


class MergedByField:
    """For a dataclass whose fields each merge. A field that is None on one side is so on the other."""

    def merge(self, other: Self) -> Self:
        theirs = vars(other)
        return type(self)(**{name: mine and mine.merge(theirs[name]) for name, mine in vars(self).items()})


def standardised(values: Floats) -> Floats:
    """Each column with a mean of 0 and an SD of 1. A constant one is all 0."""
    return ratio(values - values.mean(axis=0), values.std(axis=0))


def usual_spread(values: Floats, weights: Floats) -> float:
    """The SD, unless a long tail makes it larger than the range from the 10th to the 90th percentile."""
    deviation = float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
    usual = float(np.ptp(np.quantile(values[weights > 0], [0.1, 0.9])))
    return min(deviation, usual) if usual > 1e-4 * deviation else deviation

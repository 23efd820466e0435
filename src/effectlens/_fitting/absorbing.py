"""A height for each of very many levels, never estimated: rows are set against their level's mean."""

import numpy as np
import pandas as pd

from effectlens._fitting.design import Design
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints


class Levels:
    def __init__(self, names: Floats, weights: Floats) -> None:
        self.codes, self.weights = pd.factorize(names, use_na_sentinel=False)[0], weights
        self._totals = np.bincount(self.codes, weights)

    def means(self, values: Floats) -> Floats:
        """For each row, its level's mean less that of all the rows. `values` may have columns."""
        if values.ndim > 1:
            return np.column_stack([self.means(column) for column in values.T])
        sums = np.bincount(self.codes, self.weights * np.nan_to_num(values))
        overall = float(ratio(sums.sum(), self._totals.sum()))
        return ratio(sums, self._totals, overall)[self.codes] - overall

    @property
    def kept_variance(self) -> Floats:
        """The share of each row's noise that is left beside its level's mean."""
        return 1 - ratio(self.weights, self._totals[self.codes])


def within(levels: Levels | None, values: Floats) -> Floats:
    return values if levels is None or not values.size else values - levels.means(values)


class Absorbing(Design):
    """A design within levels, for least squares with the levels' own weights."""

    def __init__(self, inner: Design, levels: Levels) -> None:
        vars(self).update(vars(inner))
        self._inner, self._levels = inner, levels

    def times(self, coefficients: Floats) -> Floats:
        return within(self._levels, self._inner.times(coefficients))

    def moment(self, values: Floats) -> Floats:
        weights = self._levels.weights.reshape(-1, *[1] * (values.ndim - 1))
        return self._inner.moment(values - weights * self._levels.means(ratio(values, weights)))

    def gram(self, weights: Floats, rows: Ints | None = None, needed: Bools | None = None) -> Floats:
        """`rows` must be whole levels."""
        chosen = np.arange(len(weights)) if rows is None else rows
        codes = pd.factorize(self._levels.codes[chosen])[0]
        totals = np.bincount(codes, weights[chosen])
        sums = self._inner.mixed(chosen, weights[chosen], codes, len(totals))
        between = (sums - np.outer(totals, ratio(sums.sum(axis=0), totals.sum()))) * ratio(
            1, np.sqrt(totals)
        )[:, None]
        whole = self._inner.gram(weights, rows)
        within = whole - between.T @ between
        # What is constant within the levels leaves only rounding errors.
        varies = within.diagonal() > 1e-9 * whole.diagonal()
        return within * np.outer(varies, varies) + np.diag(1e-9 * whole.diagonal())

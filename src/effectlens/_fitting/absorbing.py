"""A height for each of very many levels, never estimated: rows are set against their level's mean."""

import numpy as np
import pandas as pd
from scipy import sparse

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

    def centred(self, values: Floats) -> Floats:
        """Less its level's mean. Unlike `within`, it is the same in whichever block the level lies."""
        if not values.size:
            return values
        return values - self.means(values) - ratio(self.weights @ np.nan_to_num(values), self.weights.sum())

    @property
    def kept_variance(self) -> Floats:
        """The share of each row's noise that is left beside its level's mean."""
        return 1 - ratio(self.weights, self._totals[self.codes])


def within(levels: Levels | None, values: Floats) -> Floats:
    return values if levels is None or not values.size else values - levels.means(values)


def with_means(gram: Floats, sign: int) -> Floats:
    """Adds the part of the columns' means to an `Absorbing` Gram matrix. Without it, blocks add up."""
    of_means = np.append(0, gram[0, 1:])
    return gram + sign * np.outer(of_means, ratio(of_means, gram[0, 0]))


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

    def centred_sums(self, rows: Ints, factors: Floats, cells: Ints, n_cells: int) -> Floats:
        """As `mixed`, with each row less its level's mean. A stretch of time holds only part of a level."""
        codes, weights = self._levels.codes, self._levels.weights
        shares, count = ratio(weights, np.bincount(codes, weights)[codes]), codes.max(initial=-1) + 1
        means = self._inner.mixed(np.arange(len(codes)), shares, codes, count)
        by_level = sparse.csr_array((factors, (cells, codes[rows])), (n_cells, count))
        return self._inner.mixed(rows, factors, cells, n_cells) - by_level @ means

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

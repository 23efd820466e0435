"""Nested samples from each stratum, and the regression estimate of each stratum's mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._data.block import Block
from effectlens._estimators.sampled.population import MOST_COVARIATES, Population
from effectlens._moments import Moments, ratio
from effectlens._types import Floats, Ints

# Ridge penalties per row. The first is no regression at all.
_PENALTIES = (np.inf, 3, 0.3, 0.03, 3e-3, 1e-4, 1e-8)


def sums_by(codes: Ints, size: int, factors: Floats, values: Floats) -> Floats:
    """Codes x columns: the sums of `values` (rows x columns) times `factors`."""
    return sparse.csc_array((factors, codes, np.arange(len(codes) + 1)), (size, len(codes))) @ values


class Strata:
    """`taken` is how many rows of each stratum are in the sample. It only grows, so no prediction is lost.

    A code of -1 leaves a row out. A sampled row passes `cost` rows to the model, and `emphasis` is how a
    sample is best divided. Each is one number, or one per stratum.
    """

    def __init__(
        self, population: Population, codes: Ints, size: int, fewest: int, cost: Any, emphasis: Any = 1.0
    ) -> None:
        self.population = population
        # By stratum, and then in the order of sampling.
        members = population.order[codes[population.order] >= 0]
        self._members = members[codes[members].argsort(kind="stable")].astype(np.int32)
        weights, of_members = population.weights[members], codes[members]
        self.count = np.bincount(of_members, minlength=size)
        self.weight, self.squared_weight = (
            np.bincount(of_members, weights**k, size).astype(float) for k in (1, 2)
        )
        self.taken = np.minimum(self.count, fewest)
        self.cost = np.broadcast_to(cost, size)
        self.emphasis = ratio(emphasis * (self.count > 0), np.sum(emphasis * (self.count > 0)))

    @property
    def unsampled(self) -> float:
        """1 / n - 1 / N: what a variance between rows is multiplied by."""
        return 1 / max(self.taken.sum(), 1) - 1 / max(self.count.sum(), 1)

    def means_of(self, values: Floats) -> Floats:
        """Of rows x columns, over all the rows of each stratum."""
        starts, shape = np.append(0, self.count.cumsum()), (len(self.count), len(values))
        by_stratum = sparse.csr_array((self.population.weights[self._members], self._members, starts), shape)
        return ratio(by_stratum @ values, self.weight[:, None])

    def moments(self, mean: Floats, variance: Floats) -> Moments:
        """As if every row had been predicted, and had given this mean and variance."""
        freedom = self.weight - ratio(self.squared_weight, self.weight)
        counts = (total[:, None] for total in (self.count, self.weight, self.squared_weight))
        return Moments(*counts, mean, variance * freedom[:, None])  # type: ignore[call-arg, arg-type]

    def sample(self) -> "Sample":
        size, population = len(self.count), self.population
        starts, codes = self.count.cumsum() - self.count, np.repeat(np.arange(size), self.taken)
        rows = self._members[(starts - self.taken.cumsum() + self.taken)[codes] + np.arange(len(codes))]
        # A row would have been taken with any priority before that of the first one left out.
        is_partial, threshold = self.taken < self.count, np.full(size, np.inf)
        threshold[is_partial] = population.priority[self._members[(starts + self.taken)[is_partial]]]
        given = population.weights[rows]
        weights = np.maximum(given, 1 / threshold[codes])
        weights *= ratio(self.weight, np.bincount(codes, weights, size))[codes]
        chances = np.where(is_partial[codes], np.minimum(given / weights, 1), 1.0)
        return Sample(self, rows.astype(np.intp), codes, weights, chances)


@dataclass(frozen=True)
class Estimate:
    # Strata x columns.
    mean: Floats
    # Rows x columns. Over a stratum, their squares add up to the variance between its rows, and to the
    # variance of `mean` about the mean of all its rows.
    deviations: Floats
    errors: Floats


@dataclass(frozen=True)
class Sample:
    strata: Strata
    rows: Ints
    codes: Ints
    # What each row stands for, and its chance of being here.
    weights: Floats
    chances: Floats

    @property
    def block(self) -> Block:
        return self.strata.population.block.take(self.rows)

    def where(self, kept: Ints) -> "Sample":
        """`kept` holds whole strata."""
        fields = {name: getattr(self, name)[kept] for name in ("rows", "codes", "weights", "chances")}
        return replace(self, **fields)

    def sums(self, values: Floats) -> Floats:
        return sums_by(self.codes, len(self.strata.count), np.ones(len(values)), values)

    def deviations(self, values: Floats) -> Floats:
        """Over a stratum, their squares add up to the variance between its rows."""
        size, codes = len(self.strata.count), self.codes
        shares = self.weights / self.strata.weight[codes]
        freedom = 1 - np.bincount(codes, shares**2, size)[codes]
        centred = values - sums_by(codes, size, shares, values)[codes]
        return centred * np.sqrt(ratio(shares * (freedom > 1e-12), freedom))[:, None]

    def estimate(
        self, values: Floats, *, extra: Floats | None = None, trend: Floats | None = None
    ) -> Estimate:
        """The regression estimator (Särndal, Swensson and Wretman), with errors from held-out residuals.

        `extra` has more covariates, for all the rows. The slopes may change with each stratum's `trend`.
        """
        size, codes = len(self.strata.count), self.codes
        shares = self.weights / self.strata.weight[codes]
        mean = sums_by(codes, size, shares, values)
        centred = values - mean[codes]
        deviations = self.deviations(values)
        if (self.chances == 1).all():
            return Estimate(mean, deviations, np.zeros_like(values))
        covariates = self.strata.population.covariates
        covariates = covariates if extra is None else np.hstack([covariates, extra])
        in_sample = sums_by(codes, size, shares, covariates[self.rows])
        is_partial = np.bincount(codes, self.chances < 1, size) > 0
        design = covariates[self.rows] - in_sample[codes]
        gaps = (self.strata.means_of(covariates) - in_sample) * is_partial[:, None]
        if trend is not None and 2 * design.shape[1] <= MOST_COVARIATES:
            design = np.hstack([design, design * trend[codes, None]])
            gaps = np.hstack([gaps, gaps * trend[:, None]])
        root = np.sqrt(shares * np.bincount(codes, minlength=size)[codes])[:, None]
        slopes, held_out = _ridge(design * root, centred * root, shares)
        errors = held_out / root * (shares * np.sqrt((1 - self.chances) * (1 - shares).clip(0)))[:, None]
        return Estimate(mean + gaps @ slopes, deviations, errors)


def _ridge(design: Floats, values: Floats, of_mean: Floats) -> tuple[Floats, Floats]:
    """The slopes and the leave-one-out residuals, at the penalty that makes those smallest.

    `of_mean` is each row's leverage on its stratum's mean, which was taken out before.
    """
    sizes, directions = np.linalg.eigh(design.T @ design)
    turned = design @ directions
    products, squares = turned.T @ values, turned**2

    def fit(penalty: float) -> tuple[Floats, Floats]:
        shrinkage = 1 / (sizes.clip(0) + penalty * len(design))
        slopes = shrinkage[:, None] * products
        left = (1 - of_mean - squares @ shrinkage).clip(1e-12)
        return directions @ slopes, (values - turned @ slopes) * ((of_mean < 1 - 1e-9) / left)[:, None]

    return min(map(fit, _PENALTIES), key=lambda candidate: float(np.square(candidate[1]).sum()))

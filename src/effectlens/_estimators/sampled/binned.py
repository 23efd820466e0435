"""ALE, joint ALE and the marginal curve: each is made of one mean per group and bin."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Engine
from effectlens._estimators.ale import Ale, LocalSums, local_values, makers_of
from effectlens._estimators.binned_means import BinnedMeans, BinSums, bins_and_offsets
from effectlens._estimators.estimator import CurveMaker
from effectlens._estimators.sampled.errors import relative_variances, with_sampling
from effectlens._estimators.sampled.population import Population
from effectlens._estimators.sampled.strata import Strata
from effectlens._moments import Moments, ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats

FEWEST_PER_BIN = 3


class SampledAle:
    """`estimator` has one plan."""

    def __init__(self, estimator: Ale, population: Population, maker: CurveMaker) -> None:
        (plan,), block = estimator.plans, population.block
        draws, size = estimator.joints[0].draws if estimator.joints else 1, plan.n_bins
        self._estimator = Ale((plan,), joints=tuple(joint.drawn_once() for joint in estimator.joints))
        self._maker = maker
        is_stepped = plan.is_category or len(plan.edges) < 2
        widths = np.ones(size) if is_stepped else np.diff(plan.edges) / np.median(np.diff(plan.edges))
        # A local effect grows with its bin's width, so the regression is of slopes.
        self._widths = np.tile(widths, block.n_groups)
        self._trend = None if is_stepped else np.tile(np.linspace(-1, 1, size), block.n_groups)
        cells, n_cells = block.cells(plan.bins(block), size), len(self._widths)
        counts = np.bincount(cells + 1, minlength=n_cells + 1)[1:]
        self._makers = makers_of(plan, counts)
        for_gaps = 2 * np.bincount(self._makers + 1, minlength=n_cells + 1)[1:]
        # What all the rows would take to cross the gaps.
        self.gap_cost = math.ceil(draws * (counts @ for_gaps) / population.share)
        cost = int(self._estimator.costs[0]) + for_gaps
        self.strata = [Strata(population, cells, n_cells, FEWEST_PER_BIN, cost, self._widths**0.5)]

    def predict(self, engine: Engine) -> None:
        self._sample, estimator = self.strata[0].sample(), self._estimator
        block = self._sample.block
        self._values = local_values(estimator.plans[0], next(estimator.local_effects(block, engine))[1])
        weighted = replace(block, weights=self._sample.weights, counts=None)
        self._lent = estimator.across_gaps(0, self._makers, weighted, engine)

    def variances(self) -> list[float]:
        return [float(relative_variances(self.curves(), self.strata[0].population).mean())]

    def curves(self) -> Iterator[Curve]:
        sample, widths = self._sample, self._widths[:, None]
        found = sample.estimate(self._values / widths[sample.codes], trend=self._trend)
        variances = (sample.sums(terms**2) * widths**2 for terms in (found.deviations, found.errors))
        return _finished(self._finish, self.strata[0], found.mean * widths, *variances)

    def _finish(self, bins: Moments, of_sample: bool) -> Iterator[Curve]:
        strata, lent = self.strata[0], self._lent
        if lent is not None:
            # The error of the lent rows' mean, parted into that of all the rows and that of the sample.
            taken = ratio(strata.taken, strata.count)[self._makers].reshape(lent.moments.count.shape)
            squares = lent.moments.sum_of_squares * (1 - taken if of_sample else taken)
            lent = LocalSums(replace(lent.moments, sum_of_squares=squares))
        return self._estimator.finish([LocalSums(bins, lent=lent)], self._maker)


class SampledMarginal:
    """From the rows whose predictions all features share, and a few more where those leave a bin thin."""

    def __init__(self, plan: FeaturePlan, population: Population, maker: CurveMaker) -> None:
        self._plan, self._maker, block = plan, maker, population.block
        bins, size, offsets = bins_and_offsets(plan, block)
        self._cells = block.cells(bins, size)
        self.strata = Strata(population, self._cells, block.n_groups * size, FEWEST_PER_BIN, 1)
        self._offsets = self.strata.means_of(offsets[:, None])

    def predict(self, engine: Engine) -> None:
        strata = self.strata
        shared = np.bincount(self._cells[strata.population.predicted] + 1, minlength=len(strata.count) + 1)
        strata.taken = np.maximum(strata.taken, shared[1:])
        self._sample = strata.sample()
        self._values = engine.predict(self._sample.block)

    def curves(self) -> Iterator[Curve]:
        strata, sample = self.strata, self._sample
        found = sample.estimate(self._values)
        variances = (
            np.pad(sample.sums(terms**2), ((0, 0), (0, 1))) for terms in (found.deviations, found.errors)
        )
        mean = np.hstack([found.mean, self._offsets])
        return _finished(self._finish, strata, mean, *variances)

    def _finish(self, bins: Moments, _: bool) -> Iterator[Curve]:
        by_squares = None
        if self.strata.population.block.exposure is not None:
            # As if a bin's rows were alike in their scatter.
            scatter = np.nan_to_num(bins.variance()) * bins.squared_weight * (1 - ratio(1, bins.count))
            by_squares = replace(bins, weight=bins.squared_weight, sum_of_squares=scatter)
        estimator = BinnedMeans((self._plan,), "marginal", self._maker.quantity)
        return estimator.finish([BinSums(bins, by_squares)], self._maker)


def _finished(
    finish: Callable[[Moments, bool], Iterator[Curve]],
    strata: Strata,
    mean: Floats,
    between_rows: Floats,
    of_mean: Floats,
) -> Iterator[Curve]:
    """The estimator carries the means' variances along its curve: once for all rows, once for the sample."""
    groups = strata.population.block.n_groups

    def curves(variance: Floats, of_sample: bool) -> Iterator[Curve]:
        flat = vars(strata.moments(mean, variance)).values()
        moments = Moments(*(field.reshape(groups, len(field) // groups, field.shape[1]) for field in flat))
        return finish(moments, of_sample)

    rows = ratio(strata.weight**2, strata.squared_weight)[:, None]
    for curve, sampled in zip(curves(between_rows, False), curves(of_mean * rows, True), strict=True):
        assert sampled.std_error is not None
        error = np.nan_to_num(sampled.std_error)
        yield with_sampling(curve, error, error, strata.population)

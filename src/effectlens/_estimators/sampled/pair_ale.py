"""Second-order ALE on a weighted sample of each cell's rows. Its jackknife then includes the sampling."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from effectlens._engines.engine import Engine
from effectlens._estimators.estimator import CurveMaker
from effectlens._estimators.pair_ale import PairAle, pair_bins, pair_sums
from effectlens._estimators.pair_cells import PairCoverage, PairPlan, flat_cells
from effectlens._estimators.sampled.errors import relative_variances
from effectlens._estimators.sampled.population import Population
from effectlens._estimators.sampled.strata import Strata
from effectlens._results.curve import Curve

_FEWEST_PER_CELL = 2


class SampledPairAle:
    def __init__(self, pair: PairPlan, population: Population, maker: CurveMaker) -> None:
        self._estimator, self._pair, self._maker, block = PairAle((pair,)), pair, maker, population.block
        bins, shape = pair_bins(pair, block)
        self._coverage = PairCoverage.of(pair, block, bins, shape)
        size, cost = shape[0] * shape[1], int(self._estimator.costs[0])
        cells = block.cells(flat_cells(*bins, shape[1]), size)
        self.strata = [Strata(population, cells, block.n_groups * size, _FEWEST_PER_CELL, cost)]

    def predict(self, engine: Engine) -> None:
        sample = self.strata[0].sample()
        sums = pair_sums(self._pair, replace(sample.block, weights=sample.weights), engine, with_parts=True)
        self._sums = replace(sums, coverage=self._coverage)

    def variances(self) -> list[float]:
        return [float(relative_variances(self.curves(), self.strata[0].population).mean())]

    def curves(self) -> Iterator[Curve]:
        strata = self.strata[0]
        taken, count = (
            per_cell.reshape(len(self._coverage.count), -1).sum(axis=1)
            for per_cell in (strata.taken, strata.count)
        )
        left_out = 1 - strata.population.share * taken / np.maximum(count, 1)
        curves = self._estimator.finish([self._sums], self._maker)
        for curve, share in zip(curves, left_out.repeat(len(self._maker.outputs)), strict=True):
            error = None if curve.std_error is None else np.nan_to_num(curve.std_error) * np.sqrt(share)
            yield replace(curve, budget_error=error)

"""PD, ICE and the PD of a pair, in two levels.

Many rows visit a few of the points. A few rows visit all of them, and supply what lies between, which differs
little from row to row.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._data.plan import Axis, FeaturePlan
from effectlens._engines.engine import Move, Sweep
from effectlens._engines.predict import PredictEngine
from effectlens._estimators.estimator import CurveMaker
from effectlens._estimators.pair_dependence import PairDependence, PairSweepSums, pair_axes, pair_coverage
from effectlens._estimators.partial_dependence import IceRows, PartialDependence, SweepSums
from effectlens._estimators.sampled.errors import with_sampling
from effectlens._estimators.sampled.population import Population
from effectlens._estimators.sampled.strata import Sample, Strata
from effectlens._moments import Moments, Total, ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints
from effectlens._yardsticks import ROWS_FOR_FIT, ROWS_FOR_MEAN

# By the number of axes.
_KNOTS = {1: 9, 2: 5}
_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class _Swept:
    """Groups x points x outputs. Each pair is of the curves as they are, and centred."""

    mean: Floats
    between_rows: tuple[Floats, Floats]
    of_knots: tuple[Floats, Floats]
    of_detail: tuple[Floats, Floats]

    def errors(self) -> tuple[Floats, Floats]:
        whole, shape = (np.sqrt(a + b) for a, b in zip(self.of_knots, self.of_detail, strict=True))
        return whole, shape


class _SampledSweep:
    """`shown` is how many of the points are the curve's; a last one may be the missing value."""

    def __init__(self, axes: Sweep, shown: int, population: Population, maker: CurveMaker) -> None:
        self._axes, self._shown, self._population, self._maker = axes, shown, population, maker
        knots = [_knots(axis, _KNOTS[len(axes)]) for axis in axes]
        self._knots = np.ravel_multi_index(np.ix_(*knots), tuple(map(len, axes))).ravel()
        # Points x knots.
        self._between: Any = sparse.csr_array(reduce(sparse.kron, map(_interpolation, axes, knots)))
        block, n_points = population.block, math.prod(map(len, axes))
        levels = [(ROWS_FOR_FIT, len(self._knots)), (ROWS_FOR_MEAN, n_points)]
        self.strata = [
            Strata(population, block.group_codes(), block.n_groups, *level)
            for level in levels[: 1 + (len(self._knots) < n_points)]
        ]

    def predict(self, engine: PredictEngine) -> None:
        self.strata[0].taken = np.maximum(self.strata[0].taken, self.strata[-1].taken)
        self._samples = [strata.sample() for strata in self.strata]
        points = (self._knots, np.arange(self._between.shape[0]))
        self._values = [
            self._at(*sample_and_points, engine)
            for sample_and_points in zip(self._samples, points, strict=False)
        ]

    def _at(self, sample: Sample, points: Ints, engine: PredictEngine) -> Floats:
        """Rows x points x outputs."""
        places, n_rows = np.unravel_index(points, tuple(map(len, self._axes))), len(sample.rows)
        moves = [Move(axis, np.tile(place, n_rows)) for axis, place in zip(self._axes, places, strict=True)]
        values = engine.predict_rows(sample.block, np.repeat(np.arange(n_rows), len(points)), moves)
        return values.reshape(n_rows, len(points), values.shape[1])

    def variances(self) -> list[float]:
        swept = self._swept()
        parts = (swept.of_knots[1], swept.of_detail[1])[: len(self.strata)]
        return [
            float(ratio(ratio(variance, self._population.unit**2).sum(), variance.size)) for variance in parts
        ]

    def _swept(self) -> _Swept:
        sample, values = self._samples[0], self._values[0]
        n_rows, n_knots, n_outputs = values.shape
        level = ratio(values.sum(axis=1), n_knots)
        # A row's level is far harder to foresee than its shape, so each has a regression of its own.
        of_level = sample.estimate(level, extra=self._at_given_values())
        of_shape = sample.estimate((values - level[:, None]).reshape(n_rows, n_knots * n_outputs))
        mean, deviations, errors = (
            shape.reshape(len(shape), n_knots, n_outputs) + of_row[:, None]
            for shape, of_row in zip(vars(of_shape).values(), vars(of_level).values(), strict=True)
        )
        between_rows, of_knots = (self._squares(sample, terms, filled=True) for terms in (deviations, errors))
        if len(self.strata) == 1:
            return _Swept(mean, between_rows, of_knots, (0 * mean, 0 * mean))
        return self._with_detail(_Swept(self._filled(mean), between_rows, of_knots, of_knots))

    def _with_detail(self, coarse: _Swept) -> _Swept:
        sample, values = self._samples[1], self._values[1]
        detail = sample.estimate((values - self._filled(values[:, self._knots])).reshape(len(values), -1))
        deviations = sample.deviations(values.reshape(len(values), -1)).reshape(values.shape)
        of_detail = detail.deviations.reshape(values.shape)
        spread, fine, rest = (
            self._squares(sample, part) for part in (deviations, of_detail, deviations - of_detail)
        )
        # The few rows' spread, corrected by how theirs at the knots compares with that of the many.
        whole, shape = (
            spread[k] * ratio(coarse.between_rows[k] + fine[k], rest[k] + fine[k], 1.0) for k in range(2)
        )
        mean = coarse.mean + detail.mean.reshape(coarse.mean.shape)
        return _Swept(
            mean, (whole, shape), coarse.of_knots, self._squares(sample, detail.errors.reshape(values.shape))
        )

    def _at_given_values(self) -> Floats | None:
        """What a row's own values add to its prediction, the sweep takes out again."""
        if not self._population.is_predicted:
            return None
        terms = []
        for axis in self._axes:
            points = self._population.block.points(axis.column)
            knots = axis.points[_knots(axis, _KNOTS[1])][: 2 * _KNOTS[1]]
            if axis.column.kind == "category":
                terms += [points == knot for knot in knots]
            elif len(knots := knots[np.isfinite(knots)]) > 1:
                terms += [np.nan_to_num(np.interp(points, knots, unit)) for unit in np.eye(len(knots))]
        return 3.0 * np.array(terms).reshape(-1, self._population.block.n_rows).T

    def _filled(self, at_knots: Floats) -> Floats:
        """From ... x knots x outputs, the same at all the points."""
        n_rows, n_knots, n_outputs = at_knots.shape
        filled = self._between @ at_knots.swapaxes(0, 1).reshape(n_knots, n_rows * n_outputs)
        return filled.reshape(len(filled), n_rows, n_outputs).swapaxes(0, 1)

    def _squares(self, sample: Sample, terms: Floats, *, filled: bool = False) -> tuple[Floats, Floats]:
        """By group, the sums of the squares of some rows' terms: as they are, and centred."""
        sums = np.zeros((2, self._population.block.n_groups, self._between.shape[0], terms.shape[2]))
        size = 1 + _BATCH_CELLS // max(sums[0, 0].size, 1)
        for group in range(sums.shape[1]):
            rows = terms[sample.codes == group]
            for first in range(0, len(rows), size):
                batch = self._filled(rows[first : first + size]) if filled else rows[first : first + size]
                level = ratio(batch[:, : self._shown].sum(axis=1, keepdims=True), self._shown)
                sums[:, group] += [np.square(part).sum(axis=0) for part in (batch, batch - level)]
        return sums[0], sums[1]

    def _sums(self, swept: _Swept) -> tuple[Total, Total, Moments, Moments]:
        """What the exact estimators would have summed."""
        strata = self.strata[0]
        spreads = (variance[:, : self._shown].reshape(len(variance), -1) for variance in swept.between_rows)
        raw, centred = (strata.moments(0 * variance, variance) for variance in spreads)
        # A small group of a Dask frame may have no row in memory.
        weight = np.where(strata.count > 0, strata.weight, np.nan)
        totals = Total(np.stack([weight, strata.squared_weight]))
        return Total(swept.mean * weight[:, None, None]), totals, raw, centred

    def _with_errors(self, curves: Iterator[Curve], swept: _Swept, methods: int) -> Iterator[Curve]:
        errors = swept.errors()
        places = np.ndindex(len(swept.mean), methods, swept.mean.shape[2])
        for curve, (group, _, output) in zip(curves, places, strict=True):
            whole, shape = (
                error[group, : self._shown, output].reshape(curve.count.shape) for error in errors
            )
            yield with_sampling(curve, whole, whole if curve.is_pair else shape, self._population)


class SampledDependence(_SampledSweep):
    def __init__(
        self, estimator: PartialDependence, plan: FeaturePlan, population: Population, maker: CurveMaker
    ) -> None:
        super().__init__((plan.grid_axis,), len(plan.grid), population, maker)
        self._estimator = replace(estimator, plans=(plan,))

    def variances(self) -> list[float]:
        variances, ice_rows = super().variances(), self._estimator.ice_rows
        if "ice" in self._estimator.methods and (ice_rows is None or self.strata[-1].taken.max() < ice_rows):
            # ICE needs whole curves, however little they add to PD.
            as_knots = variances[0] * ratio(self.strata[-1].unsampled, self.strata[0].unsampled)
            variances[-1] = max(variances[-1], float(as_knots))
        return variances

    def curves(self) -> Iterator[Curve]:
        swept, sample = self._swept(), self._samples[-1]
        order = sample.rows.argsort()
        ids = self._population.block.ids[sample.rows[order]]
        ice = IceRows(ids, sample.codes[order], [self._values[-1][order]])
        curves = self._estimator.finish([SweepSums(*self._sums(swept), ice)], self._maker)
        return self._with_errors(curves, swept, len(self._estimator.methods))


class SampledPairDependence(_SampledSweep):
    """`estimator` has one pair."""

    def __init__(self, estimator: PairDependence, population: Population, maker: CurveMaker) -> None:
        axes = pair_axes(estimator.pairs[0])
        super().__init__(axes, math.prod(map(len, axes)), population, maker)
        self._estimator = estimator

    def curves(self) -> Iterator[Curve]:
        swept = self._swept()
        predictions, weights, raw, _ = self._sums(swept)
        coverage = pair_coverage(self._estimator.pairs[0], self._population.block)
        curves = self._estimator.finish([PairSweepSums(predictions, weights, raw, coverage)], self._maker)
        return self._with_errors(curves, swept, 1)


def _knots(axis: Axis, count: int) -> Ints:
    """The places of the points that every sampled row visits. Nothing lies between levels."""
    finite = int(np.isfinite(axis.points).sum())
    if axis.column.kind == "category" or finite < 2 * count - 1:
        return np.arange(len(axis))
    return np.append(np.linspace(0, finite - 1, count).round().astype(np.intp), np.arange(finite, len(axis)))


def _interpolation(axis: Axis, knots: Ints) -> Any:
    if len(knots) == len(axis):
        return sparse.csr_array(np.eye(len(axis)))
    # The missing value goes beyond the last number, where it has a knot to itself.
    places = np.nan_to_num(axis.points - axis.points[0], nan=2 * (np.nanmax(axis.points) - axis.points[0]))
    return sparse.csr_array(
        np.array([np.interp(places, places[knots], unit) for unit in np.eye(len(knots))]).T
    )

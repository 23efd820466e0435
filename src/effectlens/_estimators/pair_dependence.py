"""PD of a pair of features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis, FeaturePlan, place_among
from effectlens._data.units import Units
from effectlens._engines.engine import Engine, Sweep
from effectlens._estimators.batch_sums import BatchSums, sweeps_by_batch
from effectlens._estimators.estimator import CurveMaker
from effectlens._estimators.pair_cells import PairCoverage, PairPlan, pair_curves
from effectlens._moments import MergedByField, Moments, Total
from effectlens._results.curve import Curve
from effectlens._sampling import row_keys
from effectlens._types import Ints
from effectlens._yardsticks import ROWS_FOR_AVERAGE


@dataclass(frozen=True)
class PairSweepSums(MergedByField):
    predictions: Total
    # Per group: the weights, and their squares.
    weights: Total
    sample: Moments
    coverage: PairCoverage
    by_batch: BatchSums | None = None


@dataclass(frozen=True)
class PairDependence:
    pairs: tuple[PairPlan, ...]
    group_sizes: Ints
    seed: int
    units: Units | None = None

    @property
    def costs(self) -> list[float]:
        return [len(pair.first.grid) * len(pair.second.grid) for pair in self.pairs]

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        groups = block.group_codes()
        keep = np.flatnonzero(row_keys(block.ids, self.seed) * self.group_sizes[groups] < ROWS_FOR_AVERAGE)
        weights = np.ones(block.n_rows) if block.weights is None else block.weights
        totals = Total(block.group_weights_and_squares())
        sweeps = sweeps_by_batch(self.units, block, engine, [pair_axes(pair) for pair in self.pairs], keep)
        for pair, (swept, by_batch) in zip(self.pairs, sweeps, strict=True):
            kept = swept.kept.reshape(len(keep), swept.sums[0].size)
            yield PairSweepSums(
                Total(swept.sums),
                totals,
                Moments.of(kept, groups[keep], (block.n_groups,), weights[keep]),
                pair_coverage(pair, block),
                by_batch,
            )

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for pair, sums in zip(self.pairs, partials, strict=True):
            coverage = sums.coverage
            shape = (*coverage.count.shape[1:], len(maker.outputs))
            for group, (weight, squared_weight) in enumerate(sums.weights.values.T):
                error = np.sqrt(sums.sample[group].variance() * squared_weight) / weight
                if sums.by_batch is not None:
                    error = sums.by_batch.widen(error, group)
                in_range = np.outer(
                    coverage.first.within_range(group, pair.first.grid),
                    coverage.second.within_range(group, pair.second.grid),
                )
                estimate = sums.predictions.values[group] / weight
                yield from pair_curves(
                    pair,
                    "pd",
                    group,
                    coverage,
                    maker,
                    {"estimate": estimate.reshape(shape), "std_error": error.reshape(shape)},
                    x=tuple(plan.column.display(plan.grid) for plan in pair.sides),
                    count=coverage.count[group],
                    supported=in_range & (coverage.count[group] > 0),
                )


def pair_axes(pair: PairPlan) -> Sweep:
    return tuple(Axis(plan.column, plan.grid) for plan in pair.sides)


def pair_coverage(pair: PairPlan, block: Block) -> PairCoverage:
    nearest = _nearest(pair.first, block), _nearest(pair.second, block)
    return PairCoverage.of(pair, block, nearest, (len(pair.first.grid), len(pair.second.grid)))


def _nearest(plan: FeaturePlan, block: Block) -> Ints:
    """Each row's nearest grid point, or -1."""
    points = block.points(plan.column)
    if plan.is_category:
        return place_among(points, plan.grid)
    borders = plan.grid[:-1] / 2 + plan.grid[1:] / 2
    return np.where(np.isfinite(points), borders.searchsorted(points), -1)

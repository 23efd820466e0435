"""The marginal and observed curves: the mean prediction, and the mean of y, in each ALE bin."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._data.units import Units
from effectlens._engines.engine import Engine
from effectlens._estimators.batch_sums import BatchSums
from effectlens._estimators.estimator import CurveMaker, missing_level, shown
from effectlens._moments import MergedByField, Moments, ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints, Quantity


@dataclass(frozen=True)
class BinSums(MergedByField):
    moments: Moments
    # With an exposure: the same under the squared weights.
    by_squares: Moments | None
    by_batch: BatchSums | None = None


@dataclass(frozen=True)
class BinnedMeans:
    plans: tuple[FeaturePlan, ...]
    # "marginal" or "observed".
    method: str
    # How the model's outputs stand to the mean of y.
    footing: Quantity
    units: Units | None = None

    @property
    def costs(self) -> list[float]:
        return [1 / len(self.plans)] * len(self.plans)

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        values = engine.predict(block) if self.method == "marginal" else block.y
        assert values is not None
        unknown = np.isnan(values).any(axis=1)
        for plan in self.plans:
            bins, size, x = bins_and_offsets(plan, block)
            bins[unknown] = -1
            cells = block.cells(bins, size)
            moments = partial(Moments.of, np.column_stack([values, x]), cells, (block.n_groups, size))
            by_squares = (
                None if block.exposure is None or block.weights is None else moments(block.squared_weights)
            )
            by_batch = None if self.units is None else BatchSums.of(self.units, block, values, bins, size)
            yield BinSums(moments(block.weights, block.counts), by_squares, by_batch)

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for plan, bins in zip(self.plans, partials, strict=True):
            for group in range(len(bins.moments.count)):
                yield from self._group_curves(plan, bins, group, maker)

    def _group_curves(
        self, plan: FeaturePlan, sums: BinSums, group: int, maker: CurveMaker
    ) -> Iterator[Curve]:
        bins, exposure = sums.moments[group], None
        mean = np.where(bins.count > 0, bins.mean, np.nan)
        estimate, spread = mean[:, :-1], np.sqrt(bins.variance()[:, :-1])
        error = ratio(spread, np.sqrt(bins.effective_count), np.nan)
        if sums.by_squares is not None:
            # A short exposure makes a rate noisy, so each row's own error counts.
            squares, exposure = sums.by_squares[group], bins.weight[:-1, 0]
            scatter = squares.sum_of_squares + squares.weight * (squares.mean - bins.mean) ** 2
            error = ratio(
                np.sqrt(ratio(scatter * bins.count, bins.count - 1.0, np.nan)), bins.weight, np.nan
            )[:, :-1]
        if self.method == "observed":
            error = _never_certain(error, bins)
        if sums.by_batch is not None:
            error = sums.by_batch.widen(error, group)
        if self.method == "observed":
            estimate, error = _on_scale(estimate, error, self.footing)
        if plan.is_category:
            x, missing = plan.grid, missing_level(plan, estimate)
        else:
            x = np.where(bins.count[:-1, 0] > 0, mean[:-1, -1] + plan.edges[:1].sum(), _middles(plan))
            missing = estimate[-1]
        numbers = {
            "estimate": estimate[:-1],
            "std_error": error[:-1],
            "spread": spread[:-1],
            "missing": missing,
        }
        count = bins.count[:-1, 0]
        return maker.curves(
            plan,
            self.method,
            group,
            numbers,
            x=shown(plan, x),
            count=count,
            supported=count > 0,
            exposure=exposure,
        )


def bins_and_offsets(plan: FeaturePlan, block: Block) -> tuple[Ints, int, Floats]:
    """Each row's bin, the number of bins with a last one for missing numbers, and each row's position."""
    points = block.points(plan.column)
    # Measured from the first edge, so that a large offset costs no digits.
    x = np.nan_to_num(points - plan.edges[:1].sum())
    if plan.is_category:
        return place_among(points, plan.grid), len(plan.grid) + 1, x
    bins = plan.bins(block)
    if plan.tied_minimum:
        # Sharing the first bin would make a 0/1 column a single point.
        bins += (bins >= 0) & (points > plan.edges[0])
    size = plan.n_bins + plan.tied_minimum
    bins[np.isnan(points)] = size
    return bins, size + 1, x


def _middles(plan: FeaturePlan) -> Floats:
    edges = np.append(plan.edges[:1], plan.edges) if plan.tied_minimum or len(plan.edges) == 1 else plan.edges
    return edges[:-1] / 2 + edges[1:] / 2


def _never_certain(error: Floats, bins: Moments) -> Floats:
    """One row, or rows that happen to agree, leave a mean uncertain: add two rows' usual spread."""
    usual = ratio(bins.sum_of_squares[:, :-1].sum(axis=0), bins.weight.sum())
    return np.where(
        (error > 0) | (usual == 0), error, ratio(np.sqrt(2 * usual), bins.effective_count, np.nan)
    )


def _on_scale(mean: Floats, error: Floats, quantity: Quantity) -> tuple[Floats, Floats]:
    """Means of y on the link scale, with delta-method errors; NaN where the link is infinite."""
    if quantity == "log":
        return np.log(np.where(mean > 0, mean, np.nan)), ratio(error, mean, np.nan)
    if quantity == "log-odds":
        odds = ratio(mean, 1 - mean)
        return np.log(np.where(odds > 0, odds, np.nan)), ratio(error, mean * (1 - mean), np.nan)
    return mean, error

"""Accumulated local effects (Apley and Zhu) of one feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._data.units import Units
from effectlens._engines.engine import Engine, Step
from effectlens._estimators.batch_sums import BatchSums
from effectlens._estimators.estimator import CurveMaker, missing_level
from effectlens._moments import MergedByField, Moments, ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints


def local_effects(
    plans: Sequence[FeaturePlan], block: Block, engine: Engine
) -> Iterator[tuple[Ints, list[Floats]]]:
    """Per feature: each row's bin (-1 for none), and its changes in prediction, each rows x outputs.

    A number has one change, across the row's bin. A category has two: from the level before the row's own,
    and to the level after; at the ends of the walk these are 0.
    """
    # Narrow while all features' are held.
    bins: list[Any] = [
        plan.bins(block).astype(np.int16 if plan.n_bins < 2**15 else np.intp) for plan in plans
    ]
    starts = [_starts(plan, own) for plan, own in zip(plans, bins, strict=True)]
    steps = [Step(plan.edge_axis, start) for plan, own in zip(plans, starts, strict=True) for start in own]
    changes = engine.steps(block, steps)
    for own_bins, own_starts in zip(bins, starts, strict=True):
        yield own_bins.astype(np.intp), [next(changes) for _ in own_starts]


def local_cost(plans: Sequence[FeaturePlan]) -> int:
    """The predictions per row that `local_effects` takes."""
    return int(sum(Ale(tuple(plans)).costs))


@dataclass(frozen=True)
class LocalSums(MergedByField):
    # Groups x bins.
    moments: Moments
    by_batch: BatchSums | None = None


def local_sums(
    plan: FeaturePlan, block: Block, bins: Ints, changes: list[Floats], units: Units | None = None
) -> LocalSums:
    """One feature's `local_effects`, summed by group and bin."""
    cells, size = block.cells(bins, plan.n_bins), plan.n_bins
    moments = Moments.of(
        local_values(plan, changes), cells, (block.n_groups, size), block.weights, block.counts
    )
    if units is None:
        return LocalSums(moments)
    return LocalSums(
        moments, BatchSums.of(units, block, np.hstack(changes), bins, size).as_cells(len(changes))
    )


def local_values(plan: FeaturePlan, changes: list[Floats]) -> Floats:
    # A level's two changes come from the same rows; the variance of their sum gives the covariance.
    return np.hstack([*changes, changes[0] + changes[1]]) if plan.is_category else changes[0]


def _starts(plan: FeaturePlan, bins: Ints) -> list[Ints]:
    if plan.is_category:
        return [np.maximum(bins - 1, -1), np.where(bins < plan.n_bins - 1, bins, -1)]
    return [bins if len(plan.edges) > 1 else np.full_like(bins, -1)]


@dataclass(frozen=True)
class Ale:
    plans: tuple[FeaturePlan, ...]
    units: Units | None = None

    @property
    def costs(self) -> list[float]:
        return [4 if plan.is_category else 2 for plan in self.plans]

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        for plan, (bins, changes) in zip(self.plans, local_effects(self.plans, block, engine), strict=True):
            yield local_sums(plan, block, bins, changes, self.units)

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for plan, sums in zip(self.plans, partials, strict=True):
            yield from ale_curves(plan, sums, maker)


def ale_curves(plan: FeaturePlan, sums: LocalSums, maker: CurveMaker) -> Iterator[Curve]:
    for group in range(len(sums.moments.count)):
        yield from (_level_curves if plan.is_category else _numeric_curves)(plan, sums, group, maker)


def _numeric_curves(plan: FeaturePlan, sums: LocalSums, group: int, maker: CurveMaker) -> Iterator[Curve]:
    bins = sums.moments[group]
    count, n_outputs = bins.count[:, 0], bins.mean.shape[1]
    if len(plan.edges) < 2:
        estimate = error = spread = np.zeros((len(plan.edges), n_outputs))
        backed = count > 0
    else:
        estimate, error = _accumulate(plan.edges, sums, group)
        spread = np.vstack([np.full(n_outputs, np.nan), np.sqrt(bins.variance())])
        backed = np.append(count > 0, False) | np.append(False, count > 0)
        count = np.append(0, count)
    supported = backed & maker.coverage[plan.column.position].within_range(group, plan.edges)
    numbers = {"estimate": estimate, "std_error": error, "centered_error": error, "spread": spread}
    return maker.curves(
        plan, "ale", group, numbers, x=plan.column.display(plan.edges), count=count, supported=supported
    )


def _accumulate(edges: Floats, sums: LocalSums, group: int) -> tuple[Floats, Floats]:
    """Centred ALE at the edges and its standard error, each edges x outputs."""
    bins, widths = sums.moments[group], np.diff(edges)
    share = ratio(bins.weight[:, 0], bins.weight.sum())
    if not share.any():
        nothing = np.full((len(edges), bins.mean.shape[1]), np.nan)
        return nothing, nothing
    # The centred curve is linear in the bins' means: that gives its variance.
    influence = np.tri(len(edges), len(share), -1) - (1 - share.cumsum() + share / 2)
    if not share.all():
        influence = influence @ _filling(edges, share > 0)
    error = np.sqrt(influence**2 @ _variance_of_mean(bins, widths))
    if sums.by_batch is not None:
        error = sums.by_batch.widen(error, group, influence, widths)
    return influence @ bins.mean, error


def _variance_of_mean(bins: Moments, widths: Floats | None = None) -> Floats:
    return ratio(bins.borrowed_variance(widths), bins.effective_count)


def _filling(edges: Floats, occupied: Any) -> Floats:
    """Bins x bins: an empty bin between occupied ones takes its neighbours' slope. Outside, it is flat.

    Leaving it flat inside would shrink the curve of every small group.
    """
    width, filling = np.diff(edges), np.diag(occupied.astype(float))
    sources = np.flatnonzero(occupied)
    for empty in np.setdiff1d(np.arange(sources[0], sources[-1]), sources):
        after = sources.searchsorted(empty)
        # Their joint slope: a narrow bin's own is too noisy to stretch.
        neighbours = sources[after - 1 : after + 1]
        filling[empty, neighbours] = width[empty] / width[neighbours].sum()
    return filling


def level_steps(levels: Moments) -> tuple[Floats, Floats]:
    """From moments of levels x (arriving, leaving, sum): each step's mean, and its lower level's share."""
    arriving, leaving, _ = np.split(levels.mean, 3, axis=1)
    both = levels.weight[:-1] + levels.weight[1:]
    lower = ratio(levels.weight[:-1], both)
    return lower * leaving[:-1] + ratio(levels.weight[1:], both) * arriving[1:], lower


def _level_curves(plan: FeaturePlan, sums: LocalSums, group: int, maker: CurveMaker) -> Iterator[Curve]:
    moments, levels = sums.moments, sums.moments[group]
    steps, lower = level_steps(levels)
    empty = (levels.count[:-1] + levels.count[1:])[:, 0] == 0
    if empty.any():
        # Neither level occurs in this group, so all the rows bridge the step.
        everyone = moments[0]
        for other in range(1, len(moments.count)):
            everyone = everyone.merge(moments[other])
        steps[empty] = level_steps(everyone)[0][empty]
    share = ratio(levels.weight[:, 0], levels.weight.sum())
    influence = np.tri(len(share), len(steps), -1) - (1 - share.cumsum())[:-1]
    on_leaving = np.pad(influence * lower.T, ((0, 0), (0, 1)))
    on_arriving = np.pad(influence * (1 - lower.T), ((0, 0), (1, 0)))
    arriving, leaving, both = np.split(_variance_of_mean(levels), 3, axis=1)
    variance = on_arriving**2 @ arriving + on_leaving**2 @ leaving
    variance += (on_arriving * on_leaving) @ (both - arriving - leaving)
    error = np.sqrt(np.maximum(variance, 0))
    if sums.by_batch is not None:
        error = sums.by_batch.widen(error, group, np.hstack([on_arriving, on_leaving]))

    shown = place_among(plan.grid, plan.edges)
    estimate, error = (influence @ steps)[shown], error[shown]
    spread = np.sqrt(np.split(levels.variance(), 3, axis=1)[0])
    spread[0] = np.nan
    numbers = {
        "estimate": estimate,
        "std_error": error,
        "centered_error": error,
        "spread": spread[shown],
        "missing": missing_level(plan, estimate),
    }
    count = levels.count[shown, 0]
    return maker.curves(
        plan, "ale", group, numbers, x=plan.column.display(plan.grid), count=count, supported=count > 0
    )

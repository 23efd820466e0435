"""Accumulated local effects (Apley and Zhu) of one feature, alone or with others that follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._data.units import Units
from effectlens._engines.engine import Engine, Step
from effectlens._estimators.batch_sums import BatchSums
from effectlens._estimators.crossings import crossings, gap_makers, lenders
from effectlens._estimators.estimator import CurveMaker, missing_level
from effectlens._estimators.joint_ale import JointPlan
from effectlens._moments import MergedByField, Moments, ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints

# The moves across gaps are made in batches of a block's size, or of this many.
_FEWEST_MOVES = 20_000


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
    starts = [_starts(plan, of_plan) for plan, of_plan in zip(plans, bins, strict=True)]
    steps = [
        Step(plan.edge_axis, start) for plan, of_plan in zip(plans, starts, strict=True) for start in of_plan
    ]
    changes = engine.steps(block, steps)
    for narrow_bins, of_plan in zip(bins, starts, strict=True):
        yield narrow_bins.astype(np.intp), [next(changes) for _ in of_plan]


def local_cost(plans: Sequence[FeaturePlan]) -> int:
    """The predictions per row that `local_effects` takes."""
    return int(sum(Ale(tuple(plans)).costs))


@dataclass(frozen=True)
class LocalSums(MergedByField):
    # Groups x bins.
    moments: Moments
    by_batch: BatchSums | None = None
    # Of the moves across gaps, each in the empty bin that it starts from.
    lent: "LocalSums | None" = None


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
    """Gaps show only once all the blocks are summed, so a second run crosses them, if there are any."""

    plans: tuple[FeaturePlan, ...]
    units: Units | None = None
    # If others follow: one for each of `plans`, which are the leaders.
    joints: tuple[JointPlan, ...] = ()

    @classmethod
    def of_joints(cls, joints: tuple[JointPlan, ...], units: Units | None = None) -> "Ale":
        return cls(tuple(joint.leader for joint in joints), units, joints)

    def only(self, index: int) -> "Ale":
        return Ale(self.plans[index : index + 1], self.units, self.joints[index : index + 1])

    @property
    def costs(self) -> list[float]:
        draws = [joint.draws for joint in self.joints] or [1] * len(self.plans)
        return [4 if plan.is_category else 2 * count for plan, count in zip(self.plans, draws, strict=True)]

    def local_effects(self, block: Block, engine: Engine) -> Iterator[tuple[Ints, list[Floats]]]:
        if not self.joints:
            yield from local_effects(self.plans, block, engine)
        for joint in self.joints:
            bins = joint.leader.bins(block)
            yield bins, [joint.changes(block, engine, start) for start in _starts(joint.leader, bins)]

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        for plan, (bins, changes) in zip(self.plans, self.local_effects(block, engine), strict=True):
            yield local_sums(plan, block, bins, changes, self.units)

    def across_gaps(self, index: int, makers: Ints, block: Block, engine: Engine) -> LocalSums | None:
        """The `lent` sums of one plan, from its `makers_of`."""
        plan, sums = self.plans[index], []
        layers = list(crossings(block.cells(plan.bins(block), plan.n_bins), makers))
        rows, cells = np.hstack([np.empty((2, 0), np.intp), *layers])
        for first in range(0, len(rows), size := max(block.n_rows, _FEWEST_MOVES)):
            moved, start = block.take(rows[first : first + size]), cells[first : first + size] % plan.n_bins
            if self.joints:
                change = self.joints[index].changes(moved, engine, start)
            else:
                change = next(engine.steps(moved, [Step(plan.edge_axis, start)]))
            changes = [np.zeros_like(change), change] if plan.is_category else [change]
            sums.append(local_sums(plan, moved, start, changes, self.units))
        return reduce(LocalSums.merge, sums) if sums else None

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for index, (plan, sums) in enumerate(zip(self.plans, partials, strict=True)):
            for group in range(len(sums.moments.count)):
                curves = (_level_curves if plan.is_category else _numeric_curves)(plan, sums, group, maker)
                yield from (replace(c, feature=self.joints[index].name) if self.joints else c for c in curves)


def makers_of(plan: FeaturePlan, counts: Ints) -> Ints:
    """`gap_makers`, from the rows in each group and bin."""
    if len(plan.edges) < 2:
        return np.full(counts.size, -1)
    return gap_makers(counts.reshape(-1, plan.n_bins) > 0, of_levels=plan.is_category)


def _with_lent(sums: LocalSums) -> LocalSums:
    return sums if sums.lent is None else replace(sums, lent=None).merge(sums.lent)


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
    filled = _with_lent(sums)
    moves = filled.moments[group]
    variances = _variance_of_mean(moves, widths)
    if share.all():
        error = np.sqrt(influence**2 @ variances)
    else:
        # Bins that the same rows cross err together.
        starts = np.unique(lenders(share > 0), return_index=True)[1]
        errors = np.sqrt(variances) * (moves.count > 0)
        error = np.linalg.norm(np.add.reduceat(influence[..., None] * errors, starts, axis=1), axis=1)
    if filled.by_batch is not None:
        error = filled.by_batch.widen(error, group, influence, widths)
    return influence @ moves.mean, error


def _variance_of_mean(bins: Moments, widths: Floats | None = None) -> Floats:
    return ratio(bins.borrowed_variance(widths), bins.effective_count)


def _level_curves(plan: FeaturePlan, sums: LocalSums, group: int, maker: CurveMaker) -> Iterator[Curve]:
    levels, filled = sums.moments[group], _with_lent(sums)
    moves, both = filled.moments[group], levels.weight[:-1] + levels.weight[1:]
    # The lower level's share in each step. A move across a gap counts as leaving it.
    is_lent = (levels.count == 0) & (moves.count > 0)
    lower, upper = ratio(levels.weight[:-1], both) + is_lent[:-1], ratio(levels.weight[1:], both)
    arriving, leaving, _ = np.split(moves.mean, 3, axis=1)
    steps = lower * leaving[:-1] + upper * arriving[1:]
    share = ratio(levels.weight[:, 0], levels.weight.sum())
    influence = np.tri(len(share), len(steps), -1) - (1 - share.cumsum())[:-1]
    on_leaving = np.pad(influence * lower.T, ((0, 0), (0, 1)))
    on_arriving = np.pad(influence * upper.T, ((0, 0), (1, 0)))
    arriving, leaving, of_sum = np.split(_variance_of_mean(moves), 3, axis=1)
    variance = on_arriving**2 @ arriving + on_leaving**2 @ (leaving * ~is_lent)
    variance += (on_arriving * on_leaving) @ (of_sum - arriving - leaving)
    # Lent rows make other steps too, so their error is added in full.
    error = np.sqrt(np.maximum(variance, 0)) + np.abs(on_leaving) @ np.sqrt(leaving * is_lent)
    if filled.by_batch is not None:
        error = filled.by_batch.widen(error, group, np.hstack([on_arriving, on_leaving]))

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

"""ALE along one feature while others follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import ScalarColumn, TimeColumn
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.plan import Axis, FeaturePlan
from effectlens._engines.engine import Engine, Move
from effectlens._estimators.ale import numeric_curves
from effectlens._estimators.conditional_mean import conditional_mean
from effectlens._estimators.estimator import CurveMaker
from effectlens._moments import Moments
from effectlens._results.curve import Curve
from effectlens._results.together import Together
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Floats, Ints

_FITTED_ROWS = 50_000


@dataclass(frozen=True)
class Follower:
    column: ScalarColumn
    # Groups x the leader's edges: this column's conditional mean, up to a constant.
    path: Floats
    lowest: float
    highest: float


@dataclass(frozen=True)
class JointPlan:
    leader: FeaturePlan
    followers: tuple[Follower, ...]
    seed: int

    @property
    def name(self) -> Together:
        return Together((self.leader.name, *(follower.column.name for follower in self.followers)))

    def moves(self, block: Block, start: Ints, stop: Ints) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
        """All the members, with each row's leader at the edge `start`, and at the edge `stop`."""
        ends = [(Move(self.leader.edge_axis, start), Move(self.leader.edge_axis, stop))]
        ends += [_follower_ends(self, follower, block, start, stop) for follower in self.followers]
        before, after = zip(*ends, strict=True)
        return before, after


def plan_joint(leader: FeaturePlan, followers: Sequence[ScalarColumn], rows: Block, seed: int) -> JointPlan:
    sample = rows if rows.n_rows <= _FITTED_ROWS else rows.take(sample_rows(rows.ids, _FITTED_ROWS, seed))
    return JointPlan(leader, tuple(_follow(leader, column, sample) for column in followers), seed)


def _follow(leader: FeaturePlan, column: ScalarColumn, block: Block) -> Follower:
    x, y = block.points(leader.column), block.points(column)
    weights = np.ones(block.n_rows) if block.weights is None else block.weights
    bulk = without_far_outliers(sorted_finite(y))
    lowest, highest = bulk[[0, -1]] if len(bulk) else (0.0, 0.0)
    known = (leader.bins(block) >= 0) & (y >= lowest) & (y <= highest)

    def path(rows: Any, otherwise: Floats) -> Floats:
        fitted = conditional_mean(x[rows], y[rows], weights[rows], leader.edges)
        return otherwise if fitted is None else fitted

    paths = [path(known, np.zeros(len(leader.edges)))]
    if block.groups is not None:
        paths = [path(known & (block.groups == group), paths[0]) for group in range(block.n_groups)]
    return Follower(column, np.array(paths), float(lowest), float(highest))


@dataclass(frozen=True)
class JointAle:
    joints: tuple[JointPlan, ...]

    @property
    def costs(self) -> list[float]:
        return [2] * len(self.joints)

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        for joint in self.joints:
            size, changes = joint.leader.n_bins, joint_changes(joint, block, engine)
            cells = block.cells(joint.leader.bins(block), size)
            yield Moments.of(changes, cells, (block.n_groups, size), block.weights)

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for joint, moments in zip(self.joints, partials, strict=True):
            for group in range(len(moments.count)):
                for curve in numeric_curves(joint.leader, moments[group], group, maker):
                    yield replace(curve, feature=joint.name)


def joint_changes(joint: JointPlan, block: Block, engine: Engine) -> Floats:
    """Each row's change across its bin. A row without one goes along with the first."""
    start = np.maximum(joint.leader.bins(block), 0)
    stop = np.minimum(start + 1, len(joint.leader.edges) - 1)
    before, after = (engine.predict(block, moves) for moves in joint.moves(block, start, stop))
    return after - before


def _follower_ends(
    joint: JointPlan, follower: Follower, block: Block, start: Ints, stop: Ints
) -> tuple[Move, Move]:
    """A follower's values at both ends of each row's bin. Missing and infinite values stay."""
    column, edges, groups = follower.column, joint.leader.edges, block.group_codes()
    own = block.points(column)
    step = follower.path[groups, stop] - follower.path[groups, start]
    along = np.nan_to_num(np.interp(block.points(joint.leader.column), edges, np.arange(len(edges))))
    below = along.astype(np.intp)
    lower, upper = follower.path[groups, below], follower.path[groups, np.minimum(below + 1, len(edges) - 1)]
    before = own + (follower.path[groups, start] - lower) - (along - below) * (upper - lower)
    # Sliding a step back into the column's range keeps its length, which clipping would not.
    before = np.clip(before, follower.lowest - np.minimum(step, 0), follower.highest - np.maximum(step, 0))
    # Whole numbers are rounded at random, or steps below one half would all vanish.
    before += (row_keys(block.ids, joint.seed + 1 + column.position) - 0.5) * _granularity(column)

    def move(points: Floats) -> Move:
        points = column.snap(np.clip(points, follower.lowest, follower.highest))
        values, index = np.unique(np.where(np.isfinite(own), points, own), return_inverse=True)
        return Move(Axis(column, values), index)

    return move(before), move(before + step)


def _granularity(column: ScalarColumn) -> float:
    return column.step if isinstance(column, TimeColumn) else float(column.storage.kind in "iu")

"""What is asked of one feature: its path through each group's rows, and its curve as a sum of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from effectlens._data.backing import NumberBacking
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import central_range, distinct, sorted_finite
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._estimators.following import serving_rows
from effectlens._estimators.joint_ale import plan_joint
from effectlens._fitting.planning import REACH
from effectlens._questions.overlap import Overlap, Traits
from effectlens._questions.paths import LevelPath, NumberPath, occupied_edges
from effectlens._results.together import Together
from effectlens._types import Bools, Floats, Label
from effectlens._yardsticks import FEW_VALUES, ROWS_FOR_VALUE

# The share of the rows in about three of the fit's pieces.
_RESOLVED = 0.15
_TAIL_POINTS = 9


@dataclass(frozen=True)
class Step:
    """`per=` as the user gave it, and as a distance between points."""

    given: Any
    length: float


@dataclass(frozen=True)
class NumberQuestion:
    plan: FeaturePlan
    # Each later one is set against the first.
    marks: Floats
    # Whether the user chose them.
    given: bool = False
    step: Step | None = None
    with_missing: bool = False
    followers: tuple[Column, ...] = ()

    @property
    def name(self) -> Label:
        return _name(self.plan, self.followers)

    def _snapped(self, points: Floats) -> Floats:
        assert not isinstance(self.plan.column, CategoryColumn)
        return self.plan.column.snap(points).clip(*self.plan.edges[[0, -1]])

    @cached_property
    def points(self) -> Floats:
        edges = self.plan.edges
        if self.step is None or len(edges) <= FEW_VALUES:
            return np.union1d(edges, self.marks)
        # The tails weigh most in a slope, and one straight piece over each would bend it.
        within_tails = self._snapped(np.linspace(edges[[0, -2]], edges[[1, -1]], _TAIL_POINTS).ravel())
        return np.union1d(edges, np.append(self.marks, within_tails))

    @cached_property
    def heights(self) -> Floats:
        """Points x cells: the curve, from 0 at the first point."""
        steps = max(len(self.points) - 1, 0)
        return np.pad(np.tri(len(self.points), steps, -1), ((0, 0), (0, int(self.with_missing))))

    @property
    def curve(self) -> Floats:
        """ALE's points x cells."""
        return self.heights[self.points.searchsorted(self.plan.edges)]

    def beyond(self, values: Sequence[float], rows: Block) -> "NumberQuestion":
        """The usual range of the rows that have none of these values, if the marks start at one."""
        points = rows.with_target().points(self.plan.column)
        others = sorted_finite(points[~np.isin(points, values)])
        if not np.isin(self.marks[:1], values).any() or not len(others):
            return self
        ends = self._snapped(central_range(others))
        return replace(self, marks=ends) if ends[0] < ends[1] else self

    def is_finer_than_fit(self, rows: Block) -> bool:
        """Whether two marks are so close that the fit would spread a jump between them beyond both."""
        values = sorted_finite(rows.points(self.plan.column))
        ranks = values.searchsorted(self.marks, "left") + values.searchsorted(self.marks, "right")
        return self.step is None and bool(np.abs(ranks[1:] - ranks[0]).min() < 2 * _RESOLVED * len(values))

    def backed(self, rows: Block, *, is_group: bool) -> Bools:
        """The points that a group's rows reach."""
        values = sorted_finite(rows.points(self.plan.column))
        if not is_group or not len(values):
            return np.full(len(self.points), not is_group)
        margin = REACH * (values[-1] - values[0])
        return (self.points >= values[0] - margin) & (self.points <= values[-1] + margin)

    def path(self, rows: Block, traits: Traits | None, seed: int) -> NumberPath:
        plan, joint, edges, x = self.plan, None, self.plan.edges, rows.points(self.plan.column)
        if len(edges) > 1:
            has_all = rows.having(column for column in self.followers if column.kind != "category")
            edges = occupied_edges(edges, x[serving_rows(edges, x, has_all, ~np.isnan(x))])
        if self.followers and len(self.points):
            joint = plan_joint(replace(plan, edges=self.points), self.followers, rows, seed)
        has_two = joint is None and len(self.points) == 2
        overlap = Overlap.of(plan.column, self.points[None], traits, rows) if has_two else None
        return NumberPath(plan.column, self.points, edges, self.with_missing, joint, overlap)


@dataclass(frozen=True)
class LevelQuestion:
    plan: FeaturePlan
    # Each later level is set against the first.
    marks: Floats
    given: bool = False
    # Whether the curve is wanted too.
    walked: bool = False
    followers: tuple[Column, ...] = ()

    @property
    def name(self) -> Label:
        return _name(self.plan, self.followers)

    @cached_property
    def _pairs(self) -> Floats:
        against_base = [(self.marks[0], level) for level in self.marks[1:]]
        walk = zip(self.plan.edges[:-1], self.plan.edges[1:], strict=True) if self.walked else ()
        return np.array([*against_base, *walk]).reshape(-1, 2)

    @property
    def n_contrasts(self) -> int:
        return max(len(self.marks) - 1, 0)

    @property
    def curve(self) -> Floats:
        """The levels as shown x cells: ALE's walk."""
        walk = np.pad(
            np.tri(len(self.plan.edges), len(self.plan.edges) - 1, -1), ((0, 0), (self.n_contrasts, 0))
        )
        return walk[place_among(self.plan.grid, self.plan.edges)]

    @property
    def against_base(self) -> Floats:
        """The levels as shown x cells: each level's contrast."""
        return np.eye(len(self.marks), len(self._pairs), -1)[place_among(self.plan.grid, self.marks)]

    def counts(self, rows: Block) -> Floats:
        """By level."""
        assert isinstance(self.plan.column, CategoryColumn)
        points = rows.points(self.plan.column)
        known = np.isfinite(points)
        return np.bincount(
            points[known].astype(np.intp), rows.multiples[known], len(self.plan.column.levels)
        ).astype(float)

    def path(self, rows: Block, traits: Traits | None, seed: int) -> LevelPath:
        """Without `traits` no contrast keeps to an overlap."""
        column, pairs = self.plan.column, self._pairs
        if self.followers and len(pairs):
            joint = plan_joint(replace(self.plan, edges=pairs.ravel()), self.followers, rows, seed)
            return LevelPath(column, pairs, joint=joint)
        # The curve's walk is ALE's, so its cells are given as pairs that no row has.
        asked = np.where(np.arange(len(pairs))[:, None] < self.n_contrasts, pairs, -1)
        return LevelPath(column, pairs, Overlap.of(column, asked, traits, rows))


Question: TypeAlias = NumberQuestion | LevelQuestion


def pinned_range(points: Floats, rows: int = ROWS_FOR_VALUE) -> Floats:
    """Beyond it, a row or two would set the curve."""
    ordered = sorted_finite(points)
    rank = min(rows - 1, len(ordered) // 50)
    return ordered[[rank, -1 - rank]] if len(ordered) else np.full(2, np.nan)


def _name(plan: FeaturePlan, followers: Sequence[Column]) -> Label:
    return Together((plan.name, *(column.name for column in followers))) if followers else plan.name


def usual_question(
    plan: FeaturePlan,
    rows: Block,
    followers: Sequence[Column] = (),
    *,
    with_curve: bool = False,
    not_base: Sequence[float] = (),
) -> Question:
    """A number from its 5th to its 95th percentile and to missing; each level against the commonest."""
    rows = rows.with_target()
    if not plan.is_category:
        with_missing = plan.has_missing and bool(len(plan.edges)) and not followers
        return NumberQuestion(
            plan, _usual_range(plan, rows), with_missing=with_missing, followers=tuple(followers)
        )
    question = LevelQuestion(plan, plan.grid, walked=with_curve, followers=tuple(followers))
    counts = np.bincount(
        place_among(rows.points(plan.column), plan.grid) + 1, rows.weights, len(plan.grid) + 1
    )[1:]
    is_known = np.array([label is not None for label in plan.column.display(plan.grid)])
    base = int(np.argmax(counts * (is_known & ~np.isin(plan.grid, [*plan.pooled, *not_base]))))
    return replace(question, marks=np.append(plan.grid[base], np.delete(plan.grid, base)))


def _usual_range(plan: FeaturePlan, rows: Block) -> Floats:
    if len(plan.edges) < 2:
        return np.empty(0)
    assert not isinstance(plan.column, CategoryColumn)
    points = rows.points(plan.column)
    ordered = sorted_finite(np.where(plan.bins(rows) >= 0, points, np.nan))
    if not len(ordered):
        # The sample of a Dask frame can lack every value of a sparse column.
        return plan.edges[[0, -1]]
    ends = central_range(sorted_finite(points)).clip(plan.edges[0], plan.edges[-1])
    if ends[0] == ends[1]:
        # Nearly all rows tie, so the others say how far to go.
        others = ordered[ordered != ends[0]]
        wider = central_range(others) if len(others) else plan.edges[[0, -1]]
        ends = np.array([min(ends[0], wider[0]), max(ends[1], wider[1])])
    values = distinct(ordered)
    by_group = list(map(sorted_finite, rows.by_group(points))) if rows.groups is not None else []
    if rows.witnesses is not None and len(shown := NumberBacking.of(plan.column, rows).shown):
        ends, values = ends.clip(shown[0], shown[-1]), shown
        members = (np.flatnonzero(rows.groups == group) for group in range(len(by_group)))
        by_group = [NumberBacking.of(plan.column, rows.take(group)).shown for group in members]
    if by_group:
        ranges = [group[[0, -1]] for group in by_group if len(group) > 1]
        shared = np.array([max([ends[0], *(r[0] for r in ranges)]), min([ends[1], *(r[1] for r in ranges)])])
        ends = shared if shared[1] - shared[0] >= (ends[1] - ends[0]) / 4 else ends
    if len(values) <= FEW_VALUES:
        ends = values[np.abs(values - ends[:, None]).argmin(axis=1)]
    ends = plan.column.snap(ends)
    return ends if ends[0] < ends[1] else plan.edges[[0, -1]]

"""How other features follow the one that ALE walks along."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column, TimeColumn
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Case, Engine, Move, moves_to
from effectlens._estimators.clouds import AlongClouds
from effectlens._estimators.following import AcrossLevels, AlongNumber
from effectlens._results.together import Together
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Floats, Ints

_FITTED_ROWS = 50_000
# Where rows change state by chance, a small table's rows each move several times, to reach this many.
_MOVES, _MOST_DRAWS = 8000, 16


@dataclass(frozen=True)
class JointPlan:
    leader: FeaturePlan
    followers: tuple[Column, ...]
    # By group.
    routes: tuple[AlongNumber | AlongClouds | AcrossLevels, ...]
    draws: int
    seed: int
    # That a route was fitted to, on average.
    n_rows: float

    @property
    def name(self) -> Together:
        return Together((self.leader.name, *(column.name for column in self.followers)))

    @property
    def segments(self) -> int:
        """The most that a follower's course has, or 0 if they take the values of real rows."""
        return max(route.segments for route in self.routes)

    def drawn_once(self) -> "JointPlan":
        """For a sample, which gains more from other rows than from repeats."""
        return replace(self, draws=1)

    def moves(
        self, block: Block, start: Ints, stop: Ints, draw: int = 0, among: Ints | slice = slice(None)
    ) -> tuple[tuple[Move, ...], tuple[Move, ...]]:
        """All the members, with each row's leader at the edge `start`, and at the edge `stop`."""
        x, ids = block.points(self.leader.column)[among], block.ids[among]
        values = np.array([block.points(column)[among] for column in self.followers])
        luck = (row_keys(ids, self.seed + 1) + draw) / self.draws
        ends = np.empty((2, *values.shape))
        for group, route in enumerate(self.routes):
            rows = slice(None) if block.groups is None else block.groups[among] == group
            ends[:, :, rows] = route.ends(x[rows], values[:, rows], start[rows], stop[rows], luck[rows])
        before, after = (
            (
                Move(self.leader.edge_axis, edge),
                *(self._move(ids, *follower) for follower in zip(self.followers, end, strict=True)),
            )
            for edge, end in zip((start, stop), ends, strict=True)
        )
        return before, after

    def changes(self, block: Block, engine: Engine, start: Ints) -> Floats:
        """As `Engine.steps`: each row's change from the edge `start` to the next, or 0 for a start of -1."""
        ends = (self.moves(block, start.clip(0), start + 1, draw) for draw in range(self.draws))
        rows = np.arange(block.n_rows)
        predicted = engine.predictions(block, [Case(rows, moves) for pair in ends for moves in pair])
        return np.mean([after - before for before, after in zip(predicted, predicted, strict=True)], axis=0)

    def _move(self, ids: Ints, column: Column, points: Floats) -> Move:
        if isinstance(column, CategoryColumn):
            # A level that the plan's rows lack cannot be written.
            points = np.nan_to_num(points)
        else:
            # Whole numbers are rounded at random, or steps below one half would all vanish.
            grain = column.step if isinstance(column, TimeColumn) else float(column.storage.kind in "iu")
            points = column.snap(points + (row_keys(ids, self.seed + 2 + column.position) - 0.5) * grain)
        return moves_to(column, points)


def _is_switch(edges: Floats, x: Floats, values: Floats) -> bool:
    """Whether a flag says if a follower has a value at all. Along a number, gaps would stay as they are."""
    if len(edges) != 2 or (edges % 1).any() or not np.array_equal(np.unique(x), edges):
        return False
    off, on = (np.isnan(values[:, x == edge]).all(axis=1) for edge in edges)
    return bool((off != on).any())


def plan_joint(leader: FeaturePlan, followers: Sequence[Column], rows: Block, seed: int) -> JointPlan:
    block = rows if rows.n_rows <= _FITTED_ROWS else rows.take(sample_rows(rows.ids, _FITTED_ROWS, seed))
    x, values = block.points(leader.column), np.array([block.points(column) for column in followers])
    weights = np.ones(block.n_rows) if block.weights is None else block.weights
    known = np.isfinite(x) if leader.is_category else leader.bins(block) >= 0

    def route(chosen: Any) -> AlongNumber | AlongClouds | AcrossLevels:
        if leader.is_category or _is_switch(leader.edges, x[chosen], values[:, chosen]):
            return AcrossLevels.of(leader.edges, x[chosen], values[:, chosen], weights[chosen])
        seen = (followers, x[chosen], values[:, chosen], weights[chosen])
        plain = AlongNumber.of(leader.edges, *seen)
        return AlongClouds.of(plain, *seen) or plain

    groups = (known & (block.group_codes() == group) for group in range(block.n_groups))
    routes = tuple(route(members if len(np.unique(x[members])) > 1 else known) for members in groups)
    repeats = any(planned.is_random for planned in routes)
    draws = int(np.clip(_MOVES // rows.n_rows, 1, _MOST_DRAWS)) if repeats else 1
    return JointPlan(leader, tuple(followers), routes, draws, seed, known.sum() / len(routes))

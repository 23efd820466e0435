"""The moves whose mean effects make up a curve or a contrast. The model and the reference make the same ones.

A path is a list of cells. A cell is one move, such as across a bin or from one level to another, and the rows
that make it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column, missing_point
from effectlens._data.grids import bin_of
from effectlens._data.plan import Axis
from effectlens._engines.engine import Move, Step, joined_moves
from effectlens._estimators.crossings import crossings, lenders
from effectlens._estimators.joint_ale import JointPlan
from effectlens._questions.overlap import Overlap
from effectlens._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Layer:
    """Some of a block's rows, each making one move."""

    rows: Ints
    cells: Ints
    # For those rows. No moves leave them as they are.
    before: tuple[Move, ...]
    after: tuple[Move, ...]
    # How much each row counts, beside its weight.
    shares: Floats | None = None
    # Where a level's rows lend their values to the other's: whether each row really is at the later end.
    lends_after: Bools | None = None

    def weights(self, block: Block) -> Floats:
        weights = np.ones(len(self.rows)) if block.weights is None else block.weights[self.rows]
        return weights if self.shares is None else weights * self.shares

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    def among(self, kept: Ints | Bools) -> "Layer":
        before, after = (tuple(move.among(kept) for move in end) for end in (self.before, self.after))
        return Layer(before=before, after=after, **{name: part[kept] for name, part in self._arrays.items()})

    def shares_axes_with(self, other: "Layer") -> bool:
        mine, theirs = ([id(move.axis) for move in (*each.before, *each.after)] for each in (self, other))
        return mine == theirs

    @staticmethod
    def joined(layers: Sequence["Layer"]) -> "Layer":
        """Of layers with the same axes. A row may then make several moves."""
        before, after = (joined_moves(getattr(each, end) for each in layers) for end in ("before", "after"))
        arrays = {name: np.concatenate([each._arrays[name] for each in layers]) for name in layers[0]._arrays}
        return Layer(before=before, after=after, **arrays)

    def as_step(self, block: Block) -> Step | None:
        """The engines' quicker form, where one column goes to the next point of its axis."""
        if len(self.before) != 1:
            return None
        start = np.full(block.n_rows, -1)
        start[self.rows] = self.before[0].index
        return Step(self.before[0].axis, start)


@dataclass(frozen=True)
class NumberPath:
    """A cell from each point to the next, then perhaps one from the known values to missing.

    Points may lie between ALE's edges. All the rows of a bin cross each stretch within it, so that no cell is
    empty and the cells of a bin add up to its local effect.
    """

    column: Column
    points: Floats
    # Each bin between these holds rows.
    edges: Floats
    with_missing: bool = False
    # For a group that moves together, planned on `points`.
    joint: JointPlan | None = None
    # For two values, of which one is rare and unlike the other.
    overlap: Overlap | None = None
    # The columns that go missing with it.
    gone_too: tuple[Column, ...] = ()

    @property
    def n_steps(self) -> int:
        return max(len(self.points) - 1, 0)

    @property
    def n_cells(self) -> int:
        return self.n_steps + self.with_missing

    @property
    def columns(self) -> tuple[Column, ...]:
        return (self.column, *(self.joint.followers if self.joint else ()), *self.gone_too)

    @cached_property
    def _axes(self) -> tuple[Axis, ...]:
        gaps = (Axis(column, np.array([missing_point(column)])) for column in (self.column, *self.gone_too))
        return Axis(self.column, self.points), *gaps

    @property
    def _makers(self) -> Ints:
        """By stretch: its bin. Those beyond the edges belong to the outer ones."""
        return self.edges[1:-1].searchsorted(self.points[1:])

    @property
    def shares(self) -> Floats:
        return np.append(1 / np.bincount(self._makers)[self._makers], 1)[: self.n_cells]

    def layers(self, block: Block) -> Iterator[Layer]:
        values, (axis, *gaps) = block.points(self.column), self._axes
        if self.n_steps:
            for rows, cells in crossings(bin_of(values, self.edges), self._makers):
                if self.joint is None:
                    is_later = values[rows] > self.points[0]
                    shares = self.overlap.shares(block, rows, cells, is_later) if self.overlap else None
                    yield Layer(rows, cells, (Move(axis, cells),), (Move(axis, cells + 1),), shares)
                    continue
                for draw in range(draws := self.joint.draws):
                    moves = self.joint.moves(block, cells, cells + 1, draw, rows)
                    lends_after = None if self.joint.segments else values[rows] > self.points[0]
                    yield Layer(rows, cells, *moves, np.full(len(rows), 1 / draws), lends_after)
        if self.with_missing:
            rows = np.flatnonzero(np.isfinite(values) & block.having(gap.column for gap in gaps))
            gone = tuple(Move(gap, np.zeros_like(rows)) for gap in gaps)
            yield from [Layer(rows, np.full(len(rows), self.n_steps), (), gone)] * bool(len(rows))


@dataclass(frozen=True)
class LevelPath:
    """A cell for each pair of levels, made by the rows that have either."""

    column: Column
    # Cells x 2: from which level to which.
    pairs: Floats
    # If the levels of some pairs hardly overlap.
    overlap: Overlap | None = None
    # For a group that moves together, planned on the pairs' levels in a row.
    joint: JointPlan | None = None

    @property
    def n_cells(self) -> int:
        return len(self.pairs)

    @property
    def columns(self) -> tuple[Column, ...]:
        return (self.column, *(self.joint.followers if self.joint else ()))

    @property
    def on_overlap(self) -> Bools:
        return np.zeros(self.n_cells, bool) if self.overlap is None else self.overlap.is_poor

    @cached_property
    def _axis(self) -> Axis:
        return Axis(self.column, self.pairs.ravel())

    def layers(self, block: Block) -> Iterator[Layer]:
        ends, values = self.pairs.astype(np.intp).ravel(), block.points(self.column)
        levels = np.nan_to_num(values, nan=-1).astype(np.intp)
        for rows, sides in crossings(levels, ends):
            cells = sides // 2
            if self.joint is not None:
                moves = self.joint.moves(block, 2 * cells, 2 * cells + 1, among=rows)
                yield Layer(rows, cells, *moves, lends_after=sides % 2 == 1)
                continue
            before, after = (Move(self._axis, 2 * cells + end) for end in (0, 1))
            shares = self.overlap.shares(block, rows, cells, sides % 2 == 1) if self.overlap else None
            yield Layer(rows, cells, (before,), (after,), shares)


@dataclass(frozen=True)
class Paths:
    """The cells of several numbers, each moving alone, so that their errors are known together."""

    parts: tuple[NumberPath, ...]
    joint: JointPlan | None = None
    overlap: Overlap | None = None

    @property
    def column(self) -> Column:
        return self.parts[0].column

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(part.column for part in self.parts)

    @property
    def n_cells(self) -> int:
        return sum(part.n_cells for part in self.parts)

    def layers(self, block: Block) -> Iterator[Layer]:
        for part, first in zip(
            self.parts, np.cumsum([0, *(part.n_cells for part in self.parts)]), strict=False
        ):
            yield from (replace(layer, cells=layer.cells + first) for layer in part.layers(block))


Path: TypeAlias = NumberPath | LevelPath | Paths


def occupied_edges(edges: Floats, values: Floats) -> Floats:
    """The edges that are left when each bin without rows joins the one whose rows cross it."""
    occupied = np.bincount(bin_of(values, edges) + 1, minlength=len(edges))[1:] > 0
    return edges[np.concatenate([[True], np.diff(lenders(occupied)) > 0, [True]])]

"""One column's term in an additive model: a broken line, or a value per level."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import count_below, distinct, sorted_finite, without_far_outliers
from effectlens._data.plan import place_among
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import FEWEST_SETS, ROWS_FOR_VALUE

# Extra knots, because one straight piece over a whole tail bends the fit next to it.
_TAIL_QUANTILES = (0.005, 0.02, 0.98, 0.995)
_MANY_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Term:
    """The term is `basis(points) @ transform @ coefficients`.

    The basis has a function per knot or level, and a last one for gaps, infinities and other levels.
    The last `n_bends` coefficients are changes of slope, rotated to run from the broadest shape to the
    finest, which smoothing shrinks toward zero. The `n_slopes` before them are slopes per SD.
    """

    column: Column
    knots: Floats
    transform: Floats
    n_bends: int
    n_slopes: int = 0
    # How far the outer pieces run on. Beyond that, and by default beyond the knots, the term is level.
    reach: tuple[float, float] | None = None
    # Steps, cycles and a surface's side are a column's further terms. Heights and a walk are of no column.
    role: Literal["column", "steps", "cycle", "surface", "ties", "clock"] = "column"
    read: Callable[[Block], Floats] | None = None
    # For heights that stay put: the columns which decide them.
    ties: tuple[Column, ...] = ()

    def points(self, block: Block) -> Floats:
        return block.points(self.column) if self.read is None else self.read(block)

    @property
    def size(self) -> int:
        return self.transform.shape[1]

    @cached_property
    def transposed(self) -> Any:
        """Of the transform. That of many levels only picks some, which is far quicker as a sparse matrix."""
        is_sparse = self.column.kind == "category" and self.size > _MANY_LEVELS
        return sparse.csr_array(self.transform.T) if is_sparse else self.transform.T

    @property
    def marks_sets(self) -> bool:
        return self.column.kind == "category" and self.size >= FEWEST_SETS

    def entries(self, points: Floats) -> tuple[Ints, Floats]:
        """Points x 2: the two basis functions that each point touches, and their values there."""
        other = len(self.knots)
        if isinstance(self.column, CategoryColumn):
            below, toward_next = place_among(points, self.knots) % (other + 1), np.zeros(len(points))
        elif other < 2:
            below, toward_next = np.where(np.isfinite(points), 0, other), np.zeros(len(points))
        else:
            inside, is_missing = points.clip(*self._ends), ~np.isfinite(points)
            below = count_below(inside, np.nextafter(self.knots[1:-1], -np.inf))
            toward_next = (inside - self.knots[below]) / np.diff(self.knots)[below]
            below[is_missing], toward_next[is_missing] = other, 0
        functions = np.column_stack([below, np.minimum(below + 1, other)])
        return functions, np.column_stack([1 - toward_next, toward_next])

    @property
    def _ends(self) -> tuple[float, float]:
        return self.reach or (self.knots.min(initial=np.inf), self.knots.max(initial=-np.inf))

    def basis(self, points: Floats) -> sparse.csr_array:
        return rows_of(*self.entries(points), len(self.knots) + 1)

    def on(self, block: Block) -> sparse.csr_array:
        """The basis of a block's rows, which the block keeps."""
        if self not in block.derived:
            block.derived[self] = self.basis(self.points(block))
        return block.derived[self]

    def beyond(self, points: Floats) -> Bools:
        """The rows without a value of their own: far outliers, or the levels that are pooled."""
        if isinstance(self.column, CategoryColumn):
            return place_among(points, self.knots) < 0
        return np.isfinite(points) & ((points < self._ends[0]) | (points > self._ends[1]))

    def design(self, points: Floats) -> Floats:
        return self.basis(points) @ self.transform


def rows_of(columns: NDArray[np.integer[Any]], values: Floats, width: int) -> sparse.csr_array:
    """A sparse matrix from the same number of entries in every row."""
    starts = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return sparse.csr_array((values.ravel(), columns.ravel().astype(np.int32), starts), (len(values), width))


def make_term(
    column: Column,
    points: Floats,
    pieces: int,
    most_levels: int,
    reach: tuple[float, float] | None = None,
    *,
    shrunk: bool = False,
) -> Term:
    """`pieces` is the number of straight pieces between quantiles; 1 gives a straight line.

    For a fit that is `shrunk`, a second slope is in the tamed value, so that a skewed column's effect is not
    held to a line that its tail has set.
    """
    if isinstance(column, CategoryColumn):
        counts = np.bincount(points.astype(np.intp), minlength=len(column.levels))
        frequent = np.argsort(-counts, kind="stable")[: min(most_levels, np.count_nonzero(counts))]
        count = len(frequent) + (counts[frequent].sum() < len(points))
        # Without shrinkage the commonest level is the baseline. With it, that one would draw the others.
        transform = np.eye(len(frequent) + 1)[:, int(not shrunk or count < 3) : count]
        return Term(column, frequent.astype(float), transform, 0)
    ordered = without_far_outliers(sorted_finite(points))
    knots = _knots(ordered, pieces)
    parts = [np.eye(len(knots) + 1)[:, -1:]] if not np.isfinite(points).all() and len(knots) else []
    lines = [(knots - ordered.mean()) / ordered.std()] if len(knots) > 1 else []
    if shrunk and len(knots) > 2:
        in_rows = tamed(ordered, ordered)
        lines.append((tamed(knots, ordered) - in_rows.mean()) / in_rows.std())
    if lines:
        parts.append(np.pad(np.column_stack([*lines, _shapes(knots)]), ((0, 1), (0, 0))))
    transform = np.hstack([np.empty((len(knots) + 1, 0)), *parts])
    return Term(column, knots, transform, max(len(knots) - 2, 0), len(lines), reach)


def tamed(values: Floats, ordered: Floats) -> Floats:
    """Straight through the bulk of the sorted `ordered`, and logarithmic in a long tail."""
    low, middle, high = ordered[(np.array([0.1, 0.5, 0.9]) * len(ordered)).astype(np.intp)]
    return np.arcsinh((values - middle) / ((high - low) or ordered.std() or 1.0))


def _knots(ordered: Floats, pieces: int) -> Floats:
    values = distinct(ordered)
    # Hours and the like get a knot at every value.
    if len(values) <= pieces + 1 + pieces // 2:
        return values
    quantiles = np.linspace(0, 1, pieces + 1)
    tails = [q for q in _TAIL_QUANTILES if pieces > 4 and min(q, 1 - q) * len(ordered) >= ROWS_FOR_VALUE]
    knots = np.unique(np.quantile(ordered, [*quantiles, *tails], method="nearest"))
    lost = pieces + 1 - len(knots)
    if lost > pieces / 2:
        # One value holds most rows; spend its knots on the others.
        knots = np.union1d(knots, np.quantile(values, np.linspace(0, 1, lost + 1), method="nearest"))
    return knots


def _shapes(knots: Floats) -> Floats:
    """Knots x bends: orthogonal shapes, whose prior lies between that of a spline and a random walk."""
    _, sizes, shapes = np.linalg.svd(_bends(knots), full_matrices=False)
    return (shapes.T / sizes)[:, ::-1] * np.sqrt(np.arange(1, len(sizes) + 1))


def _bends(knots: Floats) -> Floats:
    """From values at the knots to changes of slope, each times the local knot spacing.

    The spacing lets a curve bend more quickly where rows are dense, which skewed columns need.
    """
    widths = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / widths[:, None]
    return np.diff(slopes, axis=0) * np.minimum(widths[:-1], widths[1:])[:, None]

"""From a path's cells to each row's height on the curve, and to the variance of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from effectlens._data.block import Block
from effectlens._data.columns import Column, is_missing
from effectlens._data.units import Units
from effectlens._fitting.hats import Hats
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._questions.questions import NumberQuestion, Question
from effectlens._types import Bools, Floats
from effectlens._yardsticks import ROWS_FOR_VALUE

_TAIL = 0.025


@dataclass(frozen=True)
class Heights:
    """A question's curve, or the sum of several, as a height for each row."""

    terms: tuple[Term, ...]
    # The terms' basis functions x cells.
    heights: Floats
    # The columns whose gaps stand at the mean, though they may matter.
    uncounted: tuple[Column, ...]

    @classmethod
    def of(cls, question: Question, rows: Block, n_cells: int, *, with_gaps: bool) -> "Heights":
        column = question.plan.column
        with_gaps &= getattr(question, "with_missing", True)
        if isinstance(question, NumberQuestion):
            knots, heights = question.points, question.heights
        else:
            knots, heights = question.marks, np.eye(len(question.marks), n_cells, -1)
            is_known = question.counts(rows)[knots.astype(np.intp)] >= ROWS_FOR_VALUE
            is_known &= with_gaps | ~is_missing(column, knots)
            knots, heights = knots[is_known], heights[is_known]
        term = Term(column, knots, np.empty((0, 0)), 0)
        mass = (shares_of(rows) @ term.on(rows))[:-1]
        mean = ratio(mass, mass.sum()) @ heights
        # Rare levels stand at the mean, and so do missing values unless they count.
        missing = mean + np.eye(n_cells)[-1] * (with_gaps and isinstance(question, NumberQuestion))
        return cls((term,), np.vstack([heights, missing]), () if with_gaps else (column,))

    @classmethod
    def added(cls, parts: Sequence["Heights"]) -> "Heights":
        return cls(
            tuple(term for part in parts for term in part.terms),
            block_diag(*(part.heights for part in parts)),
            tuple(column for part in parts for column in part.uncounted),
        )

    def basis(self, rows: Block) -> sparse.csr_array:
        first, *others = (term.on(rows) for term in self.terms)
        return sparse.hstack([first, *others], "csr") if others else first

    def root(self, rows: Block) -> Floats:
        """Readouts x cells, whose squares add up to the variance over the rows."""
        gram = Hats.of(self.terms, [term.points(rows) for term in self.terms], rows.n_rows).gram(
            shares_of(rows)
        )
        # Each term's functions add up to 1.
        mass = gram.sum(axis=1) / len(self.terms)
        values, vectors = np.linalg.eigh(gram - np.outer(mass, mass))
        return (vectors * np.sqrt(values.clip(0))) @ vectors.T @ self.heights

    def left_to_gaps(self, rows: Block, output: int) -> float:
        """The target's variance between the rows with uncounted gaps and the others."""
        assert rows.y is not None
        y = rows.y[:, output]
        sides, weights = rows.having(self.uncounted).astype(np.intp), shares_of(rows) * np.isfinite(y)
        shares, sums = (
            np.bincount(sides, weights * each, 2) / (weights.sum() or 1) for each in (1, np.nan_to_num(y))
        )
        return float(shares.prod() * np.diff(ratio(sums, shares))[0] ** 2)

    def pools(self, rows: Block) -> Bools:
        """The rows whose level is too rare for a height."""
        term = self.terms[0]
        is_level = rows.having([term.column]) & (term.column.kind == "category")
        return is_level & term.beyond(term.points(rows))

    def bulk(self, rows: Block) -> Bools:
        """All the rows but those in the tails of the first column, if it is a number."""
        points = self.terms[0].points(rows)
        if self.terms[0].column.kind == "category" or np.isnan(points).all():
            return np.ones(rows.n_rows, bool)
        low, high = np.nanquantile(points, [_TAIL, 1 - _TAIL], method="nearest")
        return ~((points < low) | (points > high))

    def unevenness(
        self, rows: Block, cells: Floats, clusters: Units | None, among: Bools | bool = True
    ) -> float:
        """The standard error of the variance, as a share of it, were the rows or clusters drawn again."""
        heights, weights = self.basis(rows) @ (self.heights @ cells), shares_of(rows) * among
        weights = ratio(weights, weights.sum())
        squares = (heights - weights @ heights) ** 2
        relative = ratio(squares, weights @ squares, 1.0) - 1
        errors = weights * relative
        return float(
            np.linalg.norm(clusters.sums(rows, errors) if clusters else errors / np.sqrt(rows.multiples))
        )


def shares_of(rows: Block) -> Floats:
    return (
        np.full(rows.n_rows, 1 / rows.n_rows) if rows.weights is None else rows.weights / rows.weights.sum()
    )

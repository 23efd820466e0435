"""From a path's cells to each row's height on the curve, and to the variance of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from effectlens._data.block import Block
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

    @classmethod
    def of(cls, question: Question, rows: Block, n_cells: int) -> "Heights":
        column = question.plan.column
        if isinstance(question, NumberQuestion):
            knots, heights = question.points, question.heights
        else:
            knots, heights = question.marks, np.eye(len(question.marks), n_cells, -1)
            is_known = question.counts(rows)[knots.astype(np.intp)] >= ROWS_FOR_VALUE
            knots, heights = knots[is_known], heights[is_known]
        term = Term(column, knots, np.empty((0, 0)), 0)
        mass = (shares_of(rows) @ term.on(rows))[:-1]
        mean = ratio(mass, mass.sum()) @ heights
        # Rare levels stand at the mean, and so do missing values unless they were asked about.
        missing = mean + np.eye(n_cells)[-1] * getattr(question, "with_missing", False)
        return cls((term,), np.vstack([heights, missing]))

    @classmethod
    def added(cls, parts: Sequence["Heights"]) -> "Heights":
        return cls(
            tuple(term for part in parts for term in part.terms),
            block_diag(*(part.heights for part in parts)),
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

    def along_ranks(self, rows: Block) -> tuple[Floats, Bools]:
        """1 x cells: the covariance with the first column's rank, which the SD is at least. And the rows
        that count in it, which are all but its tails."""
        ranks, shares = pd.Series(self.terms[0].points(rows)).rank(pct=True).to_numpy(), shares_of(rows)
        inside = np.abs(ranks - 0.5) < 0.5 - _TAIL
        scores = np.where(inside, ranks - ratio(shares[inside] @ ranks[inside], shares @ inside), 0)
        readout = ratio(shares * scores, np.sqrt(shares @ scores**2)) @ self.basis(rows) @ self.heights
        return readout[None], inside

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

"""Products with a basis in which every term has two neighbouring functions on each row.

Taken a pair of terms at a time, the sums stay in the processor's nearest cache. Importing this loads numba.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import float64, intp, uint32, uint64
from numpy.typing import NDArray
from scipy import sparse

from effectlens._engines.tree.compiling import kernel, reads, writes
from effectlens._engines.tree.vectors import STRIP, add_strip, add_times_pair
from effectlens._fitting.terms import Term, rows_of
from effectlens._types import Floats, Ints

_BASIS = (reads(uint32, 2), reads(float64, 2), reads(intp))
_CACHED_ROWS = 512


@kernel(*_BASIS, reads(float64), writes(float64), writes(float64), writes(float64, 2))
def _add_gram(
    firsts: Any, values: Any, bounds: Any, weights: Any, weighted: Any, cells: Any, total: Any
) -> None:
    for one in range(len(firsts)):
        lines, heights, start = firsts[one], values[one], bounds[one]
        for row in range(len(weights)):
            low, high, line = (
                weights[row] * heights[2 * row],
                weights[row] * heights[2 * row + 1],
                start + lines[row],
            )
            weighted[4 * row] = weighted[4 * row + 1] = low
            weighted[4 * row + 2] = weighted[4 * row + 3] = high
            total[line, line] += low * heights[2 * row]
            total[line, line + 1] += low * heights[2 * row + 1]
            total[line + 1, line + 1] += high * heights[2 * row + 1]
        for line in range(start, bounds[one + 1] - 1):
            total[line + 1, line] = total[line, line + 1]
        for other in range(one + 1, len(firsts)):
            columns, theirs, width = firsts[other], values[other], bounds[other + 1] - bounds[other]
            size = 4 * width * (bounds[one + 1] - start)
            # Rows of one level would each wait for the last one's sum, so they take turns at a few copies.
            turns = 3 * (4 * size < len(weights))
            for place in range(size * (turns + 1)):
                cells[place] = 0.0
            for row in range(len(weights)):
                cell = size * (row & turns) + 4 * (lines[row] * width + columns[row])
                add_times_pair(cells, cell, weighted, 4 * row, theirs, 2 * row)
            for turn in range(1, turns + 1):
                for place in range(uint64(size)):
                    cells[place] += cells[uint64(turn * size) + place]
            for line in range(bounds[one + 1] - start):
                for place in range(4 * width):
                    mine, column = start + line + (place >> 1 & 1), bounds[other] + (place >> 2) + (place & 1)
                    total[mine, column] += cells[4 * line * width + place]
            for column in range(bounds[other], bounds[other + 1]):
                for line in range(start, bounds[one + 1]):
                    total[column, line] = total[line, column]


@kernel(*_BASIS, reads(float64, 2), writes(float64), writes(float64), writes(float64))
def _add_quadratic_forms(
    firsts: Any, values: Any, bounds: Any, matrix: Any, sums: Any, cells: Any, forms: Any
) -> None:
    for one in range(len(firsts)):
        lines, heights, start = firsts[one], values[one], bounds[one]
        for place in range(len(sums)):
            sums[place] = 0.0
        for other in range(one + 1, len(firsts)):
            columns, theirs, width = firsts[other], values[other], bounds[other + 1] - bounds[other]
            for line in range(bounds[one + 1] - start):
                for place in range(4 * width):
                    column = bounds[other] + (place >> 2) + (place & 1)
                    cells[4 * line * width + place] = matrix[start + line + (place >> 1 & 1), column]
            for row in range(len(forms)):
                add_times_pair(sums, 4 * row, cells, 4 * (lines[row] * width + columns[row]), theirs, 2 * row)
        for row in range(len(forms)):
            low, high, line = heights[2 * row], heights[2 * row + 1], start + lines[row]
            with_low = 2 * (sums[4 * row] + sums[4 * row + 1] + high * matrix[line, line + 1])
            with_high = 2 * (sums[4 * row + 2] + sums[4 * row + 3]) + high * matrix[line + 1, line + 1]
            forms[row] += low * (with_low + low * matrix[line, line]) + high * with_high


@kernel(*_BASIS, reads(float64, 2), writes(float64, 2))
def _add_times(firsts: Any, values: Any, bounds: Any, coefficients: Any, totals: Any) -> None:
    for term in range(len(firsts)):
        lines, heights = firsts[term], values[term]
        for output in range(len(totals)):
            factors, total = coefficients[output, bounds[term] :], totals[output]
            for row in range(len(lines)):
                line = uint64(lines[row])
                total[row] += (
                    heights[2 * row] * factors[line] + heights[2 * row + 1] * factors[line + uint64(1)]
                )


@kernel(*_BASIS, reads(float64, 2), writes(float64, 2))
def _add_moments(firsts: Any, values: Any, bounds: Any, targets: Any, totals: Any) -> None:
    for output in range(len(totals)):
        target, total = targets[output], totals[output]
        # Term by term, rows of one level would each wait for the last one's sum.
        for row in range(len(target)):
            if target[row] != 0:
                for term in range(len(firsts)):
                    line = uint64(bounds[term] + firsts[term, row])
                    total[line] += values[term, 2 * row] * target[row]
                    total[line + uint64(1)] += values[term, 2 * row + 1] * target[row]


@kernel(*_BASIS, reads(intp), reads(float64), reads(float64, 2), writes(float64, 2))
def _add_strips(
    firsts: Any, values: Any, bounds: Any, rows: Any, factors: Any, dense: Any, totals: Any
) -> None:
    """`totals` is strips x (functions x STRIP)."""
    flat = dense.reshape(dense.size)
    for start in range(0, len(rows), _CACHED_ROWS):
        for strip in range(len(totals)):
            total = totals[strip]
            for term in range(len(firsts)):
                lines, heights = firsts[term], values[term]
                for place in range(uint64(start), uint64(min(start + _CACHED_ROWS, len(rows)))):
                    row, source = uint64(rows[place]), (intp(place) * len(totals) + strip) * STRIP
                    low, high = (
                        factors[place] * heights[row + row],
                        factors[place] * heights[row + row + uint64(1)],
                    )
                    add_strip(total, (bounds[term] + lines[row]) * STRIP, flat, source, low, high)


@dataclass(frozen=True)
class Hats:
    """Rows x functions, each term's functions after the last one's.

    The second function of a row may lie past its term's end, with a value of 0. Arrays get room for that.
    """

    # Terms x rows: the first of the two functions, among the term's. Terms x (rows x 2): their values.
    firsts: NDArray[np.uint32]
    values: Floats
    widths: Ints

    @classmethod
    def of(cls, terms: Sequence[Term | None], points: Sequence[Floats], n_rows: int) -> "Hats":
        """None stands for the intercept."""
        firsts, values = np.zeros((len(terms), n_rows), np.uint32), np.empty((len(terms), n_rows, 2))
        for index, (term, of_term) in enumerate(zip(terms, points, strict=True)):
            if term is None:
                values[index] = 1, 0
            else:
                functions, values[index] = term.entries(of_term)
                firsts[index] = functions[:, 0]
        widths = np.array([1 if term is None else len(term.knots) + 1 for term in terms], np.intp)
        return cls(firsts, values.reshape(len(terms), 2 * n_rows), widths)

    @property
    def width(self) -> int:
        return int(self.widths.sum())

    def of_terms(self, chosen: Sequence[int]) -> "Hats":
        return Hats(self.firsts[chosen], self.values[chosen], self.widths[chosen])

    def of_rows(self, rows: Ints) -> "Hats":
        values = self.values.view(complex).take(rows, axis=1).view(float)
        return Hats(self.firsts.take(rows, axis=1), values, self.widths)

    def as_sparse(self) -> sparse.csr_array:
        firsts, values, bounds = self._parts
        functions = np.empty((*firsts.T.shape, 2), np.int32)
        functions[..., 0] = firsts.T + bounds[:-1].astype(np.uint32)
        functions[..., 1] = np.minimum(functions[..., 0] + 1, self.width - 1)
        by_row = values.view(complex).T.copy().view(float)
        basis = rows_of(functions, by_row, self.width)
        basis.eliminate_zeros()
        return basis

    @property
    def _parts(self) -> tuple[Any, ...]:
        return self.firsts, self.values, np.append(0, self.widths.cumsum())

    def _scratch(self) -> tuple[Floats, Floats]:
        """Four numbers for each row, and for each cell of the largest pair of terms."""
        return np.empty(4 * self.firsts.shape[1]), np.empty(
            4 * np.sort(self.widths)[-2:].prod() + self.firsts.shape[1]
        )

    def gram(self, weights: Floats) -> Floats:
        assert len(weights) == self.firsts.shape[1]
        total = np.zeros((self.width + 1,) * 2)
        _add_gram(*self._parts, np.ascontiguousarray(weights), *self._scratch(), total)
        return total[:-1, :-1]

    def quadratic_forms(self, symmetric: Floats) -> Floats:
        """The diagonal of `basis @ symmetric @ basis.T`."""
        forms, padded = np.zeros(self.firsts.shape[1]), np.zeros((self.width + 1,) * 2)
        padded[:-1, :-1] = symmetric
        _add_quadratic_forms(*self._parts, padded, *self._scratch(), forms)
        return forms

    def times(self, coefficients: Floats) -> Floats:
        """`basis @ coefficients`, for a few columns."""
        padded = np.zeros((coefficients.shape[1], self.width + 1))
        padded[:, :-1] = coefficients.T
        totals = np.zeros((len(padded), self.firsts.shape[1]))
        _add_times(*self._parts, padded, totals)
        return totals.T

    def moments(self, targets: Floats) -> Floats:
        """`basis.T @ targets`, for a few columns."""
        assert len(targets) == self.firsts.shape[1]
        totals = np.zeros((targets.shape[1], self.width + 1))
        _add_moments(*self._parts, np.ascontiguousarray(targets.T), totals)
        return totals.T[:-1]

    def across(self, rows: Ints, factors: Floats, dense: Floats) -> Floats:
        """`(basis[rows] * factors[:, None]).T @ dense`, for columns that fill whole strips."""
        n_strips, rest = divmod(dense.shape[1], STRIP)
        assert not rest and len(rows) == len(factors) == len(dense)
        strips = np.zeros((n_strips, self.width + 1, STRIP))
        flat = strips.reshape(n_strips, (self.width + 1) * STRIP)
        _add_strips(*self._parts, rows, factors, np.ascontiguousarray(dense), flat)
        return strips.swapaxes(0, 1).reshape(self.width + 1, dense.shape[1])[:-1]

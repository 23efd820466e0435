"""Solving (gram + diag(penalty)) x = right."""

import numpy as np
from scipy import linalg

from effectlens._types import Floats

# A coefficient is faint if the rows say this much less about it than its penalty does.
_FAINT = 0.15
_TOLERANCE, _MOST_STEPS = 1e-8, 200
# Relative. It keeps exact duplicates positive through rounding.
_JITTER = 1e-12
_SMALL_TRIANGLE = 64


def penalised_factor(gram: Floats, penalty: Floats) -> Floats:
    """The upper Cholesky factor, in place of `gram`."""
    # The transpose of a symmetric matrix is the same one, laid out as LAPACK wants it.
    matrix = gram.T if gram.flags.c_contiguous else gram
    np.einsum("ii->i", matrix)[:] += penalty + _JITTER * gram.diagonal()
    factor, fault = linalg.lapack.dpotrf(matrix, overwrite_a=True)
    if fault:
        raise linalg.LinAlgError("The matrix is not positive definite.")
    return factor


def penalised_solve(gram: Floats, penalty: Floats, right: Floats) -> Floats:
    """It uses `gram` up."""
    return linalg.cho_solve((penalised_factor(gram, penalty), False), right, check_finite=False)


def _inverted(upper: Floats) -> Floats:
    """In place, and by halves: OpenBLAS multiplies triangles several times as fast as it inverts them."""
    if len(upper) <= _SMALL_TRIANGLE:
        upper[:] = linalg.get_lapack_funcs("trtri", (upper,))(upper)[0]
        return upper
    half, times = len(upper) // 2, linalg.get_blas_funcs("trmm", (upper,))
    corner = times(-1.0, _inverted(upper[:half, :half]), upper[:half, half:])
    upper[:half, half:] = times(1.0, _inverted(upper[half:, half:]), corner, side=1)
    return upper


def inverse_from(factor: Floats) -> Floats:
    """The upper half of the inverse, in place of the upper Cholesky factor."""
    return linalg.get_lapack_funcs("lauum", (factor,))(_inverted(factor), overwrite_c=True)[0]


def penalised_inverse(gram: Floats, penalty: Floats) -> Floats:
    upper = inverse_from(penalised_factor(gram.copy(), penalty))
    inverse = upper + upper.T
    inverse[np.diag_indices_from(inverse)] /= 2
    return inverse


class PenalisedSystem:
    """Smoothing leaves most coefficients faint, and the faint hardly affect each other.

    So only the others are factorised, which is nearly the inverse; conjugate gradients do the rest.
    """

    def __init__(self, gram: Floats, penalty: Floats) -> None:
        self._gram, self._penalty = gram, penalty + _JITTER * gram.diagonal()
        is_faint = gram.diagonal() < _FAINT * penalty
        is_faint[0] = False
        self._clear, self._faint = clear, faint = np.flatnonzero(~is_faint), np.flatnonzero(is_faint)
        lines = gram.take(clear, axis=0)
        factor = penalised_factor(lines.take(clear, axis=1), penalty[clear])
        self._root = _inverted(factor)
        self._across = linalg.blas.dtrmm(1.0, self._root, lines.take(faint, axis=1).T, side=1).T
        # What the rows say of each faint coefficient, beyond what the clear ones explain.
        beyond = np.maximum(gram.diagonal()[faint] - np.einsum("cf,cf->f", self._across, self._across), 0)
        self._pivots = beyond + penalty[faint]
        # Each coefficient's degrees of freedom, to within a few percent of a faint one's.
        self.freedom = np.empty(len(penalty))
        self.freedom[clear] = 1 - penalty[clear] * np.einsum("ij,ij->i", self._root, self._root)
        self.freedom[faint] = beyond / self._pivots

    def _nearly(self, right: Floats) -> Floats:
        solution, whitened = np.empty(len(right)), right[self._clear] @ self._root
        solution[self._faint] = faint = (right[self._faint] - whitened @ self._across) / self._pivots
        solution[self._clear] = self._root @ (whitened - self._across @ faint)
        return solution

    def solve(self, right: Floats) -> Floats:
        solution, left = np.zeros(len(right)), right
        direction = self._nearly(left)
        size = first = left @ direction
        for _ in range(_MOST_STEPS):
            if size <= _TOLERANCE**2 * first:
                break
            image = self._gram @ direction + self._penalty * direction
            step = size / (direction @ image)
            solution, left = solution + step * direction, left - step * image
            nearly = self._nearly(left)
            size, previous = left @ nearly, size
            direction = nearly + size / previous * direction
        return solution

"""The Matérn 3/2 function of many distances, in single precision. Importing this loads numba."""

from math import factorial
from typing import Any

import numpy as np
from numba import float32, float64, intp

from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._types import Floats, Ints

_FARTHEST, _LOG_2, _HALF, _ONE = map(np.float32, (30, np.log(2), 0.5, 1))
_SERIES = tuple(np.float32(1 / factorial(power)) for power in reversed(range(7)))


@inlined
def _decay(distance: Any) -> Any:
    """exp(-distance). A call of the library's would keep the loop from taking many numbers at a step."""
    halvings = np.int32(distance * (_ONE / _LOG_2) + _HALF)
    rest, series = np.float32(halvings) * _LOG_2 - distance, np.float32(0)
    for factor in _SERIES:
        series = series * rest + factor
    return series * np.int32((127 - halvings) << 23).view(np.float32)


@kernel(writes(float32, 2), reads(float32, 2), reads(intp))
def _from_squares(squares: Any, further: Any, lines: Any) -> None:
    for row in range(len(squares)):
        of_row, added = squares[row], further[lines[row]]
        for column in range(len(of_row)):
            # Rounding can leave a square below 0.
            distance = min(np.sqrt(abs(of_row[column] + added[column])), _FARTHEST)
            of_row[column] = (_ONE + distance) * _decay(distance)


@kernel(reads(float32, 2), reads(float32, 2), reads(float64, 2), reads(intp), writes(float64, 2))
def add_ends(before: Any, after: Any, factors: Any, cells: Any, totals: Any) -> None:
    """Add each row of both, times that end's factor, to its cell."""
    for row in range(len(cells)):
        total, first, second, of_first, of_second = (
            totals[cells[row]],
            before[row],
            after[row],
            factors[0, row],
            factors[1, row],
        )
        for column in range(len(total)):
            total[column] += of_first * first[column] + of_second * second[column]


def matern(squares: Any, further: Floats | None = None, lines: Ints | None = None) -> Floats:
    """In place of squared distances, to which those `lines` of `further` are first added."""
    if further is None or lines is None:
        further, lines = np.zeros((1, squares.shape[1]), np.float32), np.zeros(len(squares), np.intp)
    _from_squares(squares, further, lines)
    return squares


def squared_distances(places: Any, others: Any) -> Any:
    """Worked out in the precision of the `places`. In double, no row's digits depend on the other rows."""
    left, right = (np.einsum("rc,rc->r", side, side) for side in (places, others))
    first = np.column_stack([-2 * places, left, np.ones_like(left)])
    second = np.column_stack([others, np.ones_like(right), right]).astype(places.dtype)
    return (first @ second.T).astype(np.float32, copy=False)


def likeness(places: Floats, others: Floats) -> Floats:
    return matern(squared_distances(places, others)).astype(places.dtype, copy=False)

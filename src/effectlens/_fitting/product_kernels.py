"""Sums over one pair's products, which are never formed. `first` and `second` are scores x rows."""

from typing import Any

from numba import float32, float64, intp, uint64

from effectlens._engines.tree.compiling import kernel, reads, writes


@kernel(reads(float64, 2), reads(float64, 2), reads(float64, 2), reads(intp), writes(float64))
def add_margins(first: Any, second: Any, coefficients: Any, fits: Any, margins: Any) -> None:
    """`coefficients` is products x fits, and each row has one of the `fits`."""
    for place in range(len(coefficients)):
        one, other, by_fit = first[place // len(second)], second[place % len(second)], coefficients[place]
        for row in range(len(margins)):
            margins[row] += by_fit[uint64(fits[row])] * one[row] * other[row]


@kernel(reads(float64, 2), reads(float64, 2), reads(float64), reads(intp), writes(float64, 2))
def add_by_cell(first: Any, second: Any, factors: Any, cells: Any, totals: Any) -> None:
    """`totals` is products x cells."""
    for place in range(len(totals)):
        one, other, by_cell = first[place // len(second)], second[place % len(second)], totals[place]
        for row in range(len(cells)):
            by_cell[uint64(cells[row])] += factors[row] * one[row] * other[row]


@kernel(reads(float32, 2), reads(intp), reads(intp), reads(float64), writes(float64, 2))
def copy_scaled(products: Any, rows: Any, columns: Any, factors: Any, copy: Any) -> None:
    """Some rows and columns into the first columns of `copy`, each row times its factor."""
    for place in range(len(rows)):
        source, target, factor = products[rows[place]], copy[place], factors[place]
        for column in range(len(columns)):
            target[column] = factor * source[uint64(columns[column])]

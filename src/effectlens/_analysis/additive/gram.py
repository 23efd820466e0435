"""Weighted cross-products of a sparse basis. Importing this loads numba."""

from typing import Any

import numpy as np
from numba import float64, int32
from scipy import sparse

from effectlens._engines.tree.compiling import kernel, reads, writes
from effectlens._types import Floats

# With more entries in a row, a dense product is quicker.
_MOST_ENTRIES = 150
_DENSE_ROWS = 2000


@kernel(reads(int32), reads(int32), reads(float64), reads(float64), writes(float64, 2))
def _add_upper_half(starts: Any, columns: Any, values: Any, weights: Any, total: Any) -> None:
    for row in range(len(weights)):
        for first in range(starts[row], starts[row + 1]):
            weighted, line = weights[row] * values[first], total[columns[first]]
            if weighted:
                for second in range(first, starts[row + 1]):
                    line[columns[second]] += weighted * values[second]


def sparse_gram(basis: sparse.csr_array, weights: Floats) -> Floats:
    """`basis` has its columns in order within each row, and none twice."""
    total = np.zeros((basis.shape[1],) * 2)
    if basis.nnz <= _MOST_ENTRIES * len(weights):
        starts, columns = (np.asarray(part, np.int32) for part in (basis.indptr, basis.indices))
        _add_upper_half(starts, columns, basis.data, np.ascontiguousarray(weights), total)
        return total + np.triu(total, 1).T
    for start in range(0, len(weights), _DENSE_ROWS):
        rows = slice(start, start + _DENSE_ROWS)
        dense = basis[rows].toarray() * np.sqrt(weights[rows, None])
        total += dense.T @ dense
    return total

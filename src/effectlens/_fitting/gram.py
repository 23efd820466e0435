"""Products with a sparse basis. Importing this loads numba."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import boolean, float32, float64, int32, int64, intp, uint32, uint64
from scipy import sparse

from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._types import Floats, Ints

_DENSE_ROWS = 2000


@inlined
def _add_scaled(target: Any, factor: float, terms: Any) -> None:
    for index in range(len(target)):
        target[index] += factor * terms[index]


@kernel(reads(int32), reads(uint32), reads(float64), boolean, reads(float32, 2), writes(float64, 2))
def _add_product(starts: Any, columns: Any, values: Any, transposed: bool, dense: Any, total: Any) -> None:
    for line in range(len(starts) - 1):
        for entry in range(starts[line], starts[line + 1]):
            source, target = (line, int64(columns[entry])) if transposed else (int64(columns[entry]), line)
            _add_scaled(total[target], values[entry], dense[source])


@kernel(
    reads(int32), reads(uint32), reads(float64), reads(intp), reads(float64), reads(intp), writes(float64, 2)
)
def _add_rows(
    starts: Any, columns: Any, values: Any, rows: Any, factors: Any, cells: Any, total: Any
) -> None:
    for place, row in enumerate(rows):
        of_cell, factor = total[cells[place]], factors[place]
        for entry in range(uint64(starts[row]), uint64(starts[row + 1])):
            of_cell[columns[entry]] += factor * values[entry]


def mixed_rows(basis: sparse.csr_array, rows: Ints, factors: Floats, cells: Ints, n_cells: int) -> Floats:
    """Cells x columns: each of `rows`, times its factor, added to its cell."""
    total = np.zeros((n_cells, basis.shape[1]))
    rows, cells = (np.ascontiguousarray(indices, np.intp) for indices in (rows, cells))
    _add_rows(*_parts(basis), rows, np.ascontiguousarray(factors), cells, total)
    return total


def product(matrix: Any, dense: Floats) -> Floats:
    """`matrix @ dense`, for CSR or CSC and single precision. SciPy's loop is not built for wide vectors."""
    assert matrix.shape[1] == len(dense)
    total = np.zeros((matrix.shape[0], dense.shape[1]))
    _add_product(
        *_parts(matrix), {"csr": False, "csc": True}[matrix.format], np.ascontiguousarray(dense), total
    )
    return total


def through_blocks(blocks: Sequence[Any], dense: Floats) -> Floats:
    """`block_diag(*blocks) @ dense`."""
    result = np.empty((sum(block.shape[0] for block in blocks), dense.shape[1]))
    line = source = 0
    for block in blocks:
        height, width = block.shape
        part, out = dense[source : source + width], result[line : line + height]
        if isinstance(block, np.ndarray):
            np.matmul(block, part, out=out)
        else:
            out[:] = block @ part
        line, source = line + height, source + width
    return result


def sandwich(blocks: Sequence[Any], symmetric: Floats) -> Floats:
    """`outer @ symmetric @ outer.T`, where `outer` has the blocks on its diagonal."""
    return through_blocks(blocks, through_blocks(blocks, symmetric).T)


def _parts(basis: sparse.csr_array) -> tuple[Any, ...]:
    """Unsigned columns spare numba's test for negative indices."""
    return np.asarray(basis.indptr, np.int32), np.asarray(basis.indices, np.int32).view(np.uint32), basis.data


def dense_gram(basis: sparse.csr_array, weights: Floats) -> Floats:
    """For a basis with so many entries in a row that a dense product is quickest."""
    total = np.zeros((basis.shape[1],) * 2)
    for start in range(0, len(weights), _DENSE_ROWS):
        rows = slice(start, start + _DENSE_ROWS)
        dense = basis[rows].toarray()
        dense *= np.sqrt(weights[rows, None])
        total += dense.T @ dense
    return total

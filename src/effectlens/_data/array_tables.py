"""NumPy arrays and SciPy sparse matrices as tables."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.table import Fill, Table
from effectlens._types import Ints, Label


class ArrayTable(Table):
    has_names = False

    def __init__(self, array: Any, names: tuple[Label, ...] | None = None) -> None:
        self.native = array
        self.names = names or tuple(f"x{position}" for position in range(array.shape[1]))

    def series(self, position: int) -> pd.Series:
        column = self.native[:, position]
        return pd.Series(column, dtype=object if column.dtype.kind in "OUS" else None, copy=False)

    def take(self, rows: Ints | slice) -> Table:
        return ArrayTable(self.native[rows], self.names)

    def select(self, positions: Sequence[int]) -> Table:
        return ArrayTable(self.native[:, list(positions)], tuple(self.names[p] for p in positions))

    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> Any:
        array = self.native.take(rows, axis=0)
        for position, fill in fills.items():
            array[:, position] = fill.values.to_numpy()[fill.index]
        return array


class SparseTable(Table):
    """Held as CSR, and handed to the model in the user's format."""

    has_names = False

    def __init__(
        self, matrix: Any, names: tuple[Label, ...] | None = None, layout: str | None = None
    ) -> None:
        self._layout = layout or matrix.format
        self.native = matrix.tocsr()
        self.names = names or tuple(f"x{position}" for position in range(matrix.shape[1]))

    @property
    def cells_per_row(self) -> float:
        # Building a batch holds each entry's value, row and column.
        return 3 * (self.native.nnz / max(self.n_rows, 1) + 1)

    @cached_property
    def _by_column(self) -> Any:
        return self.native.tocsc()

    def series(self, position: int) -> pd.Series:
        return pd.Series(self._by_column[:, [position]].toarray().ravel())

    def take(self, rows: Ints | slice) -> Table:
        return SparseTable(self.native[rows], self.names, self._layout)

    def select(self, positions: Sequence[int]) -> Table:
        names = tuple(self.names[position] for position in positions)
        return SparseTable(self.native[:, list(positions)], names, self._layout)

    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> Any:
        entries = self.native[rows].tocoo()
        kept = ~np.isin(entries.col, list(fills))
        parts = [(entries.data[kept], entries.row[kept], entries.col[kept])]
        for position, fill in fills.items():
            column = fill.values.to_numpy()[fill.index]
            # Zeros stay absent, as in the user's rows: XGBoost tells the two apart.
            stored = np.flatnonzero(column).astype(entries.row.dtype)
            parts.append((column[stored], stored, np.full_like(stored, position)))
        data, row, col = (np.concatenate(part) for part in zip(*parts, strict=True))
        return type(self.native)((data, (row, col)), shape=entries.shape).asformat(self._layout)

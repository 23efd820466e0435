"""What every reader returns, and the conversions of input columns that readers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._models.libraries import Unsupported
from effectlens._models.links import Link
from effectlens._models.trees.ensemble import Trees
from effectlens._types import Floats, Ints

# From a table as the model receives it to some of its columns as the trees see them: cast as the library
# casts, labels as codes, missing as NaN. It raises for whatever the library would refuse.
Encoder: TypeAlias = Callable[[Any, Ints], Iterator[Floats]]


@dataclass(frozen=True)
class Combination:
    """A column that the labels in several places of the input decide."""

    inputs: tuple[int, ...]
    # From the encoder's columns for those places.
    values: Callable[[Mapping[int, Floats]], Floats]


@dataclass(frozen=True)
class Reading:
    library: str
    trees: Trees
    encode: Encoder
    # On the scale that was asked for.
    link: Link
    # The type in which the library adds up its trees.
    precision: type[np.floating[Any]] = np.float64
    # For each column that splits refer to, its place in the model's input, where the two differ.
    inputs: Ints | None = None
    # By column. In `inputs`, such a column is listed under one of its places.
    combinations: Mapping[int, Combination] = field(default_factory=dict)


def is_categorical(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype)


def as_numbers(series: pd.Series, dtype: Any = np.float64) -> Floats:
    """The values after a cast to `dtype`."""
    if is_categorical(series) or series.dtype.kind not in "biuf":
        raise Unsupported(f"a column of {series.dtype} stands where the trees compare numbers")
    plain = isinstance(series.dtype, np.dtype)
    return rounded(series.to_numpy() if plain else series.to_numpy(dtype=float, na_value=np.nan), dtype)


def rounded(values: Any, dtype: Any) -> Floats:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values.astype(dtype, copy=False), dtype=float)


def label_codes(series: pd.Series, labels: Sequence[Any], unseen: float) -> Floats:
    """Each value's place in `labels`, for a categorical series."""
    values: Any = series.array
    is_same = values.categories.tolist() == list(labels)
    places = np.arange(len(labels)) if is_same else pd.Index(labels).get_indexer(values.categories)
    return np.append(np.where(places < 0, unseen, places), np.nan)[values.codes]


def matrix_columns(matrix: Any, columns: Ints, dtype: Any, absent: float = 0.0) -> Iterator[Floats]:
    """Columns of an array or a sparse matrix."""
    if not hasattr(matrix, "tocsc"):
        yield from (rounded(matrix[:, column], dtype) for column in columns)
        return
    stored = matrix.tocsc()
    if not stored.has_canonical_format:
        raise Unsupported("the sparse matrix has repeated entries")
    for column in columns:
        entries = slice(stored.indptr[column], stored.indptr[column + 1])
        values = np.full(matrix.shape[0], absent)
        values[stored.indices[entries]] = rounded(stored.data[entries], dtype)
        yield values


def without_frame(table: Any) -> Any:
    """A pandas frame of float64 as an array, whose columns are much quicker to reach. Others stay."""
    plain = isinstance(table, pd.DataFrame) and all(dtype == np.float64 for dtype in table.dtypes)
    return table.to_numpy() if plain else table


def is_matrix(table: Any) -> bool:
    return isinstance(table, np.ndarray) or hasattr(table, "tocsc")

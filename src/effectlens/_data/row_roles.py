"""Reading `cluster` and `time`, which say what rows are not independent, and `exposure`."""

from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.intake import as_numbers, one_per_row
from effectlens._data.profile import profile_column
from effectlens._data.table import Table
from effectlens._errors import InputError
from effectlens._types import Floats, Ints, Label

ROLES = ("cluster", "time", "exposure")


def named_column(table: Table, given: Any, role: str) -> Label:
    """The column of X that an option names, or None if it holds values."""
    named = given is not None and pd.api.types.is_scalar(given)
    return table.names[table.position(given, f"{role} column")] if named else None


def role_values(table: Table, given: Any, role: str) -> pd.Series:
    name = named_column(table, given, role)
    return one_per_row(given, table.n_rows, role) if name is None else table.series(table.names.index(name))


def read_role(role: str, values: pd.Series, ids: Ints) -> Any:
    """As `Block` holds it. `ids` are the rows' positions in X."""
    if (missing := values.isna().to_numpy()).any():
        raise InputError(f"{role} is missing at row {ids[missing.argmax()]}. Give every row one, or drop it.")
    if role == "counts":
        return as_numbers(values, role)
    if role == "exposure":
        return _exposures(values, ids)
    return _cluster_names(values) if role == "cluster" else _times(values)


def names_clusters(column: Column, rows: Block) -> bool:
    if rows.cluster is None:
        return False
    values = rows.table.series(column.position)
    if values.isna().any() or values.nunique() != len(np.unique(rows.cluster)):
        return False
    return np.array_equal(read_role("cluster", values, rows.ids), rows.cluster)


def _exposures(values: pd.Series, ids: Ints) -> Floats:
    exposures = as_numbers(values, "exposure")
    if (faulty := (exposures <= 0) | np.isinf(exposures)).any():
        raise InputError(
            f"exposure is {exposures[faulty.argmax()]:g} at row {ids[faulty.argmax()]}, but must be positive "
            f"and finite. Drop the {faulty.sum():,} such row(s); if these are logs, pass the exposure itself."
        )
    return exposures


def _cluster_names(labels: pd.Series) -> Ints:
    # From each label alone, so that the blocks of a table agree.
    codes, distinct = pd.factorize(labels)
    texts = [
        str(int(label) if isinstance(label, float) and label.is_integer() else label) for label in distinct
    ]
    return pd.util.hash_array(np.array(texts, dtype=object)).view(np.intp)[codes]


def _times(values: pd.Series) -> Floats:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        return values.cat.codes.to_numpy(dtype=float)
    column = profile_column(values, "time", -1)
    if isinstance(column, CategoryColumn):
        raise InputError(
            f"Expected time as numbers, dates or ordered categories, got text like {values.iloc[0]!r:.40}. "
            "Convert them, for example with pandas.to_datetime."
        )
    return column.encode(values)

"""Checking what the user passed as a table or as one value per row."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.array_tables import ArrayTable, SparseTable
from effectlens._data.table import PandasTable, Table
from effectlens._errors import InputError, listing
from effectlens._types import Floats, Label


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_dask(value: object) -> bool:
    return library_of(value) == "dask"


def as_table(X: Any) -> Table:
    table = _wrap(X)
    if table.n_rows == 0:
        raise InputError("X has no rows. Pass the rows that the curves should average over.")
    if not table.names:
        raise InputError("X has no columns. Pass the columns that the model was trained on.")
    _refuse_duplicates(table.names)
    return table


def _refuse_duplicates(names: Any) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"X has duplicate column names: {listing(repeated)}. Rename or drop the copies.")


def _wrap(X: Any) -> Table:
    library = library_of(X)
    if isinstance(X, pd.DataFrame):
        if isinstance(X.columns, pd.MultiIndex):
            raise InputError("X has several levels of column names. Flatten them to one name per column.")
        return PandasTable(X)
    if library == "scipy" and getattr(X, "ndim", 0) == 2:
        return SparseTable(X)
    if library in ("polars", "pyarrow") and hasattr(X, "schema" if library == "pyarrow" else "lazy"):
        import narwhals.stable.v2 as nw

        from effectlens._data.narwhals_table import NarwhalsTable

        if hasattr(X, "collect"):
            raise InputError("X is a lazy frame. Pass X.collect().")
        _refuse_duplicates(getattr(X, "column_names", ()))
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return NarwhalsTable(frame)
    if library == "torch":
        X = X.detach().cpu().numpy()
    if isinstance(X, np.ndarray | list | tuple):
        return ArrayTable(_two_dimensional(X))
    hint = " A single column needs .to_frame()." if type(X).__name__ == "Series" else ""
    raise InputError(
        "Expected X as a pandas, polars or Dask frame, a pyarrow table, a 2-D NumPy array or a SciPy "
        f"sparse matrix; got {library}.{type(X).__name__}.{hint}"
    )


def _two_dimensional(X: Any) -> Any:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in length.") from error
    if array.ndim != 2:
        raise InputError(
            f"Expected X as rows x columns, got shape {array.shape}. For one column: X.reshape(-1, 1)."
        )
    # NumPy turns every number of a mixed list into text.
    return np.array(X, dtype=object) if array.dtype.kind == "U" and not isinstance(X, np.ndarray) else array


def per_row(values: Any, n_rows: int, argument: str) -> pd.DataFrame:
    """`values` as a frame with one row for each row of X, matched by position."""
    if is_dask(values):
        raise InputError(f"{argument} is a Dask collection, but X is in memory. Pass {argument}.compute().")
    if library_of(values) in ("polars", "pyarrow"):
        frame = _from_arrow_like(values)
    elif isinstance(values, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(values)
    elif isinstance(values, tuple) and len(values) == 2 != n_rows and all(map(np.iterable, values)):
        # Such as (time, event).
        frame = pd.concat([one_per_row(column, n_rows, argument) for column in values], axis=1)
    elif isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
        frame = pd.DataFrame(pd.Series(values))
    else:
        if library_of(values) == "torch":
            values = values.detach().cpu().numpy()
        try:
            frame = pd.DataFrame(list(values) if isinstance(values, tuple | range) else values)
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected {argument} as one value per row of X, got {values!r:.60}.") from error
    if len(frame) != n_rows:
        raise InputError(f"{argument} has length {len(frame)} but X has {n_rows} rows. Pass one per row.")
    return frame.reset_index(drop=True)


def _from_arrow_like(values: Any) -> pd.DataFrame:
    import narwhals.stable.v2 as nw

    from effectlens._data.narwhals_table import to_pandas_series

    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({name: to_pandas_series(wrapped[name]) for name in wrapped.columns})
    if isinstance(wrapped, nw.Series):
        return to_pandas_series(wrapped).to_frame(wrapped.name or 0)
    return pd.DataFrame(values.to_pandas())


def one_per_row(values: Any, n_rows: int, argument: str) -> pd.Series:
    frame = per_row(values, n_rows, argument)
    if frame.shape[1] != 1:
        raise InputError(f"Expected {argument} as one value per row, got {frame.shape[1]} columns.")
    return frame.iloc[:, 0]


def as_numbers(values: pd.Series | pd.DataFrame, argument: str) -> Floats:
    if any(dtype.kind in "Mm" for dtype in pd.DataFrame(values).dtypes):
        raise InputError(f"Expected numbers in {argument}, got dates or durations. Convert them to numbers.")
    try:
        return values.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected numbers in {argument}: {error}.") from error


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = as_numbers(one_per_row(sample_weight, n_rows, "sample_weight"), "sample_weight")
    for fault, rows in (("missing or infinite", ~np.isfinite(weights)), ("negative", weights < 0)):
        if rows.any():
            first = int(rows.argmax())
            raise InputError(
                f"sample_weight has {rows.sum()} {fault} values, the first at row {first} "
                f"({weights[first]}). Weights must be finite and at least 0."
            )
    return weights


def target_names(y: pd.DataFrame | None) -> tuple[Label, ...]:
    named = y is not None and all(isinstance(name, str) for name in y.columns)
    return tuple(y.columns) if y is not None and named else ()

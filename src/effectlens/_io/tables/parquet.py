"""Parquet, whose own types are kept."""

from typing import Any

import pandas as pd

from effectlens._errors import InputError, import_optional
from effectlens._io.tables.labels import find_columns
from effectlens._io.tables.options import ReadOptions

_NEEDS = "The Parquet file needs at least one row, and a different name for each column."
# Dask writes the second for an index that has no name.
_UNNAMED = (None, "__null_dask_index__")


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:200])


def read_parquet(content: bytes, options: ReadOptions) -> pd.DataFrame:
    arrow = import_optional("pyarrow", "parquet", "Reading Parquet")
    parquet = import_optional("pyarrow.parquet", "parquet", "Reading Parquet")
    try:
        table = parquet.ParquetFile(arrow.BufferReader(content)).read()
        table.validate(full=True)
        frame = table.to_pandas(date_as_object=False)
        is_ordered = saved_categories(table.schema)
    except Exception as error:  # Arrow and the pandas metadata each fail in many ways.
        raise InputError(f"The Parquet file is damaged or cut short ({error}). Copy it again.") from error
    if not len(frame):
        raise InputError(_NEEDS)
    return typed_frame(frame, is_ordered, options)


def saved_categories(schema: Any) -> dict[str, bool]:
    """Whether each is ordered. Parquet restores only categories of text; pandas' record names the others."""
    return {
        str(column["name"]): bool(column["metadata"]["ordered"])
        for column in (schema.pandas_metadata or {}).get("columns", [])
        if column["pandas_type"] == "categorical"
    }


def typed_frame(frame: pd.DataFrame, is_ordered: dict[str, bool], options: ReadOptions) -> pd.DataFrame:
    if options.skip_rows:
        raise InputError("--skip-row applies to text files and workbooks, not Parquet. Leave the flag out.")
    named = [name for name in frame.index.names if name not in (*_UNNAMED, *frame.columns)]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names) or not names:
        raise InputError(_NEEDS)
    frame.columns = pd.Index(names)
    frame = frame.drop(columns=find_columns(options.drop, names, "--drop"))
    is_ordered = dict.fromkeys(find_columns(options.categorical, names, "--categorical"), False) | is_ordered
    return pd.DataFrame({name: _typed(name, frame[name], is_ordered.get(name), options) for name in frame})


def _typed(name: Any, column: pd.Series, is_ordered: bool | None, options: ReadOptions) -> pd.Series:
    holds = pd.api.types.infer_dtype(column)
    if holds == "categorical":
        levels = column.cat.categories
        return column.cat.remove_categories(levels[levels.isin([*options.missing, *options.missing_numbers])])
    if column.dtype == object:
        if holds in ("decimal", "empty"):
            column = column.astype(float)
        elif holds == "boolean":
            column = column.astype("boolean")
        elif holds not in ("string", "time"):
            raise InputError(f"Column {name!r} holds lists, records or bytes. Use --drop {name!r}.")
    if column.dtype.kind in "iuf" and options.missing_numbers:
        column = _without_numbers(column, options.missing_numbers)
    if holds in ("string", "time"):
        text = column.astype(object).map(str, na_action="ignore")
        column = text.mask(text.isin(options.missing))
    elif is_ordered is None:
        return column
    return column.astype(pd.CategoricalDtype(ordered=bool(is_ordered)))


def _without_numbers(column: pd.Series, missing: set[float]) -> pd.Series:
    # Compared one by one, since a float32 column holds -99.9 only at its own precision.
    for number in missing:
        column = column.mask((column == number).fillna(False))
    return column

"""Parquet, whose own types are kept."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from effectlens._data.calendar_names import in_calendar_order
from effectlens._errors import InputError, import_optional
from effectlens._io.notes import note, quoted
from effectlens._io.tables.labels import find_columns
from effectlens._io.tables.limits import PARQUET_BYTES, require_few_columns
from effectlens._io.tables.options import ReadOptions
from effectlens._limits import require_within

# In nanoseconds, the timestamps of Spark and Hive wrap around after the year 2262.
INT96_UNIT = "us"
_NEEDS = "The Parquet file needs at least one row, and a different name for each column."
# Dask writes the second for an index that has no name.
_UNNAMED = (None, "__null_dask_index__")


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:200])


def read_parquet(content: bytes, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    arrow = import_optional("pyarrow", "parquet", "Reading Parquet")
    parquet = import_optional("pyarrow.parquet", "parquet", "Reading Parquet")
    try:
        file = parquet.ParquetFile(arrow.BufferReader(content))
        _require_modest(file.metadata)
        # As dictionaries, so that a text which repeats is not written out for each row.
        texts = [field.name for field in file.schema_arrow if str(field.type) in ("string", "large_string")]
        table = parquet.ParquetFile(
            arrow.BufferReader(content), read_dictionary=texts, coerce_int96_timestamp_unit=INT96_UNIT
        ).read()
        table.validate(full=True)
        if not table.num_rows:
            raise InputError(_NEEDS)
        frame = table.to_pandas(date_as_object=False)
        is_ordered, lost = saved_categories(table.schema), lost_orders(file)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Arrow and the pandas metadata each fail in many ways.
        raise InputError(f"The Parquet file is damaged or cut short ({error}). Copy it again.") from error
    frame = typed_frame(frame, is_ordered, options)
    for name in frame.columns.intersection(texts):
        frame[name] = _with_sorted_levels(frame[name])
    lost = [name for name in lost if name in frame]
    for name in lost:
        frame[name] = in_ascending_order(frame[name], frame[name].dropna().unique())
    notes += [note("lost_order", names=quoted(lost))] if lost else []
    return frame


def _require_modest(metadata: Any) -> None:
    require_few_columns(metadata.num_columns, "The Parquet file")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    fix = "Put it in a folder and name the folder, which is read piece by piece."
    require_within(PARQUET_BYTES // 10**6, size // 10**6, "The Parquet file expands to {} MB", fix)


def _with_sorted_levels(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    used = column.cat.remove_unused_categories()
    return used.cat.reorder_categories(sorted(used.cat.categories))


def lost_orders(file: Any) -> list[str]:
    """The ordered categories whose order a file does not hold. Only a dictionary page of text has it."""
    schema, first_group = file.schema_arrow, file.metadata.row_group(0)
    chunks = map(first_group.column, range(first_group.num_columns))
    with_pages = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    in_schema = [field.name for field in schema if getattr(field.type, "ordered", False)]
    in_record = [name for name, is_ordered in saved_categories(schema).items() if is_ordered]
    return [name for name in dict.fromkeys(in_schema + in_record) if name not in with_pages & {*in_schema}]


def in_ascending_order(column: pd.Series, levels: Iterable[Any]) -> pd.Series:
    """An ordered category, with Q2 before Q10 and March before April."""

    def rank(level: Any) -> Any:
        if not isinstance(level, str):
            return level
        return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d{1,18})", level))]

    ascending = in_calendar_order(sorted(set(levels), key=lambda level: (rank(level), level)))
    return column.astype("category").cat.set_categories(ascending, ordered=True)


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

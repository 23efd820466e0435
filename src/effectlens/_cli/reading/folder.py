"""A folder of Parquet files, as a Dask frame."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from effectlens._cli.reading.options import ReadOptions
from effectlens._cli.reading.parquet import saved_categories, typed_frame
from effectlens._errors import InputError

_SUFFIXES = (".parquet", ".parq", ".pq")


def is_folder(source: str) -> bool:
    return source != "-" and Path(source).expanduser().is_dir()


def read_folder(source: str, options: ReadOptions) -> Any:
    """Each partition is typed like a single Parquet file, so its categories are its own."""
    import dask
    import dask.dataframe as dd
    from pyarrow.parquet import read_schema

    # The workers have another working directory.
    folder = Path(source).expanduser().resolve()
    first = next((path for path in folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file()), None)
    if first is None:
        raise InputError(f"The folder {source} has no .parquet files. Name a file, or a folder of them.")
    try:
        with dask.config.set({"dataframe.convert-string": False}):
            frame = dd.read_parquet(str(folder), arrow_to_pandas={"date_as_object": False})
            typed = partial(typed_frame, is_ordered=saved_categories(read_schema(first)), options=options)
            names = typed(pd.DataFrame(columns=frame.columns, index=frame._meta.index)).columns
            meta = pd.DataFrame(columns=names, dtype=float)
            return frame.map_partitions(typed, meta=meta, enforce_metadata=False, clear_divisions=True)
    except InputError:
        raise
    except Exception as error:  # Arrow and the pandas metadata each fail in many ways.
        raise unreadable(source, error) from error


def unreadable(source: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot read the Parquet files in {source} ({type(error).__name__}: {error}). They must be whole, "
        "have the same columns, and be at the same path on every worker."
    )

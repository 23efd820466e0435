"""A folder of Parquet files, as a Dask frame.

Dask's own reader would take hidden and temporary files, miss those without a suffix, and drop the columns
that the first file lacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from effectlens._dask.frames import from_pieces, in_partition_order
from effectlens._errors import InputError, listing
from effectlens._io.notes import note, quoted
from effectlens._io.tables.limits import require_few_columns
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.parquet import (
    INT96_UNIT,
    in_ascending_order,
    lost_orders,
    saved_categories,
    typed_frame,
)

_SUFFIXES = (".parquet", ".parq", ".pq")
_PIECE_BYTES = 128_000_000
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
# As a program writes a number. Leading zeros, a plus sign or more digits than a float holds mark a code.
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[-+][0-9]+)?"


def is_folder(source: str) -> bool:
    return source != "-" and Path(source).expanduser().is_dir()


def read_folder(source: str, options: ReadOptions, notes: list[str]) -> Any:
    """Each partition is typed like a single Parquet file, so its categories are its own."""
    from pyarrow.parquet import ParquetFile

    # The workers have another working directory.
    folder = Path(source).expanduser().resolve()
    if (folder / "_delta_log").is_dir():
        raise InputError(f"{source} is a Delta table, whose files keep deleted rows. Export it as Parquet.")
    paths = in_partition_order(_parquet_files(folder))
    if not paths:
        raise InputError(f"The folder {source} has no .parquet files. Name a file, or a folder of them.")
    runs = [(number, row_groups) for number, path in enumerate(paths) for row_groups in _row_groups(path)]
    if not runs:
        raise InputError(f"The Parquet files in {source} have no rows.")
    first = paths[runs[0][0]]
    with _reading(first), ParquetFile(first) as file:
        lost, record = lost_orders(file), file.schema_arrow.pandas_metadata or {}
    saved_types = {column["name"]: column["pandas_type"] for column in record.get("columns", [])}
    texts = _keys([path.relative_to(folder) for path in paths])
    keys = texts.apply(lambda key: _typed_key(key, saved_types.get(key.name), options))
    pieces = [_Piece(paths[number], row_groups, keys.iloc[[number]]) for number, row_groups in runs]
    names = pieces[0].read(options).columns
    # Each piece must have every level, or the pieces would not agree on an order.
    levels = {name: _levels(name, pieces, options) for name in lost if name in names}
    notes += [note("lost_order", names=quoted(list(levels)))] if levels else []
    return from_pieces(partial(_read_like, first, names, levels, options), pieces, names)


def _parquet_files(folder: Path) -> list[Path]:
    from pyarrow import dataset, schema

    with _reading(folder):
        found = dataset.dataset(folder, schema([]), format="parquet", ignore_prefixes=["."]).files
    # Arrow passes over a link that leads nowhere, whose rows would be missing without a word.
    broken = [path for path in folder.rglob("[!.]*") if path.suffix in _SUFFIXES and not path.exists()]
    return [path for path in (*map(Path, found), *broken) if _is_data(path, folder)]


def _is_data(path: Path, folder: Path) -> bool:
    # Writers mark their logs and unfinished output with an underscore, which may also start a column's name.
    if any(name.startswith("_") and "=" not in name for name in path.relative_to(folder).parts):
        return False
    # Not Arrow's exclude_invalid_files, which would leave out a damaged file's rows silently.
    with _reading(path), path.open("rb") as file:
        return path.suffix.lower() in _SUFFIXES or file.read(4) == b"PAR1"


def _keys(paths: list[Path]) -> pd.DataFrame:
    """A row per file, with the columns that folder names such as year=2020 stand for."""
    named = [[part.split("=", 1) for part in path.parent.parts if "=" in part] for path in paths]
    rows = [{unquote(key): unquote(value) for key, value in pairs} for pairs in named]
    texts = pd.DataFrame(rows, index=range(len(paths)), dtype=object)
    return texts.mask(texts == _MISSING_KEY)


def _typed_key(texts: pd.Series, saved_type: str | None, options: ReadOptions) -> pd.Series:
    """`saved_type` is what pandas recorded of the column before it became the folders' names."""
    present = texts.dropna()
    if saved_type == "bool":
        return texts.str.lower().map({"true": True, "false": False})
    if saved_type in ("date", "datetime", "datetimetz"):
        return pd.to_datetime(texts, format="ISO8601")
    if saved_type in ("unicode", "object") or not present.str.fullmatch(_NUMBER).all():
        is_days = options.for_fitting and present.str.fullmatch(r"\d{4}-\d\d-\d\d").all()
        days = pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce")
        return days if is_days and days.count() == len(present) else texts
    numbers = pd.to_numeric(texts)
    return numbers if numbers.nunique() == texts.nunique() else texts


def _levels(name: str, pieces: list["_Piece"], options: ReadOptions) -> set[Any]:
    alone = replace(options, drop=(), categorical=())
    columns = (piece.read(alone, [name]).get(name, pd.Series()) for piece in pieces)
    return {level for column in columns for level in column.dropna().unique()}


def _row_groups(path: Path) -> list[list[int]]:
    """Those of one file, in runs that fit in a worker's memory."""
    from pyarrow.parquet import read_metadata

    with _reading(path):
        metadata = read_metadata(path)
    require_few_columns(metadata.num_columns, "A Parquet file of the folder")
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    runs = np.cumsum([8 * group.num_rows * group.num_columns for group in groups]) // _PIECE_BYTES
    filled = [number for number, group in enumerate(groups) if group.num_rows]
    return [list(run) for _, run in groupby(filled, runs.__getitem__)]


@dataclass(frozen=True)
class _Piece:
    path: Path
    row_groups: list[int]
    keys: pd.DataFrame

    def read(self, options: ReadOptions, columns: list[str] | None = None) -> pd.DataFrame:
        from pyarrow.parquet import ParquetFile

        with _reading(self.path), ParquetFile(self.path, coerce_int96_timestamp_unit=INT96_UNIT) as file:
            table = file.read_row_groups(self.row_groups, columns)
            table.validate(full=True)
            frame, is_ordered = table.to_pandas(date_as_object=False), saved_categories(table.schema)
        for name in self.keys.columns.difference(frame.columns, sort=False):
            frame[name] = self.keys[name].to_numpy().repeat(len(frame))
        return typed_frame(frame, is_ordered, options)


def _read_like(
    first: Path, names: pd.Index, levels: dict[str, set[Any]], options: ReadOptions, piece: _Piece
) -> pd.DataFrame:
    frame = piece.read(options)
    if len(differing := names.symmetric_difference(frame.columns)):
        raise InputError(
            f"Only one of {first} and {piece.path} has the column(s) {listing(differing.tolist())}. The "
            "files of a folder must have the same columns."
        )
    return frame[names].assign(**{name: in_ascending_order(frame[name], levels[name]) for name in levels})


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Arrow and the pandas metadata each fail in many ways.
        raise InputError(
            f"Cannot read the Parquet files: {path} gives {type(error).__name__} ({error}). Each must be "
            "whole, and at the same path on every worker."
        ) from error

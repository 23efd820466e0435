"""Making Dask frames, for the command line."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd


def cut_up(frame: pd.DataFrame, count: int) -> Any:
    import dask.dataframe as dd

    return dd.from_pandas(frame, npartitions=count, sort=False)


def from_pieces(read: Callable[[Any], pd.DataFrame], pieces: Sequence[Any], names: pd.Index) -> Any:
    """A partition for each piece, with the dtypes that `read` gives it."""
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        meta = pd.DataFrame(columns=names, dtype=float)
        return dd.from_map(read, pieces, meta=meta, enforce_metadata=False)


def in_partition_order(paths: Iterable[Path]) -> list[Path]:
    """As Dask reads a folder: part 2 comes before part 10."""
    from dask.utils import natural_sort_key

    return sorted(paths, key=lambda path: natural_sort_key(str(path)))

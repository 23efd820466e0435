"""A table's columns as floats: a few rows to search, and all of them to confirm."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from effectlens._types import Floats, Ints, Label
from effectlens._yardsticks import LARGE_SAMPLE

_FEW_ROWS = 400


class Sample:
    """Labels are numbered and dates ranked. Missing and infinite values are NaN."""

    def __init__(
        self, columns: Mapping[Label, pd.Series], categorical: frozenset[Label], *, has_names: bool
    ) -> None:
        self.has_names = has_names
        self.series, self._whole = columns, dict[Label, Floats]()
        self.n_rows = len(next(iter(columns.values())))
        self.numbers = {name for name, column in columns.items() if column.dtype.kind in "biuf"}
        self.labels = {name for name, column in columns.items() if column.dtype.kind not in "biufMm"}
        self.labels |= categorical & self.numbers
        # Even steps could fall in step with a table that repeats.
        rows = np.random.default_rng(0).choice(self.n_rows, min(self.n_rows, LARGE_SAMPLE), replace=False)
        self.few = {name: _as_floats(column, rows[:_FEW_ROWS]) for name, column in columns.items()}
        # In order, they are quicker to take.
        self._rows = np.sort(rows)

    def many(self, name: Label) -> Floats:
        return _as_floats(self.series[name], self._rows)

    def whole(self, name: Label) -> Floats:
        if name not in self._whole:
            self._whole[name] = _as_floats(self.series[name], slice(None))
        return self._whole[name]


def _as_floats(series: pd.Series, rows: Ints | slice) -> Floats:
    if series.dtype.kind in "biuf":
        numbers = series.array[rows].to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    values = series.iloc[rows]
    try:
        codes = values.factorize(sort=series.dtype.kind in "Mm")[0]
    except TypeError:
        # Lists or the like, which have no curve either.
        codes = np.full(len(values), -1)
    return np.where(codes < 0, np.nan, codes)

"""polars frames and pyarrow tables, through narwhals."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from effectlens._data.table import Fill, Table
from effectlens._errors import InputError
from effectlens._types import Ints, Label


def to_pandas_series(column: Any) -> pd.Series:
    """A narwhals series as a pandas one with the same meaning, without needing pyarrow."""
    dtype = column.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), categories=dtype.categories, ordered=True))
    if isinstance(dtype, nw.Categorical):
        ordered = nw.is_ordered_categorical(column)
        labels = column.to_list()
        declared = column.cat.get_categories().to_list() if column.implementation.is_pyarrow() else None
        return pd.Series(pd.Categorical(labels, categories=declared, ordered=ordered))
    if dtype.is_integer() and column.null_count():
        values = column.fill_null(0).to_numpy()
        return pd.Series(pd.arrays.IntegerArray(values, column.is_null().to_numpy()))
    if dtype.is_integer() or dtype.is_float() or isinstance(dtype, nw.Duration):
        return pd.Series(column.to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(instants).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if isinstance(dtype, nw.Datetime):
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)


class NarwhalsTable(Table):
    def __init__(self, frame: Any, whole: "NarwhalsTable | None" = None) -> None:
        self._frame = frame
        self.native = frame.to_native()
        self.names = tuple(frame.columns)
        # A block may lack a level that the whole table has.
        self._whole = whole
        self._first_rows: dict[str, dict[object, int]] = {}

    def series(self, position: int) -> pd.Series:
        return to_pandas_series(self._frame[self.names[position]])

    def verbatim(self, position: int) -> pd.Series:
        column = self._frame[self.names[position]]
        # An array of floats would not tell NaN from null.
        return pd.Series(column.to_list(), dtype=object) if column.dtype.is_float() else self.series(position)

    def take(self, rows: Ints | slice) -> Table:
        return NarwhalsTable(self._frame[rows], self._whole or self)

    def select(self, positions: Sequence[int]) -> Table:
        return NarwhalsTable(self._frame.select([self.names[p] for p in positions]), self._whole)

    def with_column(self, name: Label, values: pd.Series) -> Table:
        is_plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        cells = values.to_numpy() if is_plain else values.astype(object).where(values.notna(), None).tolist()
        column = nw.new_series(str(name), cells, backend=self._frame.implementation)
        return NarwhalsTable(self._frame.with_columns(column))

    def rebuilt(self, rows: Ints, fills: Mapping[int, Fill]) -> Table:
        return NarwhalsTable(nw.from_native(self.build(rows, fills), eager_only=True))

    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> Any:
        columns = [
            self._native_values(str(self.names[p]), fill.values)[fill.index] for p, fill in fills.items()
        ]
        frame = self._frame[rows]
        return (frame.with_columns(*columns) if columns else frame).to_native()

    def _native_values(self, name: str, values: pd.Series) -> Any:
        dtype = self._frame.schema[name]
        labels = values.astype(object).where(values.notna(), None).tolist()
        if isinstance(dtype, nw.Categorical | nw.String):
            # Only the column's own values carry its exact dictionary or string type.
            return (self._whole or self)._gather(name, labels)
        if dtype.is_float():
            # A missing number is null, unless the column spells it NaN throughout.
            if values.dtype == object or not (self._whole or self)._frame[name].null_count():
                labels = values.tolist()
            numbers = nw.new_series(name, labels, nw.Float64, backend=self._frame.implementation)
            return numbers.cast(dtype)
        return nw.new_series(name, labels, dtype, backend=self._frame.implementation)

    def _gather(self, name: str, labels: list[object]) -> Any:
        column = self._frame[name]
        if name not in self._first_rows:
            first = np.flatnonzero(~to_pandas_series(column).duplicated())
            self._first_rows[name] = dict(zip(column[first].to_list(), first.tolist(), strict=True))
        try:
            return column[[self._first_rows[name][label] for label in labels]]
        except KeyError as error:
            raise InputError(
                f"No row of X has the level {error} of {name!r}; take it out of grid=."
            ) from None

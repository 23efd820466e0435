"""A column's values as floats, and back.

Everything above this file works on float "points": the number itself, clock ticks for dates and
durations, or the index of a level. NaN is a missing number, or a level that the column does not list.
"""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError, unknown
from effectlens._types import Bools, Floats, Kind, Label


@dataclass(frozen=True)
class NumberColumn:
    name: Label
    position: int
    dtype: Any
    # The NumPy type that bounds the values, also when `dtype` is nullable or object.
    storage: np.dtype[Any]
    holds_decimals: bool = False
    # For decimals of a fixed scale, the digits after the point.
    places: int | None = None

    @property
    def kind(self) -> Kind:
        return "number"

    def encode(self, series: pd.Series) -> Floats:
        if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
            return np.ascontiguousarray(series.to_numpy(), dtype=float)
        return series.to_numpy(dtype=float, na_value=np.nan)

    def snap(self, points: Floats) -> Floats:
        """The nearest values that the column can hold."""
        if self.places is not None:
            return np.array([round(point, self.places) for point in points.tolist()], dtype=float)
        return (
            np.rint(points) + 0.0 if self.storage.kind in "iu" else points.astype(self.storage).astype(float)
        )

    def decode(self, points: Floats) -> pd.Series:
        if self.storage.kind == "f" and not self.holds_decimals:
            series = pd.Series(points)
            return series if self.dtype == series.dtype else series.astype(self.dtype)
        known = ~np.isnan(points)
        if known.all() and not self.holds_decimals:
            return pd.Series(self.display(points)).astype(self.dtype)
        values = np.full(len(points), None)
        shown = self.display(points[known]).tolist()
        values[known] = [Decimal(repr(value)) for value in shown] if self.holds_decimals else shown
        return pd.Series(values, dtype=self.dtype)

    def display(self, points: Floats) -> NDArray[Any]:
        if self.storage.kind == "f":
            return points
        whole = np.dtype(np.uint64 if self.storage == np.uint64 else np.int64)
        # The largest 64-bit integers round up to a float that is out of range.
        return np.minimum(points, np.nextafter(float(np.iinfo(whole).max), 0)).astype(whole)

    def parse(self, values: Any, argument: str) -> Floats:
        """The points for values that the user wrote."""
        try:
            points = np.asarray(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{argument} for {self.name!r} must be numbers: {error}.") from error
        return points

    def require_storable(self, points: Floats, argument: str) -> None:
        if np.isinf(points).any():
            raise InputError(f"{argument} for {self.name!r} must be finite numbers.")
        limits: Any = np.finfo(self.storage) if self.storage.kind == "f" else np.iinfo(self.storage)
        unfit = (points < float(limits.min)) | (points > float(limits.max))
        if self.storage.kind != "f":
            unfit |= points != np.rint(points)
        if self.places is not None:
            unfit |= ~np.isclose(points, self.snap(points), rtol=1e-14, atol=0)
        held = self.storage if self.places is None else f"decimals with {self.places} places"
        if unfit.any():
            raise InputError(
                f"{argument} for {self.name!r} has {points[unfit][0]:g}, which a column of "
                f"{held} cannot hold. Use values of that type, or convert the column to float64."
            )


@dataclass(frozen=True)
class TimeColumn:
    """Dates or durations, as ticks of `unit`; for dates with a time zone, in UTC."""

    name: Label
    position: int
    dtype: Any
    kind: Kind
    unit: str
    # Ticks between the values that occur: whole days stay whole days.
    step: float
    zone: Any = None
    holds_dates: bool = False

    def encode(self, series: pd.Series) -> Floats:
        return ticks(as_times(series, self.kind), self.unit)

    def snap(self, points: Floats) -> Floats:
        return np.rint(points / self.step) * self.step

    def _times(self, points: Floats) -> Any:
        counts = np.nan_to_num(points).astype(np.int64)
        counts[np.isnan(points)] = np.iinfo(np.int64).min
        times = pd.Index(counts.view(f"{'M' if self.kind == 'date' else 'm'}8[{self.unit}]"))
        return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)

    def decode(self, points: Floats) -> pd.Series:
        times = self._times(points)
        if self.holds_dates:
            return pd.Series(np.where(times.isna(), np.array(None), times.date), dtype=self.dtype)
        return pd.Series(times).astype(self.dtype)

    def display(self, points: Floats) -> NDArray[Any]:
        """Wall-clock times."""
        times = self._times(points)
        return (times if self.zone is None else times.tz_localize(None)).to_numpy()

    def parse(self, values: Any, argument: str) -> Floats:
        try:
            given = pd.Series(values)
            if pd.api.types.is_numeric_dtype(given):
                raise TypeError("got plain numbers")
            times = pd.DatetimeIndex(given) if self.kind == "date" else pd.TimedeltaIndex(given)
            if self.zone is not None and times.tz is None:
                times = times.tz_localize(self.zone)
        except (TypeError, ValueError) as error:
            raise InputError(f"{argument} for {self.name!r} must be {self.kind}s: {error}.") from error
        return ticks(times, self.unit)

    def require_storable(self, points: Floats, argument: str) -> None:
        if self.holds_dates and (self.snap(points) != points).any():
            raise InputError(f"{argument} for {self.name!r} must be whole days, as the column holds dates.")


def as_times(series: pd.Series, kind: Kind) -> Any:
    if kind == "duration":
        return pd.TimedeltaIndex(series)
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.type is datetime.date:
        series = series.astype("timestamp[s][pyarrow]")
    return pd.DatetimeIndex(series)


def ticks(times: Any, unit: str) -> Floats:
    return np.where(times.isna(), np.nan, times.as_unit(unit).asi8.astype(float))


@dataclass(frozen=True)
class CategoryColumn:
    name: Label
    position: int
    dtype: Any
    # A missing level is None and comes last.
    levels: tuple[Label, ...]
    ordered: bool
    # How this column spells a missing value: encoders tell None from NaN.
    missing_value: Any = None

    @property
    def kind(self) -> Kind:
        return "category"

    @property
    def has_missing_level(self) -> bool:
        return bool(self.levels) and self.levels[-1] is None

    def encode(self, series: pd.Series) -> Floats:
        values = series.array
        codes, labels = (
            (values.codes, values.categories) if isinstance(values, pd.Categorical) else pd.factorize(series)
        )
        point_of = {level: float(point) for point, level in enumerate(self.levels)}
        # Code -1, a missing value, reads the last entry.
        return np.array([point_of.get(label, np.nan) for label in [*labels.tolist(), None]])[codes]

    def decode(self, points: Floats) -> pd.Series:
        labels = [self.missing_value if label is None else label for label in self.display(points)]
        return pd.Series(labels, dtype=self.dtype)

    def display(self, points: Floats) -> NDArray[Any]:
        return np.fromiter((self.levels[int(point)] for point in points), dtype=object, count=len(points))

    def parse(self, values: Any, argument: str) -> Floats:
        point_of = {level: point for point, level in enumerate(self.levels)}
        labels = [None if pd.isna(value) is True else value for value in values]
        for label in labels:
            if not pd.api.types.is_hashable(label) or label not in point_of:
                raise unknown(f"level of {self.name!r} in {argument}:", label, self.levels)
        return np.array([point_of[label] for label in labels], dtype=float)


ScalarColumn: TypeAlias = NumberColumn | TimeColumn
Column: TypeAlias = ScalarColumn | CategoryColumn


def missing_point(column: Column) -> float:
    return (
        len(column.levels) - 1.0
        if isinstance(column, CategoryColumn) and column.has_missing_level
        else np.nan
    )


def is_missing(column: Column, points: Floats) -> Bools:
    return np.isnan(points) | (points == missing_point(column))

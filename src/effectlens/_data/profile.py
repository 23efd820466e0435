"""Deciding what kind of column each one is."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.calendar_names import in_calendar_order
from effectlens._data.columns import CategoryColumn, Column, NumberColumn, TimeColumn, as_times, ticks
from effectlens._errors import InputError, listing, worded
from effectlens._types import Kind, Label

_FEWEST_FLOATS = 10_000
_OBJECT_NUMBERS = {"integer": "i8", "floating": "f8", "mixed-integer-float": "f8"}
_OBJECT_TIMES: dict[str, Kind] = {"date": "date", "datetime": "date", "timedelta": "duration"}


def profile_column(series: pd.Series, name: Label, position: int, *, categorical: bool = False) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype) or categorical:
        return _category_column(series, name, position)
    if dtype.kind in "iuf":
        storage = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        if dtype.kind != "f":
            _require_distinct_as_floats(series, name)
        return NumberColumn(name, position, dtype, np.dtype(storage))
    if dtype.kind in "Mm":
        return _time_column(series, name, position, "date" if dtype.kind == "M" else "duration")
    content = pd.api.types.infer_dtype(series, skipna=True)
    if content == "decimal":
        scales = {-value.as_tuple().exponent for value in series.dropna() if value.is_finite()}
        places = scales.pop() if len(scales) == 1 else None
        return NumberColumn(name, position, dtype, np.dtype(float), holds_decimals=True, places=places)
    if content in _OBJECT_NUMBERS:
        return NumberColumn(name, position, dtype, np.dtype(_OBJECT_NUMBERS[content]))
    if content in _OBJECT_TIMES:
        return _time_column(series, name, position, _OBJECT_TIMES[content])
    return _category_column(series, name, position)


def _require_distinct_as_floats(integers: pd.Series, name: Label) -> None:
    """Past 2^53, floats are more than 1 apart. That matters only if the column spans few of them."""
    low, high = integers.min(), integers.max()
    spacing = 0 if pd.isna(low) else np.spacing(float(max(-int(low), int(high))))
    if spacing > 1 and 0 < int(high) - int(low) < _FEWEST_FLOATS * spacing:
        raise InputError(
            f"Column {name!r} holds integers from {low} to {high}, too large to tell apart as floats. "
            "Subtract an offset, or name it in categorical_features."
        )


def _time_column(series: pd.Series, name: Label, position: int, kind: Kind) -> TimeColumn:
    try:
        times = as_times(series, kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {name!r} mixes kinds of {kind}: {error}.") from error
    known = ticks(times.dropna(), times.unit)
    per_second = float(np.timedelta64(1, "s") / np.timedelta64(1, times.unit))
    step = next((s * per_second for s in (86_400, 1) if not np.fmod(known, s * per_second).any()), 1.0)
    holds_dates = any(type(value) is datetime.date for value in series.dropna().iloc[:1])
    return TimeColumn(
        name, position, series.dtype, kind, times.unit, step, getattr(times, "tz", None), holds_dates
    )


def _category_column(series: pd.Series, name: Label, position: int) -> CategoryColumn:
    try:
        codes, labels = pd.factorize(series)
    except TypeError as error:
        raise InputError(
            f"Column {name!r} holds values that are neither numbers nor labels ({error})."
        ) from error
    levels: list[Any] = labels.tolist()
    if isinstance(series.dtype, pd.CategoricalDtype):
        present = set(levels)
        levels = [level for level in series.dtype.categories.tolist() if level in present]
        ordered = bool(series.dtype.ordered)
    else:
        levels = _sorted(levels)
        ordered = all(isinstance(level, bool) for level in levels)
    if not ordered and levels == _sorted(levels):
        levels = in_calendar_order(levels)
    missing = np.flatnonzero(codes < 0)
    if not len(missing):
        return CategoryColumn(name, position, series.dtype, tuple(levels), ordered)
    return CategoryColumn(name, position, series.dtype, (*levels, None), ordered, series.iloc[missing[0]])


def in_order(column: Column, order: Sequence[Label] | None) -> Column:
    """The column with its levels as the user listed them. The list may hold levels that no row has."""
    if order is None:
        return column
    if not isinstance(column, CategoryColumn):
        raise InputError(
            worded(
                "<<order|--order>> is for categories, but {name!r} holds {kind}s. To treat them as labels, "
                "name it in <<categorical_features|--categorical>>.",
                name=column.name,
                kind=column.kind,
            )
        )
    known = [level for level in column.levels if level is not None]
    if unlisted := [level for level in known if level not in order]:
        raise InputError(
            worded(
                "<<order|--order>> for {name!r} lacks {unlisted}. List every level once; it has {given}.",
                name=column.name,
                unlisted=listing(unlisted),
                given=listing(order),
            )
        )
    return replace(
        column, levels=(*sorted(known, key=order.index), *column.levels[len(known) :]), ordered=True
    )


def _sorted(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def looks_like_id(column: Column, n_rows: int) -> bool:
    """Too many levels for a curve to mean anything."""
    if not isinstance(column, CategoryColumn):
        return False
    return len(column.levels) >= 1000 or len(column.levels) > max(50, n_rows / 2)

"""A target of times to an event, some of them censored, in the spellings that the libraries use."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from effectlens._data.intake import as_numbers
from effectlens._errors import InputError
from effectlens._types import Bools, Floats


@dataclass(frozen=True)
class EventTimes:
    times: Floats
    happened: Bools

    @classmethod
    def of(cls, y: pd.DataFrame) -> "EventTimes":
        """(time, event) either way round, (lower, upper) bounds, or times, negative where censored."""
        values = as_numbers(y, "y")
        if y.shape[1] == 1:
            return cls(np.abs(values[:, 0]), values[:, 0] > 0)
        if (event := _event_column(values)) is not None:
            times = values[:, 1 - event]
            if (times < 0).any():
                raise InputError(f"y has a negative time at row {y.index[(times < 0).argmax()]}.")
            return cls(times, values[:, event] == 1)
        # CatBoost writes an open upper bound as -1.
        if y.shape[1] == 2 and not ((values[:, 1] < values[:, 0]) & (values[:, 1] != -1)).any():
            return cls(values[:, 0], np.isfinite(values[:, 1]) & (values[:, 1] != -1))
        raise InputError(
            "Expected y as (time, event), where event is 1 if it happened and 0 if it was censored."
        )

    @property
    def signed(self) -> Floats:
        return np.where(self.happened, self.times, -self.times)

    @property
    def records(self) -> np.ndarray:
        return np.array(list(zip(self.happened, self.times, strict=True)), [("event", bool), ("time", float)])


def _event_column(values: Floats) -> int | None:
    is_flag = (np.isin(values, (0, 1)) | np.isnan(values)).all(axis=0)
    return int(is_flag.argmax()) if values.shape[1] == 2 and is_flag.sum() == 1 else None


def is_time_and_event(y: pd.DataFrame) -> bool:
    is_numbers = all(dtype.kind in "biuf" for dtype in y.dtypes)
    return y.shape[1] == 2 and is_numbers and _event_column(as_numbers(y, "y")) is not None


def may_be_censored(y: pd.DataFrame) -> bool:
    """Whether y could be times to an event in any spelling, when no model says what it is."""
    columns = [y.iloc[:, place].dropna().infer_objects() for place in range(y.shape[1])]
    if len(columns) == 3:
        return any(
            _is_spell(start, stop) and _is_status(status) for start, stop, status in permutations(columns)
        )
    if len(columns) != 2:
        return False
    return are_bounds(y) or any(
        _is_time(time) and _is_status(status) for time, status in (columns, columns[::-1])
    )


def are_bounds(y: pd.DataFrame) -> bool:
    if y.shape[1] != 2 or any(dtype.kind not in "iuf" for dtype in y.infer_objects().dtypes):
        return False
    lower, upper = as_numbers(y.dropna(), "y").T
    is_open = (upper == -1) | (upper == np.inf)
    return bool(is_open.any() and ((lower == upper) | is_open).all())


def _is_spell(start: pd.Series, stop: pd.Series) -> bool:
    are_numbers = start.dtype.kind in "iuf" and stop.dtype.kind in "iuf"
    return are_numbers and _is_time(stop) and bool((start >= 0).all() and ((stop - start).dropna() > 0).all())


def _is_time(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return column.dtype.kind == "m"
    return bool((column >= 0).all() and not column.isin((0, 1)).all())


def _is_status(column: pd.Series) -> bool:
    """Two values or labels of any kind; R's 1 and 2, and a competing event, are common too."""
    if column.dtype.kind not in "iuf":
        return column.dtype.kind not in "Mm"
    return column.nunique() <= 2 or bool(column.isin((0, 1, 2)).all())

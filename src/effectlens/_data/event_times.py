"""A target of times to an event, some of them censored, in the spellings that the libraries use."""

from dataclasses import dataclass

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

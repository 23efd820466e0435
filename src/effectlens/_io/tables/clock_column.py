"""Times without a date, such as 7:59 or 26:30:00, as durations from 0:00."""

import re

import numpy as np
import pandas as pd

from effectlens._io.tables.column import Column
from effectlens._io.tables.labels import narrow

# Fewer may be shifts, or ratios such as 1:10, and serve as well as labels.
_FEWEST_VALUES = 10
# A workbook's long durations arrive with their days in front.
_CLOCK = re.compile(
    r"(?:(?P<days>\d{1,4}) days?,? )?(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[AP]M)?",
    re.IGNORECASE,
)


def _seconds(label: str) -> float:
    if (clock := _CLOCK.fullmatch(narrow(label))) is None:
        return np.nan
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].upper() == "PM")
    hours += 24 * int(clock["days"] or 0)
    return 3600 * hours + 60 * int(clock["minutes"]) + float(clock["seconds"] or 0)


def as_durations(column: Column) -> pd.Series | None:
    """None for a column of something else; an error for times with strays among them."""
    if len(column.labels) < _FEWEST_VALUES or np.isnan(list(map(_seconds, column.sample()))).all():
        return None
    seconds = np.array(list(map(_seconds, column.labels)))
    parsed = ~np.isnan(seconds)
    if parsed.all():
        return column.spread(np.round(seconds * 1e6).astype("timedelta64[us]"))
    if column.is_mostly(parsed):
        raise column.stray_error("times", ~parsed)
    return None

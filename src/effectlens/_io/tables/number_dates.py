"""Columns of numbers that stand for dates."""

import re

import numpy as np
import pandas as pd

# A few codes could look like dates by chance.
_FEWEST_VALUES = 6


def from_digits(column: pd.Series) -> pd.Series | None:
    """The dates of a column in which every number is like 20240131, or like 202401."""
    if column.dtype.kind not in "if" or not 190_001 <= column.dropna().head(1).sum() <= 20_991_231:
        return None
    known = column.dropna()
    if known.nunique() < _FEWEST_VALUES or (known % 1).any():
        return None
    # Within one year, months are in step as numbers, and 200001 to 200012 may be serial numbers.
    if known.between(190_001, 209_912).all() and known.max() - known.min() > 12:
        known = known * 100 + 1
    if not known.between(19_000_101, 20_991_231).all():
        return None
    dates = pd.to_datetime(known.astype("int64").astype(str), format="%Y%m%d", errors="coerce")
    return None if dates.isna().any() else dates.dt.as_unit("us").reindex(column.index)


def holds_day_numbers(name: str, column: pd.Series) -> bool:
    """Whether it looks like a spreadsheet's dates that have lost their format."""
    is_named_so = re.search(r"date|day$|datum|time|_at$|日", name, re.IGNORECASE) is not None
    if column.dtype.kind not in "if":
        return False
    if is_named_so:
        # From 1982 to 2050.
        return column.min() > 30_000 and column.max() < 55_000
    # Whole days from 2009 to 2031: few other quantities keep to so narrow a range.
    values = column.to_numpy(float, na_value=np.nan)
    if ((values < 40_000) | (values > 48_000)).any():
        return False
    return column.nunique() >= 10 and not (column.dropna() % 1).any()

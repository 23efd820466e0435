"""Reading `rows`."""

from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._limits import require_within
from effectlens._problem.selection import as_list
from effectlens._types import Ints


def row_positions(rows: Any, n_rows: int, most: int) -> Ints:
    given = as_list(rows)
    if not given or not all(map(pd.api.types.is_integer, given)):
        raise InputError(
            f"Expected rows as one or more positions in X, such as 0 or [3, 7]; got {rows!r:.60}. "
            "For a mask, pass numpy.flatnonzero(mask)."
        )
    require_within(most, len(given), "rows names {} rows", "Ask for fewer at a time.")
    if outside := [row for row in given if not -n_rows <= row < n_rows]:
        raise InputError(
            f"There is no row {outside[0]}: the table's positions run from 0 to {n_rows - 1}. "
            "Rows are counted by position, whatever their index."
        )
    positions = np.array(given, dtype=np.intp) % n_rows
    if len(repeated := positions[pd.Index(positions).duplicated()]):
        raise InputError(f"Row {repeated[0]} is named twice. Name each row once.")
    return positions

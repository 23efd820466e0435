"""Reading `controls`, and the columns of X that a call asks about though the model never sees them."""

from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.columns import Column
from effectlens._data.intake import target_names
from effectlens._data.table import Table
from effectlens._errors import InputError, worded
from effectlens._problem.selection import Columns, as_list


def named_in(features: Any, controls: Any) -> tuple[Any, ...]:
    """Every name or position in them, unchecked."""
    entries = (entry for given in (features, controls) if given is not None for entry in as_list(given))
    parts = (entry if isinstance(entry, tuple) else getattr(entry, "members", (entry,)) for entry in entries)
    return tuple(name for names in parts for name in names)


def read_controls(
    controls: Any, columns: Columns, table: Table, y: pd.DataFrame | None
) -> tuple[Column, ...] | None:
    if controls is None:
        return None
    if isinstance(controls, bool):
        raise InputError("Expected controls as a list of columns. To hold none fixed, pass [].")
    found = []
    for name in as_list(controls):
        is_named = isinstance(name, str) and name in target_names(y) and name not in table.names
        if is_named or _is_target(table.series((column := columns.find(name)).position), y):
            raise InputError(
                worded(
                    "<<controls=|--control>> names {name!r}, which is the target. Leave it out.",
                    name=name,
                )
            )
        found.append(column)
    return tuple(sorted(set(found), key=lambda column: column.position))


def _is_target(values: pd.Series, y: pd.DataFrame | None) -> bool:
    targets = () if y is None else (y.iloc[:, place] for place in range(y.shape[1]))
    return any(
        np.array_equal(pd.isna(values), pd.isna(t)) and np.array_equal(values.dropna(), t.dropna())
        for t in targets
    )

"""Rows are matched by position, which a pandas user who sorted one side does not expect."""

from typing import Any

import pandas as pd

from effectlens._data.row_roles import ROLES
from effectlens._errors import warn_caller
from effectlens._messages import Message, message
from effectlens._problem.options import Options


def other_orders(X: Any, y: Any, by: Any, options: Options) -> list[Message]:
    """A note, and a warning, for each argument that has X's index labels in another order."""
    given = {"y": y, "by": by} | {
        name: getattr(options, name) for name in ("sample_weight", "counts", *ROLES)
    }
    notes = [
        message("undeclared.other_order", argument=name)
        for name, values in given.items()
        if any(_is_reordered(X, part) for part in (values if isinstance(values, tuple) else (values,))[:2])
    ]
    for note in notes:
        warn_caller(str(note))
    return notes


def _is_reordered(X: Any, values: Any) -> bool:
    if not isinstance(X, pd.DataFrame) or not isinstance(values, pd.Series | pd.DataFrame):
        return False
    if X.index.nlevels != values.index.nlevels or X.index.equals(values.index):
        return False
    return bool(X.index.isin(values.index).all() and values.index.isin(X.index).all())

"""`effectlens.what_if`."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from effectlens._api.preparing import read_rows
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._data.intake import is_dask
from effectlens._errors import InputError
from effectlens._problem.options import Options
from effectlens._problem.selection import as_list
from effectlens._problem.study import study_of
from effectlens._results.what_if import WhatIf
from effectlens._types import Ints

_MOST_ROWS = 1000


@with_shared_options()
def what_if(
    model: Any,
    X: Any,
    rows: Any,
    features: Any = None,
    *,
    changes: Mapping[Any, Any] | None = None,
    class_names: Mapping[Any, Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> WhatIf:
    """Explain chosen rows: how each prediction moves with each feature, and where that leaves the data.

    The answers describe the model, not what would happen if the change were made. `max_rows` and
    `sample_weight` choose the data that the rows are compared with; any row of X can be explained.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`. X is the whole table: it gives the grids, and says what is usual.
    rows : int or list of int
        Positions in X, from 0. Negative ones count from the end.
    features : name, position or list of them
        The features to draw a curve for. By default every column, except ids.
    changes : {feature: value}
        Made together. A list gives each row its own value, and None is missing.
    class_names : {class: name}
        As for `report`.

    Returns
    -------
    WhatIf

    Raises
    ------
    InputError
        An argument cannot be used.
    ModelError
        The model failed, or did not return one finite prediction per row.
    """
    if changes is not None and not isinstance(changes, Mapping):
        raise InputError(f"Expected changes as {{feature: value}}, got {changes!r:.60}.")
    options = Options(**shared, class_names=class_names)
    table = read_rows(model, X, features, options)
    study = study_of(model, table, features, combined=False)
    chosen = table.at(_positions(rows, len(X) if is_dask(X) or not hasattr(X, "shape") else X.shape[0]))
    # Here, so that importing effectlens does not load numba.
    from effectlens._analysis.what_if import explain_rows

    return explain_rows(study, chosen, changes or {})


def _positions(rows: Any, n_rows: int) -> Ints:
    given = as_list(rows)
    if not given or not all(pd.api.types.is_integer(row) for row in given):
        raise InputError(
            f"Expected rows as one or more positions in X, such as 0 or [3, 7]; got {rows!r:.60}. "
            "For a mask, pass numpy.flatnonzero(mask)."
        )
    if len(given) > _MOST_ROWS:
        raise InputError(
            f"rows names {len(given):,} rows, and the limit is {_MOST_ROWS:,}. Ask for fewer at a time."
        )
    if outside := [row for row in given if not -n_rows <= row < n_rows]:
        raise InputError(
            f"There is no row {outside[0]}: the table's positions run from 0 to {n_rows - 1}. "
            "Rows are counted by position, whatever their index."
        )
    positions = np.array(given, dtype=np.intp) % n_rows
    if len(repeated := positions[pd.Index(positions).duplicated()]):
        raise InputError(f"Row {repeated[0]} is named twice. Name each row once.")
    return positions

"""`effectlens.what_if`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import BudgetOptions, with_shared_options
from effectlens._data.intake import is_dask
from effectlens._errors import InputError
from effectlens._results.what_if import WhatIf
from effectlens._study.options import Options
from effectlens._study.selection import as_list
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
    **shared: Unpack[BudgetOptions],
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
    study = whole = prepare(model, X, features, options)
    n_rows = len(X) if is_dask(X) or not hasattr(X, "shape") else X.shape[0]
    positions = _positions(rows, n_rows)
    if not np.isin(positions, study.rows.ids).all() and not is_dask(X):
        whole = prepare(model, X, features, replace(options, max_rows=None, sample_weight=None))
    places = pd.Index(whole.rows.ids).get_indexer(positions)
    if (places < 0).any() and not is_dask(X):
        raise InputError(
            f"Row {positions[places < 0][0]} lacks a value that the model needs for a prediction."
        )
    if (places < 0).any():
        raise InputError(
            f"Row {positions[places < 0][0]} is not in the sample of the Dask frame that is held in memory. "
            "Pass a part of the table that fits in memory and has the row, such as X.partitions[0].compute()."
        )
    # Here, so that importing effectlens does not load numba.
    from effectlens._analysis.what_if import explain_rows

    return explain_rows(study, whole.rows.take(places), changes or {})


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

"""`effectlens.what_if`."""

from collections.abc import Mapping
from typing import Any, Unpack

from effectlens._api.preparing import read_rows
from effectlens._api.row_positions import row_positions
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._api.together import refuse_pairs
from effectlens._data.intake import is_dask
from effectlens._errors import InputError
from effectlens._problem.options import Options
from effectlens._problem.study import study_of
from effectlens._results.what_if import WhatIf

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
        The features to draw a curve for, and `together` groups. By default every column, except ids. One that
        other columns hold in place also gets a curve along which they follow it, and is ranked by that.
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
    refuse_pairs(features)
    options = Options(**shared, class_names=class_names)
    table = read_rows(model, X, features, options)
    study = study_of(model, table, features, combined=True)
    positions = row_positions(
        rows, len(X) if is_dask(X) or not hasattr(X, "shape") else X.shape[0], _MOST_ROWS
    )
    # Here, so that importing effectlens does not load numba.
    from effectlens._analysis.what_if import explain_rows

    return explain_rows(study, table.at(positions), changes or {})

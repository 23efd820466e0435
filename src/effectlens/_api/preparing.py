"""Choosing where a call's rows are studied: in memory, or on Dask."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from effectlens._data.intake import is_dask
from effectlens._study.options import Options
from effectlens._study.study import Study, prepare_local

if TYPE_CHECKING:
    from effectlens._dask.study import Reach

AUTOMATIC_ROWS = 20_000


def prepare(
    model: Any,
    X: Any,
    features: Any,
    options: Options,
    *,
    y: Any = None,
    by: Any = None,
    automatic_rows: int = AUTOMATIC_ROWS,
    combined: bool = False,
    reach: "Reach" = "curves and sample",
) -> Study:
    """`combined` lets `features` hold pairs and features that move together."""
    if is_dask(X):
        from effectlens._dask.study import prepare_dask

        return prepare_dask(model, X, features, options, y, by, automatic_rows, combined, reach)
    return prepare_local(model, X, features, options, y, by, automatic_rows, combined)


def prepare_without_spikes(
    model: Any, X: Any, features: Any, options: Options, *, keeping: Iterable[Any] = (), **settings: Any
) -> Study:
    """For answers in words and single numbers, none of which may run from a code to the real values.

    The features `keeping` stay as they are.
    """
    study = prepare(model, X, features, options, **settings)
    spikes = dict(study.undeclared.spikes)
    for feature in keeping if spikes else ():
        spikes.pop(study.columns.find(getattr(feature, "members", [feature])[0]).name, None)
    if not spikes:
        return study
    return prepare(model, X, features, replace(options, spikes=spikes), **settings)

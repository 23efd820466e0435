"""What a fitted model knows about its rows, as the options that say the same."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.counts import are_whole
from effectlens._data.intake import as_table, is_dask, per_row
from effectlens._data.table import Table
from effectlens._messages import Message, message
from effectlens._models.libraries import model_library
from effectlens._problem.options import Options
from effectlens._types import Ints, Label


def with_training_rows(model: Any, X: Any, y: Any, options: Options) -> tuple[Options, list[Message]]:
    """What the user gave stands. An exposure changes what is predicted, so peers must all have one."""
    models = options.models(model)
    known = [dict(_known_rows(member)) for member in models]
    notes = []
    for member, roles in zip(models, known, strict=True):
        for role, values in roles.items():
            is_given = getattr(options, role) is not None or (
                role == "counts" and options.sample_weight is not None
            )
            if is_given or (role == "exposure" and not all(role in others for others in known)):
                continue
            found = _for_table(member, role, values, X, y)
            if found is not None:
                options = replace(options, **{role: found})
            if found is not None or role != "exposure":
                notes.append(message(f"notes.model_{role}" + "_lost" * (found is None)))
    return options, notes


def _known_rows(fitted: Any) -> Iterator[tuple[str, Any]]:
    """By option: a column's name, or a value for each row that the model was trained on."""
    if model_library(fitted) == "lifelines" and isinstance(getattr(fitted, "cluster_col", None), str):
        yield "cluster", fitted.cluster_col
    if (
        model_library(fitted) != "statsmodels"
        or getattr(getattr(fitted, "model", None), "endog", None) is None
    ):
        return
    model, errors = fitted.model, getattr(fitted, "cov_kwds", None) or {}
    if (groups := errors.get("groups", getattr(model, "groups", None))) is not None:
        # Of two kinds of cluster, the coarser.
        kinds = pd.DataFrame(np.asarray(groups))
        yield "cluster", kinds[kinds.nunique().idxmin()].to_numpy()
    elif str(getattr(fitted, "cov_type", "")).upper() == "HAC":
        yield "time", np.arange(len(model.endog))
    counts = getattr(model, "freq_weights", 1) * np.ones(len(model.endog))
    if type(getattr(model, "family", None)).__name__ == "Binomial" and np.ndim(model.endog) == 1:
        trials = getattr(model, "n_trials", 1) * getattr(model, "var_weights", 1)
        # As shares of that many trials.
        is_share = not np.isin(model.endog, (0, 1)).all() and are_whole(model.endog * trials).all()
        counts = counts * (trials if is_share else 1)
    if are_whole(counts).all() and counts.max() > 1:
        yield "counts", np.rint(counts)
    link = getattr(getattr(model, "family", None), "link", None) or getattr(model, "link", None)
    is_log = type(link).__name__.lower() == "log" or (link is None and hasattr(model, "_check_inputs"))
    # statsmodels keeps an exposure as its log.
    logs = [values for name in ("exposure", "offset") if np.ndim(values := getattr(model, name, 0.0))]
    if logs and is_log:
        yield "exposure", np.exp(np.sum(logs, axis=0))


def _for_table(fitted: Any, role: str, values: Any, X: Any, y: Any) -> Any:
    """The option for X: the name of its column with those values, or the values of its rows. Or None."""
    given = None if is_dask(X) else as_table(X)
    names = tuple(getattr(X, "columns", ())) if given is None else given.names
    if isinstance(values, str):
        return values if values in names else None
    data = fitted.model.data
    table = pd.DataFrame(
        data.frame if isinstance(getattr(data, "frame", None), pd.DataFrame) else data.orig_exog
    )
    kept = np.arange(len(table))
    if len(table) != len(values):
        kept = np.delete(kept, getattr(data, "missing_row_idx", []))
    if len(kept) != len(values):
        return None
    rows = None if given is None else _same_rows(table, given, getattr(X, "index", None))
    name = next(
        (name for name in names if name in table and _holds(table[name].iloc[kept], role, values)), None
    )
    # For each row of X, its place among those that were fitted, or -1.
    places = None if rows is None else pd.Index(kept).get_indexer(rows)
    if role == "exposure" and not _is_its_target(fitted, y, places):
        return None
    if name is not None and (given is None or given.series(names.index(name)).notna().all()):
        return name
    if places is None:
        return None
    numbers = pd.factorize(values)[0] if role == "cluster" else values
    return np.where(places < 0, 1, numbers[places])


def _holds(column: pd.Series, role: str, values: Any) -> bool:
    if role == "cluster":
        return np.array_equal(pd.factorize(column)[0], pd.factorize(values)[0])
    return column.dtype.kind in "iuf" and np.allclose(column.to_numpy(float, na_value=np.nan), values)


def _same_rows(trained: pd.DataFrame, given: Table, index: Any) -> Ints | None:
    """Where each row of X is in the training table: by index label or by position, if the values agree."""
    columns: dict[int, Label] = {at: name for at, name in enumerate(given.names) if name in trained}
    if not columns and len(given.names) == trained.shape[1]:
        columns = dict(enumerate(trained.columns))
    candidates = [np.arange(len(trained))] * (len(trained) == given.n_rows)
    if isinstance(index, pd.Index) and trained.index.is_unique:
        candidates.insert(0, trained.index.get_indexer(index))
    for rows in candidates if columns else ():
        pairs = ((given.series(at), trained[name].iloc[rows]) for at, name in columns.items())
        if (rows >= 0).all() and all(_are_equal(*pair) for pair in pairs):
            return rows
    return None


def _are_equal(left: pd.Series, right: pd.Series) -> bool:
    return np.array_equal(*(series.to_numpy(object, na_value=None) for series in (left, right)))


def _is_its_target(fitted: Any, y: Any, places: Ints | None) -> bool:
    """Whether y is the count that the model was fitted to, and not a rate already."""
    if y is None:
        return True
    if places is None:
        return getattr(y, "name", None) == fitted.model.endog_names
    target = pd.to_numeric(per_row(y, len(places), "y").iloc[:, 0], errors="coerce")
    return np.allclose(
        target.to_numpy(float, na_value=np.nan)[places >= 0], fitted.model.endog[places[places >= 0]]
    )

"""`effectlens.explain`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from effectlens._api.preparing import read_rows
from effectlens._api.row_positions import row_positions
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._api.together import refuse_pairs
from effectlens._data.block import Block
from effectlens._data.intake import as_table, is_dask
from effectlens._errors import InputError, listing, worded
from effectlens._limits import CONTRIBUTIONS, require_within
from effectlens._problem.options import Options
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Rows, Study, study_of
from effectlens._results.explanation import Explanation
from effectlens._types import Ints

# They choose and weigh the rows of the background, never those that are explained.
_OF_BACKGROUND: dict[str, Any] = dict.fromkeys(
    ("sample_weight", "counts", "exposure", "cluster", "time", "max_rows")
)


@with_shared_options()
def explain(
    model: Any,
    X: Any,
    rows: Any = None,
    features: Any = None,
    *,
    background: Any = None,
    class_names: Mapping[Any, Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> Explanation:
    """Split each row's prediction among the features (interventional Shapley values).

    The values are in the prediction's units, and describe the model, not causes. Those of trees and linear
    models without a link are exact; others are estimated, with standard errors, unless the table is small.
    `sample_weight`, `counts`, `exposure` and `max_rows` apply to the background.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`.
    rows : int or list of int
        Positions in X, from 0. By default all.
    features : list of names, positions and `together` groups
        By default every column, and those that largely determine each other count as one. What a list leaves
        out becomes part of each row's baseline.
    background : table with the columns of X
        The rows that a row is compared with. By default all of X.
    class_names : {class: name}
        As for `report`.

    Returns
    -------
    Explanation

    Raises
    ------
    InputError
        An argument cannot be used.
    ModelError
        The model failed, or did not return one finite prediction per row.
    """
    # Here, so that importing effectlens does not load SciPy.
    from effectlens._analysis.explain.explanation import explanation
    from effectlens._analysis.explain.players import players_of

    if model is None:
        raise InputError("explain splits a model's predictions, so it needs a model.")
    refuse_pairs(features)
    options = Options(**shared, class_names=class_names)
    plain = replace(options, **_OF_BACKGROUND)
    if background is not None:
        X, background = _alike(X, background)
    table = reference = read_rows(model, X, features, plain, reach="curves")
    positions = None if rows is None else row_positions(rows, table.n_given, CONTRIBUTIONS)
    if background is not None:
        try:
            reference = read_rows(model, background, features, options, reach="curves")
        except InputError as error:
            raise InputError(worded("Reading background in the place of X: {error}", error=error)) from error
    elif any(getattr(options, name) is not None for name in _OF_BACKGROUND):
        reference = read_rows(model, X, features, options, reach="curves")
    # The more rows, the more they show of the columns.
    main = table if background is not None and table.n_given > reference.n_given else reference
    study = replace(study_of(model, main, features, combined=True), options=options)
    size = len(main.block.table.names) * len(study.predictor.outputs)
    fix = worded("Explain fewer at a time with <<rows=|--row>>, or one class with <<output=|--class>>.")
    size *= table.n_given if positions is None else len(positions)
    require_within(CONTRIBUTIONS, size, "The result would hold {} values", fix)
    players = players_of(study, is_chosen=features is not None)
    explained, compared = (_in_view(found, main, study) for found in (table, reference))
    if positions is not None and is_dask(X):
        chosen = explained.mapped(partial(_among, positions))
        explained = replace(chosen, group_sizes=np.array([len(positions)]))
    elif positions is not None or explained.rows.counts is not None:
        block = table.at(np.unique(table.block.positions if positions is None else positions))
        explained = RowSet.in_memory(main.view.instead(block, {}), None, options.threads)
    notes = tuple(note for note in reference.notes if note not in study.notes)
    study = replace(study, averaged=compared, notes=study.notes + notes)
    return explanation(study, players, explained, positions)


def _among(positions: Ints, block: Block) -> Block:
    return block.take(np.flatnonzero(np.isin(block.positions, positions)))


def _in_view(rows: Rows, main: Rows, study: Study) -> RowSet:
    """All of these rows, with the study's variables."""
    if rows is main:
        return study.averaged
    in_memory = RowSet.in_memory(rows.block, None, study.options.threads)
    every = rows.with_reach(replace(study, averaged=in_memory, evidence=in_memory)).averaged
    return every.mapped(partial(main.view.instead, spare={}))


def _alike(X: Any, background: Any) -> tuple[Any, Any]:
    """The two tables, such that a row can take some of its values from each."""
    try:
        frames = [as_table(t._meta_nonempty if is_dask(t) else t) for t in (X, background)]
    except InputError as error:
        raise InputError(f"background must be a table like X. {error}") from error
    ours, theirs = (frame.names for frame in frames)
    if set(ours) != set(theirs) or type(frames[0]) is not type(frames[1]):
        lacking, extra = [name for name in ours if name not in theirs], [n for n in theirs if n not in ours]
        faults = [f"lacks {listing(lacking)}"] * bool(lacking) + [f"also has {listing(extra)}"] * bool(extra)
        fault = " and ".join(faults) or f"is a {type(background).__name__}"
        raise InputError(
            f"background must be the same kind of table as X, with the same columns, but {fault}."
        )
    if isinstance(X, np.ndarray) and isinstance(background, np.ndarray):
        return X.astype(both := np.result_type(X, background), copy=False), background.astype(
            both, copy=False
        )
    pairs = {
        name: (frames[0].series(at), frames[1].series(theirs.index(name))) for at, name in enumerate(ours)
    }
    types = {name: _common_type(name, *pair) for name, pair in pairs.items() if not _same_type(*pair)}
    if isinstance(frames[0].native, pd.DataFrame):
        return (X.astype(types) if types else X), background[list(ours)].astype(types)
    if types or ours != theirs:
        fault = f"the types of {listing(types)} differ" if types else "their order differs"
        raise InputError(f"background must have the columns of X, but {fault}. Make them the same.")
    return X, background


def _same_type(one: pd.Series, other: pd.Series) -> bool:
    """To pandas, the same categories in another order are the same type."""
    is_category = isinstance(one.dtype, pd.CategoricalDtype)
    return one.dtype == other.dtype and (not is_category or one.cat.categories.equals(other.cat.categories))


def _common_type(name: Any, one: pd.Series, other: pd.Series) -> Any:
    categories = [series.dtype for series in (one, other) if isinstance(series.dtype, pd.CategoricalDtype)]
    if categories:
        # The longest list keeps its codes.
        first, *rest = sorted(categories, key=lambda kind: -len(kind.categories))
        labels = pd.Index(rest[0].categories if rest else pd.concat([one, other]).dropna().unique())
        return pd.CategoricalDtype(first.categories.union(labels, sort=False), first.ordered)
    is_number = {series.dtype.kind in "biuf" for series in (one, other) if series.notna().any()}
    if len(is_number) > 1:
        raise InputError(f"{name!r} is {one.dtype} in X but {other.dtype} in background. Make them the same.")
    return pd.concat([one.iloc[:1], other.iloc[:1]]).dtype

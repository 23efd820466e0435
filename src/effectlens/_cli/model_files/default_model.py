"""The model that is fitted when the user brings none, and its held-out score."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from effectlens._cli.model_files.targets import Task
from effectlens._cli.notes import note
from effectlens._models.pipelines import times_as_days
from effectlens._report.score import HELD_OUT_SHARE, ModelScore, measure
from effectlens._types import Bools

_MOST_LEVELS = 255  # The estimator's own limit.
OTHER_LEVEL = "(other)"
_FEWEST_ROWS_TO_SCORE = 20


def prepare_features(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers and categories that the estimator takes. Dates and durations stay, for the curves to show."""
    return pd.DataFrame({name: _prepared(X[name], notes) for name in X.columns})


def _prepared(column: pd.Series, notes: list[str]) -> pd.Series:
    if column.dtype.kind in "Mm":
        return column
    if column.dtype.kind in "biuf":
        is_plain = isinstance(column.dtype, np.dtype)
        return column if is_plain else pd.Series(column.to_numpy(float, na_value=np.nan), index=column.index)
    column = column.astype("category").cat.remove_unused_categories()
    levels = column.cat.categories
    if len(levels) <= _MOST_LEVELS and levels.inferred_type in ("string", "integer", "floating", "boolean"):
        return column
    column = column.cat.rename_categories([str(level) for level in levels])
    if len(levels) <= _MOST_LEVELS:
        return column
    frequent = set(column.value_counts(sort=False).nlargest(_MOST_LEVELS - 1).index) - {OTHER_LEVEL}
    kept = [level for level in column.cat.categories if level in frequent]
    notes.append(note("many_levels", name=column.name, levels=len(levels), kept=len(kept), other=OTHER_LEVEL))
    merged = column.cat.set_categories([*kept, OTHER_LEVEL], ordered=False)
    return merged.mask(merged.isna() & column.notna(), OTHER_LEVEL)


def fit_default(
    X: pd.DataFrame, y: pd.Series, task: Task, seed: int, weights: pd.Series | None = None
) -> tuple[Any, ModelScore | None]:
    """The model fitted on all rows, and the score of its twin on rows that the twin did not see."""
    # With a mean of 1, so that the penalty does not depend on the weights' unit.
    scaled = None if weights is None else (weights / weights.mean()).to_numpy()

    def fit(table: pd.DataFrame, rows: Any) -> Any:
        estimator = _estimator(task, len(y), seed)
        numbers = times_as_days(table[rows])
        estimator.fit(numbers, y[rows], sample_weight=None if scaled is None else scaled[rows])
        if not any(dtype.kind in "Mm" for dtype in table.dtypes):
            return estimator
        return Pipeline([("days", FunctionTransformer(times_as_days).fit(table)), ("model", estimator)])

    held_out, score = _held_out_rows(y, task, seed), None
    # The estimator cannot bin a column whose only values were held out.
    usable = X.loc[:, X[~held_out].notna().any()]
    if len(y) >= _FEWEST_ROWS_TO_SCORE and usable.size and (scaled is None or scaled[~held_out].any()):
        twin, own_weights = fit(usable, ~held_out), None if scaled is None else scaled[held_out]
        if metrics := _metrics(twin, usable[held_out], y[held_out], own_weights, task):
            score = ModelScore(metrics=metrics, rows=int(held_out.sum()), held_out=True)
    return fit(X, slice(None)), score


def _estimator(task: Task, rows: int, seed: int) -> Any:
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return kind(
        categorical_features="from_dtype",
        # Early stopping would keep a tenth of the rows from the model, and fails on a class of one row.
        early_stopping=False,
        # The default of 20 allows a small table no split at all.
        min_samples_leaf=int(np.clip(rows // 10, 1, 20)),
        # Trees of the default 31 leaves learn the noise of a small table.
        max_leaf_nodes=int(np.clip(rows // 100, 4, 31)),
        # Without a penalty, the leaves of a rare class diverge.
        l2_regularization=1.0,
        random_state=seed,
    )


def _held_out_rows(y: pd.Series, task: Task, seed: int) -> Bools:
    """A fifth of each class, which leaves every class some rows to learn from."""
    strata = pd.factorize(y)[0] if task == "classification" else np.zeros(len(y), dtype=int)
    generator = np.random.default_rng(seed)
    held_out = np.zeros(len(y), dtype=bool)
    for stratum in range(strata.max() + 1):
        rows = np.flatnonzero(strata == stratum)
        held_out[generator.choice(rows, round(HELD_OUT_SHARE * len(rows)), replace=False)] = True
    return held_out


def _metrics(model: Any, X: pd.DataFrame, y: pd.Series, weights: Any, task: Task) -> dict[str, float]:
    if X.empty:
        return {}
    if task == "regression":
        return measure(y.to_numpy(float)[:, None], model.predict(X)[:, None], weights, classes=False)
    truth = np.eye(len(model.classes_))[pd.Index(model.classes_).get_indexer(pd.Index(y))]
    return measure(truth, model.predict_proba(X), weights, classes=True)

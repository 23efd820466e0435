"""The model that is fitted when the user brings none, and its held-out score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from effectlens._cli.model_files.targets import Task
from effectlens._types import Bools

_MOST_LEVELS = 255  # The estimator's own limit.
_OTHER_LEVEL = "(other)"
_HELD_OUT_SHARE = 0.2
_FEWEST_ROWS_TO_SCORE = 20
_NAMES = {"r2": "R²", "rmse": "RMSE", "auc": "AUC", "accuracy": "accuracy", "log_loss": "log loss"}


@dataclass(frozen=True)
class HeldOutScore:
    """`metrics` has r2 and rmse; or auc, accuracy and log_loss, without auc beyond two classes."""

    metrics: dict[str, float]
    rows: int

    @property
    def sentence(self) -> str:
        scores = ", ".join(f"{_NAMES[name]} {_rounded(value)}" for name, value in self.metrics.items())
        return f"Score on {self.rows:,} held-out rows: {scores}."


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def prepare_features(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Columns that the bare estimator takes, so that no Pipeline hides its trees."""
    return pd.DataFrame({name: _prepared(X[name], notes) for name in X.columns})


def _prepared(column: pd.Series, notes: list[str]) -> pd.Series:
    if column.dtype.kind == "M":
        return _dates_as_numbers(column.dt.tz_localize(None), notes)
    if column.dtype.kind == "m":
        notes.append(f"The durations of {column.name!r} are given in seconds.")
        return column.dt.total_seconds()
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
    frequent = set(column.value_counts(sort=False).nlargest(_MOST_LEVELS - 1).index) - {_OTHER_LEVEL}
    kept = [level for level in column.cat.categories if level in frequent]
    notes.append(
        f"Column {column.name!r} has {len(levels):,} levels; all but the {len(kept)} commonest "
        f"became {_OTHER_LEVEL!r}."
    )
    merged = column.cat.set_categories([*kept, _OTHER_LEVEL], ordered=False)
    return merged.mask(merged.isna() & column.notna(), _OTHER_LEVEL)


def _dates_as_numbers(dates: pd.Series, notes: list[str]) -> pd.Series:
    start = dates.min().normalize()
    if dates.max().year - start.year < 3:
        notes.append(f"The dates of {dates.name!r} are given as days since {start.date()}.")
        return (dates - start) / np.timedelta64(1, "D")
    notes.append(f"The dates of {dates.name!r} are given as years, so 2020.5 is the middle of 2020.")
    days = dates.dt.day_of_year - 1 + (dates - dates.dt.normalize()) / np.timedelta64(1, "D")
    return dates.dt.year + days / (365 + dates.dt.is_leap_year)


def fit_default(X: pd.DataFrame, y: pd.Series, task: Task, seed: int) -> tuple[Any, HeldOutScore | None]:
    """The model fitted on all rows, and the score of its twin on rows that the twin did not see."""
    held_out = _held_out_rows(y, task, seed)
    score = None
    if len(y) >= _FEWEST_ROWS_TO_SCORE and y[held_out].nunique() > 1:
        # The estimator cannot bin a column whose only values were held out.
        usable = X.loc[:, X[~held_out].notna().any()]
        if not usable.columns.empty:
            twin = _estimator(task, len(y), seed).fit(usable[~held_out], y[~held_out])
            score = HeldOutScore(_metrics(twin, usable[held_out], y[held_out], task), int(held_out.sum()))
    return _estimator(task, len(y), seed).fit(X, y), score


def _estimator(task: Task, rows: int, seed: int) -> Any:
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return kind(
        categorical_features="from_dtype",
        # Early stopping would keep a tenth of the rows from the model, and fails on a class of one row.
        early_stopping=False,
        # The default of 20 allows a small table no split at all.
        min_samples_leaf=int(np.clip(rows // 10, 1, 20)),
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
        held_out[generator.choice(rows, round(_HELD_OUT_SHARE * len(rows)), replace=False)] = True
    return held_out


def _metrics(model: Any, X: pd.DataFrame, y: pd.Series, task: Task) -> dict[str, float]:
    if task == "regression":
        predicted = model.predict(X)
        return {
            "r2": float(metrics.r2_score(y, predicted)),
            "rmse": float(metrics.root_mean_squared_error(y, predicted)),
        }
    probabilities = model.predict_proba(X)
    truth = pd.Index(model.classes_).get_indexer(pd.Index(y))
    is_binary = len(model.classes_) == 2
    return ({"auc": float(metrics.roc_auc_score(truth, probabilities[:, 1]))} if is_binary else {}) | {
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == truth)),
        "log_loss": float(metrics.log_loss(truth, probabilities, labels=range(len(model.classes_)))),
    }

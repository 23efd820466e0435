"""The model that is fitted when the user brings none, and its held-out score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from threadpoolctl import threadpool_limits

from effectlens._analysis.score import measure
from effectlens._blas import threads_for
from effectlens._data.block import Block
from effectlens._data.intake import as_numbers, as_table
from effectlens._data.row_roles import read_role
from effectlens._fitting.held_out import dependent_units
from effectlens._io.models.targets import Task, model_classes
from effectlens._io.notes import note
from effectlens._io.tables.labels import parse_booleans
from effectlens._models.pipelines import times_as_days
from effectlens._models.transforms import Transform
from effectlens._problem.selection import Columns
from effectlens._problem.target import class_indicators
from effectlens._results.score import ModelScore
from effectlens._types import Bools, Floats, Ints

_MOST_LEVELS = 255  # The estimator's own limit.
OTHER_LEVEL = "(other)"
# The estimator passes over a level of under 10 rows. Below this size, its leaves can be smaller than that.
_SMALL_TABLE = 100
_FEWEST_ROWS_TO_SCORE = 20
# Below this, threads gain little, and with a core taken they wait for each other a minute long.
_CELLS_FOR_THREADS = 1_000_000
_FOLDS, _FEWEST_ROWS_FOR_ONE_FOLD = 5, 1_000


@dataclass(frozen=True)
class Goal:
    """What the target of a fit is: per unit of `exposure`, and after `transform`."""

    task: Task
    exposure: pd.Series | None = None
    transform: Transform | None = None
    is_poisson: bool = False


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


def is_yes_or_no(column: pd.Series) -> bool:
    """Whether it is a boolean in the file's own words, the one for false first."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return parse_booleans([str(level) for level in column.cat.categories]) == [False, True]


def fit_default(
    X: pd.DataFrame,
    y: pd.Series,
    goal: Goal,
    seed: int,
    weights: pd.Series | None = None,
    roles: Mapping[str, pd.Series] | None = None,
) -> tuple[Any, ModelScore | None]:
    """The model fitted on all rows, and the score of its twins on rows that they did not see."""
    if goal.exposure is not None:
        weights = goal.exposure.astype(float) * (1 if weights is None else weights)
    # With a mean of 1, so that the penalty does not depend on the weights' unit.
    scaled = None if weights is None else (weights / weights.mean()).to_numpy()

    def fit(table: pd.DataFrame, rows: Any) -> Any:
        steps = _preparation(table)
        numbers = Pipeline(steps).fit(table).transform(table[rows]) if steps else table[rows]
        estimator = _estimator(goal, len(y), seed)
        with threadpool_limits(1 if X.size < _CELLS_FOR_THREADS else None, "openmp"):
            estimator.fit(numbers, y[rows], sample_weight=None if scaled is None else scaled[rows])
        return Pipeline([*steps, ("model", estimator)]) if steps else estimator

    model, is_classes = fit(X, slice(None)), goal.task == "classification"
    classes = tuple(model_classes(model))
    truth = class_indicators(y, classes, classes) if is_classes else as_numbers(y.to_frame(), "y")
    predicted, scored = np.zeros(truth.shape), np.zeros(len(y), dtype=bool)
    for held_out in _held_out_rows(y, goal.task, seed, _units(X, truth, roles or {}, seed)):
        # The estimator cannot bin a column whose only values were held out.
        usable = X.loc[:, X[~held_out].notna().any()]
        if not (usable.size and held_out.any() and (scaled is None or scaled[~held_out].any())):
            continue
        if goal.is_poisson and not y[~held_out].any():
            continue
        twin = fit(usable, ~held_out)
        if is_classes:
            columns = pd.Index(classes).get_indexer(twin.classes_)
            predicted[np.ix_(held_out, columns)] = twin.predict_proba(usable[held_out])
        else:
            predicted[held_out, 0] = twin.predict(usable[held_out])
        scored |= held_out
    scored_weights = None if scaled is None else scaled[scored]
    sides = [truth[scored], predicted[scored]]
    actual, expected = sides if goal.transform is None else map(goal.transform.inverse, sides)
    rates = goal.exposure is not None
    score = measure(actual, expected, scored_weights, classes=is_classes, held_out=True, rates=rates)
    return model, score


def _preparation(X: pd.DataFrame) -> list[tuple[str, Any]]:
    """The steps that turn into numbers what the estimator would refuse or pass over."""
    steps: list[tuple[str, Any]] = []
    if any(dtype.kind in "Mm" for dtype in X.dtypes):
        steps.append(("days", FunctionTransformer(times_as_days)))
    # As 0 and 1, yes and no give the same model as true and false.
    words = [name for name in X.columns if is_yes_or_no(X[name])]
    labels = [name for name in X.select_dtypes("category") if name not in words and len(X) < _SMALL_TABLE]
    if words or labels:
        encoders = [
            ("words", OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan), words),
            ("labels", OneHotEncoder(handle_unknown="ignore", sparse_output=False), labels),
        ]
        encode = ColumnTransformer(encoders, remainder="passthrough")
        steps.append(("levels", encode.set_output(transform="pandas")))
    return steps


def _estimator(goal: Goal, rows: int, seed: int) -> Any:
    kind = HistGradientBoostingRegressor if goal.task == "regression" else HistGradientBoostingClassifier
    return kind(
        **({"loss": "poisson"} if goal.is_poisson else {}),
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


@threads_for("own")
def _units(X: pd.DataFrame, y: Floats, roles: Mapping[str, pd.Series], seed: int) -> Ints | None:
    """For rows that are not independent, a number that they share."""
    table, ids = as_table(X), np.arange(len(X))
    known = {role: read_role(role, values, ids) for role, values in roles.items()}
    rows = Block(table, ids, y=y, **known)
    return dependent_units(rows, Columns(table, table, frozenset(), {}).usable()[0], seed)


def _held_out_rows(y: pd.Series, task: Task, seed: int, units: Ints | None) -> list[Bools]:
    """A fifth of the rows, with a fifth of each class; or each fifth in turn, if one would be too few."""
    if len(y) < _FEWEST_ROWS_TO_SCORE:
        return []
    strata = pd.factorize(y)[0] if task == "classification" else np.zeros(len(y), dtype=int)
    shuffled = np.lexsort((np.random.default_rng(seed).permutation(len(y)), strata))
    folds = (np.argsort(shuffled) if units is None else units) % _FOLDS
    # The only row of a class cannot be predicted without it.
    folds[np.bincount(strata)[strata] == 1] = -1
    return [folds == fold for fold in range(_FOLDS if len(y) < _FEWEST_ROWS_FOR_ONE_FOLD else 1)]

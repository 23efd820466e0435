"""From a table, a target and perhaps a model, to what a command explains."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._cli.model_files import labelled_columns, match_model, match_target, model_columns, model_task
from effectlens._cli.model_files.default_model import HeldOutScore, fit_default, prepare_features
from effectlens._cli.model_files.inputs import trained_names
from effectlens._cli.model_files.targets import Task
from effectlens._cli.reading import ReadOptions, read_table
from effectlens._cli.reading.labels import find_column, find_columns, narrow
from effectlens._errors import InputError, listing, unknown

TASKS: tuple[Task, ...] = ("regression", "classification")

_FEWEST_ROWS = 5
_MOST_CLASSES = 100
# Up to this many whole numbers could be ratings or class codes.
_MOST_CODES = 10
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|key)$|[a-z](Id|ID)$|^(?i:id[\W_])|[^\x00-\x7f](ID|id)$")
_COUNTER_NAME = re.compile(
    r"unnamed: \d+|index|idx|row ?names?|row(_| )?(no|num|number)?|#|№|(.*[\W_])?(no|nr)\.?|.*番号|連番|通番",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Dataset:
    X: pd.DataFrame
    y: pd.Series | None
    model: Any
    task: Task | None  # None only for a model that does not say, without a target.
    score: HeldOutScore | None  # Only for a model fitted here.
    table: pd.DataFrame  # The same rows with every column as read, to group by one that is no feature.
    notes: tuple[str, ...]


def load_dataset(
    source: str | os.PathLike[str],
    options: ReadOptions,
    *,
    target: str | None = None,
    task: str | None = None,
    model: Any = None,
    keep: Sequence[str] = (),
    seed: int = 0,
) -> Dataset:
    """Read a table and prepare it. The columns that `model` knows by their labels are read as written."""
    if model is not None:
        options = replace(options, verbatim=labelled_columns(model))
    frame, notes = read_table(source, options)
    dataset = prepare_dataset(frame, target=target, task=task, model=model, keep=keep, seed=seed)
    return replace(dataset, notes=(*notes, *dataset.notes))


def prepare_dataset(
    frame: pd.DataFrame,
    *,
    target: str | None = None,
    task: str | None = None,
    model: Any = None,
    keep: Sequence[str] = (),
    seed: int = 0,
) -> Dataset:
    """Split a table into X and y, and fit a model unless one is given. `keep` exempts id-like columns."""
    if task not in (None, *TASKS):
        raise unknown("--task", task, TASKS)
    names = list(frame.columns)
    kept = find_columns(keep, names, "--keep")
    notes: list[str] = []
    y = None
    if target is not None:
        (target,) = find_columns([target], names, "--target")
        frame = _rows_with_target(frame, target, notes)
        y = frame[target]
    features = frame if target is None else frame.drop(columns=target)
    asked = next((known for known in TASKS if known == task), None)

    if model is not None:
        if target and any(find_column(name, names) == target for name in trained_names(model)[0] or ()):
            raise InputError(
                f"--target {target!r} is one of the model's inputs. Name the column it predicts."
            )
        X, model_notes = match_model(_columns_for(model, features, kept, notes), model)
        notes += model_notes
        settled = model_task(model) or asked
        if asked not in (None, settled):
            raise InputError(f"--task is {asked}, but the model does {settled}. Leave --task out.")
        if y is not None:
            settled = settled or _guess_task(y, notes)
            y, target_notes = match_target(y, model) if settled == "classification" else (_numeric(y), [])
            notes += target_notes
        return Dataset(X, y, model, settled, None, frame, tuple(notes))

    if y is None:
        raise InputError(
            f"Name the column to predict with --target (one of {listing(names)}), or give --model."
        )
    _check_learnable(y)
    settled = asked or _guess_task(y, notes)
    y = _numeric(y) if settled == "regression" else _classes(y, notes)
    X = prepare_features(_without_empty(_without_ids(features, kept, notes), notes), notes)
    model, score = fit_default(X, y, settled, seed)
    outcome = score.sentence if score else "There are too few rows for a held-out score."
    notes.append(
        f"Fitted histogram gradient boosting on {len(X):,} rows and {X.shape[1]} column(s). {outcome}"
    )
    return Dataset(X, y, model, settled, score, frame, tuple(notes))


def _rows_with_target(frame: pd.DataFrame, target: str, notes: list[str]) -> pd.DataFrame:
    missing = frame[target].isna()
    if missing.all():
        raise InputError(f"The target {target!r} has no values. Check --target.")
    if missing.any():
        notes.append(f"Left out {missing.sum():,} of {len(frame):,} rows, which have no {target!r}.")
        return frame[~missing].reset_index(drop=True)
    return frame


def _columns_for(model: Any, features: pd.DataFrame, kept: list[str], notes: list[str]) -> pd.DataFrame:
    needed = model_columns(model, list(features.columns))
    if needed is None:
        # Without names, an id is needed exactly when the columns number what the model takes.
        return (
            features if trained_names(model)[1] == features.shape[1] else _without_ids(features, kept, notes)
        )
    if unused := [name for name in features.columns if name not in needed]:
        notes.append(f"Left out {listing(unused)}, which the model does not use.")
    return features.drop(columns=unused)


def _without_ids(features: pd.DataFrame, kept: list[str], notes: list[str]) -> pd.DataFrame:
    ids = [name for name in features.columns if name not in kept and _is_id(str(name), features[name])]
    if ids:
        notes.append(f"Left out {listing(ids)} as ids or row numbers (--keep COLUMN keeps one).")
    return features.drop(columns=ids)


def _is_id(name: str, column: pd.Series) -> bool:
    values = column.dropna()
    is_text = column.dtype.kind == "O"
    if values.empty or not (is_text or (column.dtype.kind in "iuf" and _is_whole(values))):
        return False
    distinct = values.nunique() / len(values)
    if _ID_NAME.search(narrow(name)):
        return distinct > 0.5
    if _COUNTER_NAME.fullmatch(narrow(name)):
        return distinct == 1
    # Distinct numbers under another name may well be a year or a dose.
    return is_text and len(values) >= 20 and distinct > 0.9


def _is_whole(values: pd.Series) -> bool:
    numbers = values.to_numpy(dtype=float)
    return bool((numbers == np.round(numbers)).all())


def _without_empty(features: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    empty = [name for name in features.columns if features[name].isna().all()]
    if len(empty) == features.shape[1]:
        raise InputError(
            "No column is left to predict from, apart from ids and empty ones. Use --keep COLUMN for one "
            "that is no id, or --sep if the columns were not split."
        )
    if empty:
        notes.append(f"Left out {listing(empty)}, which have no values.")
    return features.drop(columns=empty)


def _check_learnable(y: pd.Series) -> None:
    if len(y) < _FEWEST_ROWS:
        raise InputError(
            f"Fitting a model needs at least {_FEWEST_ROWS} rows with a target, but got {len(y)}."
        )
    if y.dtype.kind in "mM":
        raise InputError(
            f"The target {y.name!r} holds dates or durations. Give it as a number, such as days."
        )
    if y.nunique() == 1:
        raise InputError(f"The target {y.name!r} is {y.tolist()[0]!r} in every row. Check --target.")


def _guess_task(y: pd.Series, notes: list[str]) -> Task:
    distinct = y.nunique()
    is_number = y.dtype.kind in "iuf"
    if is_number and 2 < distinct <= min(_MOST_CODES, len(y) // 2) and _is_whole(y):
        raise InputError(
            f"The target {y.name!r} has only the values {listing(sorted(y.unique().tolist()))}. Use "
            "--task regression if they are amounts or ratings, or --task classification if they are codes."
        )
    task: Task = "regression" if is_number and distinct > 2 else "classification"
    notes.append(f"Took the task as {task}, since {y.name!r} has {distinct:,} values (--task changes that).")
    return task


def _numeric(y: pd.Series) -> pd.Series:
    try:
        values = y.astype(object).astype(float) if y.dtype.kind not in "biuf" else y.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Regression needs numbers, but the target {y.name!r} has {listing(y.unique().tolist(), 4)}. "
            "Check --target and --task."
        ) from error
    if not np.isfinite(values).all():
        raise InputError(
            f"The target {y.name!r} has infinite values. Use --missing inf to leave their rows out."
        )
    return values


def _classes(y: pd.Series, notes: list[str]) -> pd.Series:
    # From a list, so that nullable and category columns become plain ones.
    y = pd.Series(y.tolist(), index=y.index, name=y.name)
    counts = y.value_counts()
    if len(counts) > min(_MOST_CLASSES, max(2, len(y) // 2)):
        raise InputError(
            f"The target {y.name!r} has {len(counts):,} different values in {len(y):,} rows, too many for "
            f"classes (at most {_MOST_CLASSES}, and half the rows). Check --target, or use --task regression."
        )
    if rare := counts.index[counts < _FEWEST_ROWS].tolist():
        notes.append(
            f"The class(es) {listing(rare)} have under {_FEWEST_ROWS} rows, so their curves say little."
        )
    if y.dtype.kind == "f":  # scikit-learn refuses fractions as classes.
        return y.astype(np.int64) if _is_whole(y) and np.isfinite(y).all() else y.astype(str)
    return y

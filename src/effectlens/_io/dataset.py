"""From a table, a target and perhaps a model, to what a command explains."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.counts import Copies, read_counts
from effectlens._data.grids import is_whole
from effectlens._data.numbering import ID_NAME
from effectlens._errors import InputError, listing, unknown
from effectlens._io.declared import Engineered, as_learned, beside_target, engineer, without_target_code
from effectlens._io.flags import Declared
from effectlens._io.models import labelled_columns, match_model, match_target, model_columns, model_task
from effectlens._io.models.default_model import Goal, fit_default, prepare_features
from effectlens._io.models.inputs import trained_names
from effectlens._io.models.targets import Task
from effectlens._io.notes import UnusedNote, note, quoted, quotes_cells
from effectlens._io.tables.labels import find_column, find_columns, narrow
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.table import read_table
from effectlens._io.tables.target import require_target
from effectlens._io.target_values import (
    are_counts,
    as_amounts,
    as_classes,
    as_events,
    check_learnable,
    guess_task,
)
from effectlens._models.columns import dropped_columns, first_estimator
from effectlens._models.transforms import TRANSFORMS
from effectlens._results.score import ModelScore

TASKS: tuple[Task, ...] = ("regression", "classification")

_NOTHING = Declared()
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
    score: ModelScore | None  # Only for a model fitted here.
    table: pd.DataFrame  # The same rows with every column as read, to group by one that is no feature.
    notes: tuple[str, ...]
    weights: pd.Series | None = None
    # Set when X, and perhaps y, table and weights, are Dask collections: the same for some or all rows.
    sample: "Dataset | None" = None
    # For each row of the table as it was read, whether it is in X: those without a target are not.
    kept_rows: pd.Series | None = None
    engineered: Engineered = field(default_factory=Engineered)
    # Where y holds times: 1 for an event, and 0 for a row that was censored.
    event: pd.Series | None = None

    @property
    def in_memory(self) -> "Dataset":
        return self.sample or self

    @property
    def notes_to_share(self) -> tuple[str, ...]:
        """Without those that quote a cell of the target."""
        target = None if self.y is None else self.y.name
        return tuple(sentence for sentence in self.notes if not quotes_cells(sentence, target))


def load_dataset(
    source: str | os.PathLike[str],
    options: ReadOptions,
    *,
    target: str | None = None,
    task: str | None = None,
    model: Any = None,
    keep: Sequence[str] = (),
    by: str | None = None,
    declared: Declared = _NOTHING,
    features: Sequence[str] = (),
    read: Callable[[ReadOptions], tuple[pd.DataFrame, list[str]]] | None = None,
) -> Dataset:
    """Read a table and prepare it. The columns that `model` knows by their labels are read as written.

    `by` and `features` are checked before a model is fitted. A dropped column can still weight or group.
    """
    if model is None:
        options = replace(options, for_fitting=True)
    else:
        options = replace(options, verbatim=labelled_columns(model))
    needed = [*declared.columns, *filter(None, [by]), *features]
    aside = [name for name in options.drop if find_column(name, needed)]
    options = replace(options, drop=tuple(n for n in options.drop if n not in aside))
    if target is not None and find_column(target, options.drop):
        raise InputError(f"--drop leaves out the target {target!r}. A target is never a feature; keep it.")
    frame, notes = read(options) if read else read_table(source, options)
    if target is not None:
        require_target(target, list(frame.columns))
        (target,) = find_columns([target], list(frame.columns), "--target")
        if model is None and task != "classification":
            frame = without_target_code(frame, target, declared, notes)
    find_columns(features, [*frame.columns, *declared.new_names], "--feature")
    find_columns([] if by is None else [by], [*frame.columns, *dict(declared.one_hot)], "--by")
    dataset = prepare_dataset(
        frame, target=target, task=task, model=model, keep=keep, aside=aside, declared=declared
    )
    kept_rows = None if dataset.y is None else frame[dataset.y.name].notna()
    # What is asked about or held fixed need not be one of the model's columns.
    seen = [*dataset.X.columns, *declared.new_names, *filter(None, [target])]
    unseen = find_columns(
        [name for name in features if not find_column(name, seen)], list(frame.columns), "--feature"
    )
    X = dataset.X.assign(**{name: dataset.table[name] for name in unseen})
    return replace(dataset, X=X, notes=(*notes, *dataset.notes), kept_rows=kept_rows)


def prepare_dataset(
    frame: pd.DataFrame,
    *,
    target: str | None = None,
    task: str | None = None,
    model: Any = None,
    keep: Sequence[str] = (),
    aside: Sequence[str] = (),
    declared: Declared = _NOTHING,
) -> Dataset:
    """Split a table into X and y, and fit a model unless one is given.

    `keep` exempts id-like columns. The columns `aside` are no features, nor are the weights, the counts and
    the exposure unless the given model was trained on them.
    """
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
    weights = None if declared.weights is None else _weights(frame, declared.weights, target, notes)
    inputs = {find_column(name, names) for name in (model is not None and trained_names(model)[0]) or ()}
    named = {role: name for role in ("cluster", "time") if (name := getattr(declared, role)) is not None}
    roles = {role: frame[find_columns([name], names, f"--{role}")[0]] for role, name in named.items()}
    exposure = beside_target(frame, declared.exposure, "--exposure", target)
    event = beside_target(frame, declared.event, "--event", target)
    counts = beside_target(frame, declared.counts, "--counts", target)
    amounts = {str(column.name) for column in (weights, exposure, event, counts) if column is not None}
    left_out = {target, *find_columns(aside, names, "--drop"), *amounts - inputs}
    whole, engineered = engineer(frame, declared, target)
    features = whole.drop(columns=list(left_out - {None}))
    asked = _asked_task(task, declared, has_target=y is not None)

    def dataset(
        X: pd.DataFrame, y: Any, model: Any, task: Task | None, score: ModelScore | None = None
    ) -> Dataset:
        X, events = _as_given(X, whole, engineered), None if event is None else as_events(event)
        return Dataset(
            X, y, model, task, score, frame, tuple(notes), weights, engineered=engineered, event=events
        )

    if model is not None:
        if target is not None and target in inputs:
            raise InputError(
                f"--target {target!r} is one of the model's inputs. Name the column it predicts."
            )
        X = _matched(model, features, kept, engineered, notes)
        settled = model_task(model) or asked
        if task not in (None, settled):
            raise InputError(f"--task is {asked}, but the model does {settled}. Leave --task out.")
        if y is not None:
            settled = settled or guess_task(y, notes)
            y, target_notes = match_target(y, model) if settled == "classification" else (as_amounts(y), [])
            notes += target_notes
        return dataset(X, y, model, settled)
    if y is None:
        raise InputError(
            f"Name the column to predict with --target (one of {listing(names)}), or give --model."
        )
    if event is not None:
        return dataset(_without_empty(_without_ids(features, kept, notes), notes), as_amounts(y), None, asked)
    check_learnable(y)
    copies = None if counts is None else Copies.of(read_counts(counts), y.to_frame())
    counted = y if copies is None or copies.y is None else copies.y[target]
    settled = asked or guess_task(counted, notes)
    counted = as_amounts(counted) if settled == "regression" else as_classes(counted, notes)
    y = counted if copies is None else as_amounts(y) if settled == "regression" else y
    kept += [*engineered.derived, *engineered.sources]
    X = prepare_features(_without_empty(_without_ids(features, kept, notes), notes), notes)

    transform, learned_from, fit_weights = declared.target_transform, X, weights
    if copies is not None:
        learned_from, exposure, fit_weights = (_copied(values, copies) for values in (X, exposure, weights))
        roles = {role: _copied(values, copies) for role, values in roles.items()}
        roles["counts"] = pd.Series(copies.counts)
        fit_weights = roles["counts"] * (1 if fit_weights is None else fit_weights)
    is_poisson = transform is None and (exposure is not None or are_counts(counted, settled))
    goal = Goal(settled, exposure, TRANSFORMS.get(transform or ""), is_poisson)
    learned = as_learned(counted, goal.exposure, transform)
    model, score = fit_default(learned_from, learned, goal, declared.seed, fit_weights, roles)
    outcome = score.sentence if score else note("no_score")
    notes.append(note("fitted", rows=len(learned), score=outcome))
    if score and 2 * score.rows > len(learned):
        notes.append(note("folds"))
    if goal.is_poisson:
        notes.append(note("poisson", target=y.name))
    return dataset(X, y, model, settled, score)


def _copied(values: Any, copies: Copies) -> Any:
    return None if values is None else values.iloc[copies.positions].reset_index(drop=True)


def _asked_task(task: str | None, declared: Declared, *, has_target: bool) -> Task | None:
    if declared.event is not None and not has_target:
        raise InputError("--event needs the column of times as --target.")
    if declared.exposure is declared.target_transform is declared.event is None:
        return next((known for known in TASKS if known == task), None)
    if task == "classification":
        raise InputError("--exposure, --target-transform and --event are not for classes. Leave --task out.")
    return "regression"


def _matched(
    model: Any, features: pd.DataFrame, kept: list[str], engineered: Engineered, notes: list[str]
) -> pd.DataFrame:
    """The model's columns, in its types."""
    names = list(features.columns)
    absent = [name for name in dropped_columns(first_estimator(model)) if find_column(name, names) is None]
    used = _columns_for(
        model, features.assign(**dict.fromkeys(absent, np.nan)), kept, engineered.sources, notes
    )
    X, model_notes = match_model(used, model)
    notes += model_notes
    return X.drop(columns=absent)


def _as_given(X: pd.DataFrame, whole: pd.DataFrame, engineered: Engineered) -> pd.DataFrame:
    """With the sources that the model never sees, and without what `derived` computes."""
    unseen = [name for name in engineered.sources if find_column(name, list(X.columns)) is None]
    X = X.assign(**{name: whole[name] for name in unseen}) if unseen else X
    return X.drop(columns=list(engineered.added), errors="ignore") if engineered.added else X


def _rows_with_target(frame: pd.DataFrame, target: str, notes: list[str]) -> pd.DataFrame:
    missing = frame[target].isna()
    if missing.all():
        raise InputError(f"The target {target!r} has no values. Check --target.")
    if missing.any():
        notes.append(note("no_target", rows=int(missing.sum()), total=len(frame), target=target))
        return frame[~missing].reset_index(drop=True)
    return frame


def _weights(frame: pd.DataFrame, wanted: str, target: str | None, notes: list[str]) -> pd.Series:
    (name,) = find_columns([wanted], list(frame.columns), "--weights")
    if name == target or frame[name].dtype.kind not in "biuf":
        fault = "is the target" if name == target else "does not hold numbers"
        raise InputError(f"--weights {name!r} {fault}. Name a column of row weights.")
    weights = pd.Series(frame[name].to_numpy(float, na_value=np.nan), index=frame.index, name=name)
    if (faulty := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(
            f"--weights {name!r} is missing, infinite or negative in {faulty.sum():,} row(s). "
            "Give every row a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"--weights {name!r} is 0 in every row, so there is nothing to average over.")
    notes.append(note("weights", name=name))
    return weights


def _columns_for(
    model: Any, features: pd.DataFrame, kept: list[str], sources: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    needed = model_columns(model, list(features.columns))
    if needed is None:
        # Without names, an id is needed exactly when the columns number what the model takes.
        return (
            features if trained_names(model)[1] == features.shape[1] else _without_ids(features, kept, notes)
        )
    unused = [name for name in features.columns if name not in needed]
    if left_out := [name for name in unused if name not in sources]:
        notes.append(UnusedNote.of("files.unused", names=quoted(left_out)))
    return features.drop(columns=unused)


def _without_ids(features: pd.DataFrame, kept: list[str], notes: list[str]) -> pd.DataFrame:
    ids = [name for name in features.columns if name not in kept and _is_id(str(name), features[name])]
    if ids:
        notes.append(note("ids", names=quoted(ids)))
    return features.drop(columns=ids)


def _is_id(name: str, column: pd.Series) -> bool:
    values = column.dropna()
    is_text = column.dtype.kind == "O"
    if values.empty or not (is_text or (column.dtype.kind in "iuf" and is_whole(values))):
        return False
    distinct = values.nunique() / len(values)
    if ID_NAME.search(narrow(name)):
        return distinct > 0.5
    if _COUNTER_NAME.fullmatch(narrow(name)):
        return distinct == 1
    # Distinct numbers under another name may well be a year or a dose.
    return is_text and len(values) >= 20 and distinct > 0.9


def _without_empty(features: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    empty = [name for name in features.columns if features[name].isna().all()]
    if len(empty) == features.shape[1]:
        raise InputError(
            "No column is left to predict from, apart from ids and empty ones. Use --keep COLUMN for one "
            "that is no id, or --sep if the columns were not split."
        )
    if empty:
        notes.append(note("empty", names=quoted(empty)))
    return features.drop(columns=empty)

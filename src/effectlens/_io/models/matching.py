"""Giving a table's columns the types that a model was trained on."""

from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._io.models.catboost_labels import as_strings, respell
from effectlens._io.models.inputs import (
    Input,
    catboost_inputs,
    model_columns,
    sklearn_inputs,
    trained_names,
    xgboost_inputs,
)
from effectlens._io.models.levels import is_blank, match_levels, meaning, present_values, recode
from effectlens._io.models.lightgbm_inputs import lightgbm_inputs
from effectlens._io.notes import note, quoted
from effectlens._models.libraries import model_library
from effectlens._models.wrappers import booster_of, unwrap


def match_model(frame: pd.DataFrame, model: Any) -> tuple[pd.DataFrame, list[str]]:
    """A copy of the frame that the model can predict on, and notes on what did not match.

    Columns keep their order, and those that the model does not use are untouched. A model without column
    names takes all the columns, by position.
    """
    names, count = trained_names(model)
    used = model_columns(model, list(frame.columns)) or list(frame.columns)
    if count is not None and count != len(used):
        raise InputError(
            f"The model has no column names and takes {count} column(s), but the table has {len(used)}: "
            f"{listing(used)}. Name the target with --target, and leave out other extras with --drop."
        )
    notes: list[str] = [] if names or count is None else [note("by_position")]
    core = booster_of(unwrap(model))
    library = model_library(core)
    columns = [frame[name] for name in used]
    if library == "lightgbm":
        inputs = lightgbm_inputs(core, columns)
    elif library == "xgboost":
        inputs = xgboost_inputs(core, columns)
        if model is core and core.attr("best_iteration") is not None:
            notes.append(note("all_trees"))
    else:
        inputs = catboost_inputs(core) if library == "catboost" else sklearn_inputs(core, names or used)
    matched = frame.copy(deep=False)
    for name, column, expected in zip(used, columns, inputs, strict=True):
        matched[name] = _converted(column, expected, notes)
    for name, expected in zip(used, inputs, strict=True):
        if expected.kind == "hashed":
            matched[name] = respell(core, matched[used], name, notes)
    # The reader tidies names, while the model has them as they were typed.
    renamed = {
        column: name
        for column, name in zip(used, names or used, strict=True)
        if library != "lightgbm" or column.replace(" ", "_") != name
    }
    return matched.rename(columns=renamed), notes


def _converted(column: pd.Series, expected: Input, notes: list[str]) -> pd.Series:
    if expected.kind == "number":
        numbers = _as_numbers(column)
        if expected.levels and (unseen := present_values(numbers[~numbers.isin(expected.levels)])):
            notes.append(note("rare_codes", values=quoted(unseen, 5), name=column.name))
        return numbers
    if expected.kind == "hashed":
        return as_strings(column)
    if expected.kind == "unknown":
        return _as_numbers(column) if column.dtype == "boolean" else column
    if expected.levels is None:
        notes.append(note("no_levels", name=column.name))
        values = sorted(value for value in present_values(column) if not is_blank(value))
        whole = [int(value) if isinstance(value, float) else value for value in values]
        return recode(column, dict(zip(values, whole, strict=True)), whole)
    return _as_levels(column, expected, list(expected.levels), notes)


def _as_numbers(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column
    if column.dtype.kind in "biuf":
        return pd.Series(column.to_numpy(dtype=float, na_value=np.nan), index=column.index)
    codes, values = pd.factorize(column)
    numbers = [np.nan if is_blank(value) else meaning(value) for value in values.tolist()]
    for value, number in zip(values, numbers, strict=True):
        if not isinstance(number, int | float):
            raise InputError(
                f"The model expects numbers in {column.name!r}, but the table has {str(value)[:60]!r}. "
                "Prepare the column as for training, or save the preparation with the model as a Pipeline."
            )
    converted = np.array([*numbers, np.nan])[codes] if (codes < 0).any() else np.array(numbers)[codes]
    return pd.Series(converted, index=column.index)


def _as_levels(column: pd.Series, expected: Input, levels: list[Any], notes: list[str]) -> pd.Series:
    values = present_values(column)
    labels = match_levels(values, levels)
    unseen = [value for value in values if value not in labels and not is_blank(value)]
    is_encoded = expected.kind == "label"
    if unseen and not labels:
        raise InputError(
            f"Column {column.name!r} has {listing(unseen, 4)}, but the model knows only "
            f"{listing(levels, 4)}. Spell the levels as they were for training."
        )
    if unseen:
        key = "unseen" if is_encoded else "unseen_missing"
        rows = int(column.isin(unseen).sum())
        notes.append(note(key, values=quoted(unseen, 5), name=column.name, rows=rows))
    if not is_encoded:
        return recode(column, labels, levels, expected.ordered)
    if not any(isinstance(level, str) for level in levels):
        return _as_numbers(column)
    return recode(column, labels | {value: str(value) for value in unseen}, levels + list(map(str, unseen)))

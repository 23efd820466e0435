"""What a table's target is, and its values as a model or the data's estimates take them."""

import numpy as np
import pandas as pd

from effectlens._data.grids import is_whole
from effectlens._errors import InputError, listing
from effectlens._io.models.default_model import is_yes_or_no
from effectlens._io.models.targets import Task
from effectlens._io.notes import note, quoted
from effectlens._limits import CLASSES
from effectlens._yardsticks import ROWS_FOR_VALUE

# Up to this many whole numbers could be ratings or class codes.
_MOST_CODES = 10
# Whole numbers with this share of zeros are taken for counts.
_ZEROS_OF_COUNTS = 0.05


def are_counts(y: pd.Series, task: Task) -> bool:
    return task == "regression" and y.min() == 0 and (y == 0).mean() >= _ZEROS_OF_COUNTS and is_whole(y)


def as_events(column: pd.Series) -> pd.Series:
    flags = column.cat.codes if is_yes_or_no(column) else column
    if (faulty := ~flags.isin([0, 1, False, True])).any():
        raise InputError(
            f"--event {column.name!r} is {column[faulty].iloc[0]} at row {faulty.argmax()}. Expected 1 "
            "for an event and 0 for a row that was censored."
        )
    return flags.astype(int).rename(column.name)


def check_learnable(y: pd.Series) -> None:
    if len(y) < ROWS_FOR_VALUE:
        raise InputError(
            f"Fitting a model needs at least {ROWS_FOR_VALUE} rows with a target, but got {len(y)}."
        )
    if y.dtype.kind in "mM":
        raise InputError(
            f"The target {y.name!r} holds dates or durations. Give it as a number, such as days."
        )
    if y.nunique() == 1:
        raise InputError(f"The target {y.name!r} is {y.tolist()[0]!r} in every row. Check --target.")


def guess_task(y: pd.Series, notes: list[str]) -> Task:
    distinct = y.nunique()
    is_number = y.dtype.kind in "iuf"
    if is_number and 2 < distinct <= min(_MOST_CODES, len(y) // 2) and is_whole(y):
        raise InputError(
            f"The target {y.name!r} has only the values {listing(sorted(y.unique().tolist()))}. Use "
            "--task regression if they are amounts or ratings, or --task classification if they are codes."
        )
    task: Task = "regression" if is_number and distinct > 2 else "classification"
    notes.append(note("task", task=note(task), target=y.name, values=int(distinct)))
    return task


def as_amounts(y: pd.Series) -> pd.Series:
    if is_yes_or_no(y):
        y = y.cat.codes.rename(y.name)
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


def as_classes(y: pd.Series, notes: list[str]) -> pd.Series:
    # From a list, so that nullable and category columns become plain ones.
    y = pd.Series(y.tolist(), index=y.index, name=y.name)
    counts = y.value_counts()
    if len(counts) > min(CLASSES, max(2, len(y) // 2)):
        raise InputError(
            f"The target {y.name!r} has {len(counts):,} different values in {len(y):,} rows, too many for "
            f"classes (at most {CLASSES}, and half the rows). Check --target, or use --task regression."
        )
    if rare := counts.index[counts < ROWS_FOR_VALUE].tolist():
        notes.append(note("rare_classes", classes=quoted(rare), rows=ROWS_FOR_VALUE))
    if y.dtype.kind == "f":  # scikit-learn refuses fractions as classes.
        return y.astype(np.int64) if is_whole(y) and np.isfinite(y).all() else y.astype(str)
    return y

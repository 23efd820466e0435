"""What takes a model's place when only the data are asked. Its outputs are read from y."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.columns import CategoryColumn
from effectlens._data.event_times import are_bounds, is_time_and_event, may_be_censored
from effectlens._data.intake import target_names
from effectlens._data.profile import profile_column
from effectlens._errors import InputError, worded
from effectlens._limits import CLASSES
from effectlens._models.adapter import Adapter
from effectlens._models.predictor import SINGLE_OUTPUT, Predictor
from effectlens._problem.options import Options
from effectlens._types import Floats, Label, Quantity

NO_MODEL = object()


def predictor_for_target(y: pd.DataFrame | None, options: Options, *, is_amount: bool) -> Predictor:
    if y is None:
        raise InputError(worded("Give <<a model, y, or both|--model, --target, or both>>."))
    scale, at = options.scale, options.survival_at
    if at is not None or may_be_censored(y):
        if scale == "link" or is_amount or (y.shape[1] > 1 and not (is_time_and_event(y) or are_bounds(y))):
            raise InputError(
                "y looks like times to an event. Pass it as (time, event) in numbers: 1 if it happened "
                "and 0 if it was censored, with no link, exposure or transform. If these are separate "
                "targets, ask about each in its own call."
            )
        adapter = Adapter(partial(_zeros, 1), "time" if at is None or options.mean_time else "survival")
        return Predictor(NO_MODEL, scale, adapter, 1, (SINGLE_OUTPUT,), (0,), survival_at=at)
    classes = _classes(y.iloc[:, 0]) if y.shape[1] == 1 and not is_amount else None
    quantities: tuple[Quantity, ...] = (
        ("prediction", "log") if classes is None else ("probability", "log-odds")
    )
    labels = classes or ((SINGLE_OUTPUT,) if y.shape[1] == 1 else target_names(y) or tuple(range(y.shape[1])))
    adapter = Adapter(partial(_zeros, len(labels)), quantities[scale == "link"], classes)
    first = int(classes is not None and len(classes) == 2)
    return Predictor(NO_MODEL, scale, adapter, len(labels), labels[first:], tuple(range(first, len(labels))))


def _classes(y: pd.Series) -> tuple[Label, ...] | None:
    known = y.dropna().infer_objects()
    if known.dtype.kind in "iuf":
        return (0, 1) if known.isin((0, 1)).all() else None
    column = profile_column(known, "y", -1, categorical=known.dtype.kind not in "Mm")
    if not isinstance(column, CategoryColumn):
        return None
    if not 2 <= len(column.levels) <= CLASSES:
        raise InputError(
            f"Expected y as numbers or 2 to {CLASSES} classes, got {len(column.levels):,} labels."
        )
    return column.levels


def _zeros(width: int, table: Any) -> Floats:
    return np.zeros((table.shape[0], width))

"""The user's y on the same footing as the model's outputs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.event_times import is_time_and_event
from effectlens._data.intake import as_numbers
from effectlens._errors import InputError, listing
from effectlens._models.pipelines import split_pipeline
from effectlens._models.predictor import Predictor
from effectlens._models.survival import survival_kind
from effectlens._problem.no_model import NO_MODEL
from effectlens._types import Floats, Label


def holds_event_times(y: pd.DataFrame, predictor: Predictor) -> bool:
    if predictor.model is NO_MODEL:
        return predictor.adapter.quantity in ("survival", "time")
    if predictor.meaning.is_risk_or_score and survival_kind(split_pipeline(predictor.model)[1]):
        return True
    return predictor.n_raw_outputs == 1 and is_time_and_event(y)


def with_target(rows: Block, y: pd.DataFrame, predictor: Predictor) -> Block:
    """Further rows of `y` show what values it has elsewhere. Censored times give no y."""
    if holds_event_times(y, predictor):
        return rows
    values = encode_target(y, predictor)[: rows.n_rows]
    if (transform := predictor.transform) is not None:
        faulty = (~np.isnan(values) & ~np.isfinite(transform.forward(values))).any(axis=1)
        if faulty.any():
            raise InputError(
                f"y is {values[faulty.argmax()].min():g} at row {rows.ids[faulty.argmax()]}, which has no "
                f"{transform.name}. Pass y in its own units, without such rows."
            )
    if rows.exposure is not None:
        values = values / rows.exposure[:, None]
    return replace(rows, y=transform.forward(values) if transform and predictor.scale == "link" else values)


def encode_target(y: pd.DataFrame, predictor: Predictor) -> Floats:
    """Rows x outputs; for a classifier, 1 where the row has the output's class. Missing values are NaN."""
    if (classes := classes_of(y, predictor)) is not None:
        is_numbered = predictor.adapter.classes is None
        return class_indicators(
            y.iloc[:, 0], classes, predictor.columns if is_numbered else predictor.output_labels
        )
    values = as_numbers(y, "y")
    if np.isinf(values).any():
        raise InputError(f"y is infinite at row {np.isinf(values).any(axis=1).argmax()}. Drop such rows.")
    width = predictor.n_raw_outputs
    if y.shape[1] not in (1, width):
        raise InputError(f"y has {y.shape[1]} columns, but the model has {width} outputs.")
    return values[:, predictor.columns if y.shape[1] > 1 else [0] * len(predictor.columns)]


def classes_of(y: pd.DataFrame, predictor: Predictor) -> tuple[Label, ...] | None:
    """If y holds a class for each row."""
    if y.shape[1] > 1 or predictor.adapter.classes is not None or predictor.n_raw_outputs == 1:
        return predictor.adapter.classes if y.shape[1] == 1 else None
    # A function that returns a probability per class.
    values, numbers = as_numbers(y, "y"), tuple(range(predictor.n_raw_outputs))
    return numbers if np.isin(values[~np.isnan(values)], numbers).all() else None


def class_indicators(y: pd.Series, classes: tuple[Label, ...], outputs: tuple[Label, ...]) -> Floats:
    codes, found = pd.factorize(y)
    labels = found.tolist()
    strangers = [label for label in labels if label not in classes]
    if (
        strangers
        and classes == (0, 1)
        and all(isinstance(label, float) and 0 <= label <= 1 for label in labels)
    ):
        shares = as_numbers(y, "y")[:, None]
        return shares if outputs == (1,) else 1 - shares
    if strangers:
        raise InputError(
            f"y has labels that the model does not know: {listing(strangers)}. Its classes are "
            f"{listing(classes)}; pass y as it was in training."
        )
    table = [[label == output for output in outputs] for label in labels]
    return np.array([*table, [np.nan] * len(outputs)], dtype=float)[codes]

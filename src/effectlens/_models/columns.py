"""Matching the table's columns to those that the model was trained on."""

import inspect
from typing import Any

from effectlens._data.table import Table
from effectlens._errors import InputError, listing
from effectlens._models.libraries import library_class, model_library
from effectlens._models.pipelines import read_places
from effectlens._models.statsmodels_results import needed_columns
from effectlens._models.survival import lifelines_columns
from effectlens._models.wrappers import booster_of, is_pipeline, unwrap


def first_estimator(model: Any) -> Any:
    """The part of the model that sees the user's columns."""
    model = unwrap(model)
    if is_pipeline(model):
        return first_estimator(next(step for _, step in model.steps if step not in (None, "passthrough")))
    return model


def recorded_columns(model: Any) -> tuple[list[str] | None, int | None]:
    """The names and the number of a booster's or an estimator's columns, as far as it knows them."""
    library, booster = model_library(model), booster_of(model)
    if library == "lightgbm":
        names = booster.feature_name()
        return (None if names == [f"Column_{i}" for i in range(len(names))] else names), len(names)
    if library == "xgboost":
        return booster.feature_names, booster.num_features()
    if library == "catboost":
        names = model.feature_names_ or []
        return (None if names == [str(i) for i in range(len(names))] else names), len(names) or None
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names], getattr(model, "n_features_in_", None)


def _training_columns(model: Any, table: Table) -> tuple[list[str] | None, int | None]:
    library = model_library(model)
    if library == "statsmodels":
        names = needed_columns(model, [str(name) for name in table.names])
        # An array may hold the constant, under a name that is ours.
        return names, len(names) if names and table.has_names else None
    if library == "lifelines":
        names = lifelines_columns(model)
        return names, len(names)
    return recorded_columns(model)


def dropped_columns(estimator: Any) -> set[str]:
    """Those that a ColumnTransformer was fitted with, and does not ask for again."""
    if library_class(estimator, "sklearn") != "ColumnTransformer" or not hasattr(
        estimator, "feature_names_in_"
    ):
        return set()
    read = read_places(estimator)
    return {str(name) for place, name in enumerate(estimator.feature_names_in_) if place not in read}


def model_positions(model: Any, table: Table) -> list[int]:
    """Where the model's columns are in `table`, in the model's order."""
    # A model's own predict method needs the same columns as the model.
    is_predict = inspect.ismethod(model) and model.__name__.startswith(("predict", "decision_function"))
    estimator = first_estimator(model.__self__ if is_predict else model)
    try:
        names, count = _training_columns(estimator, table)
    except (AttributeError, TypeError, ValueError):
        # Not fitted, which the first prediction reports.
        names, count = None, None
    # pandas labels the columns of a bare array 0, 1, ..., which are no names.
    unnamed = not table.has_names or table.names == tuple(range(len(table.names)))
    # LightGBM's spelling, which a calibrated or stacked model takes over from it.
    position_of = {str(name).replace(" ", "_"): position for position, name in enumerate(table.names)}
    position_of |= {str(name): position for position, name in enumerate(table.names)}
    if names is None or (unnamed and not set(names) <= set(position_of)) or not table.has_names:
        if count is not None and count != len(table.names):
            raise InputError(
                f"The model was trained on {count} columns, but X has {len(table.names)}, and there are no "
                "names to match them by. Pass exactly the training columns, in the training order."
            )
        return list(range(len(table.names)))
    dropped = dropped_columns(estimator)
    if not dropped <= position_of.keys():
        names = [name for name in names if name not in dropped]
    absent = [name for name in names if name not in position_of]
    if absent:
        raise InputError(
            f"X lacks columns that the model needs: {listing(absent)}. It has: {listing(table.names)}."
        )
    return [position_of[name] for name in names]

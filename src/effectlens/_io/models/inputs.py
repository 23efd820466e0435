"""The columns that a model was trained on, as far as it records them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._io.tables.labels import find_column
from effectlens._models.columns import recorded_columns
from effectlens._models.libraries import BOOSTERS, model_library
from effectlens._models.wrappers import booster_of, unwrap


@dataclass(frozen=True)
class Input:
    """What a model expects of one column.

    number: plain numbers; with levels, codes that the model treats as categories.
    category: a pandas category with exactly these levels, if they are known.
    label: text for an encoder that deals with unseen labels itself.
    hashed: CatBoost's strings.
    """

    kind: Literal["number", "category", "label", "hashed", "unknown"]
    levels: Sequence[Any] | None = None
    ordered: bool = False


def trained_names(model: Any) -> tuple[list[str] | None, int | None]:
    """The model's column names and their number, each None if it has no record of them."""
    core = booster_of(unwrap(model))
    library = model_library(core)
    if library in BOOSTERS and hasattr(core, "__sklearn_is_fitted__") and not core.__sklearn_is_fitted__():
        raise InputError("The model has not been fitted. Save it after calling fit().")
    names, count = recorded_columns(core)
    if names is None or all(re.fullmatch(f"(Column_)?{at}|", name) for at, name in enumerate(names)):
        return None, count
    return list(names), count


def model_columns(model: Any, columns: Sequence[str]) -> list[str] | None:
    """The table's columns that a model needs, in the model's order. None if it has no names."""
    names, _ = trained_names(model)
    if names is None:
        return None
    found = [find_column(name, columns) for name in names]
    if absent := [name for name, column in zip(names, found, strict=True) if column is None]:
        raise InputError(
            f"The model needs the column(s) {listing(absent)}, but the table has {listing(columns)}. "
            "Give the table that the model was trained on, and do not --drop these columns."
        )
    return [column for column in found if column is not None]


def labelled_columns(model: Any) -> tuple[str, ...]:
    """The columns to read exactly as written, because the model knows their values as text."""
    names, _ = trained_names(model)
    if names is None:
        return ()
    core = booster_of(unwrap(model))
    library = model_library(core)
    if library == "lightgbm":
        # A list of levels does not say whose it is; ordered ones are matched by meaning instead.
        has_text = any(isinstance(level, str) for levels in core.pandas_categorical or () for level in levels)
        return tuple(names[at] for at in lightgbm_categorical(core)) if has_text else ()
    if library == "xgboost":
        return tuple(
            name for name, table in zip(names, _xgboost_tables(core), strict=False) if table.get("offsets")
        )
    inputs = catboost_inputs(core) if library == "catboost" else sklearn_inputs(core, names)
    return tuple(
        name
        for name, expected in zip(names, inputs, strict=True)
        if expected.kind == "hashed" or any(isinstance(level, str) for level in expected.levels or ())
    )


def lightgbm_ranges(booster: Any) -> list[str]:
    """Per feature, "[low:high]" for a number, its codes for a category, or "none" for a constant."""
    header = booster.model_to_string(num_iteration=1).partition("\nfeature_infos=")[2]
    return header.partition("\n")[0].split(" ")


def lightgbm_categorical(booster: Any) -> list[int]:
    return [at for at, seen in enumerate(lightgbm_ranges(booster)) if seen != "none" and seen[0] != "["]


def catboost_inputs(model: Any) -> list[Input]:
    hashed = set(model.get_cat_feature_indices())
    free_text = {*model.get_text_feature_indices(), *model.get_embedding_feature_indices()}
    return [
        Input("hashed" if at in hashed else "unknown" if at in free_text else "number")
        for at in range(len(model.feature_names_))
    ]


def xgboost_inputs(booster: Any, columns: Sequence[pd.Series]) -> list[Input]:
    kinds = booster.feature_types or ["float"] * len(columns)
    tables = (_xgboost_tables(booster) if "c" in kinds else []) or [{}] * len(columns)
    return [
        Input("category", _xgboost_levels(table, column)) if kind == "c" else Input("number")
        for kind, table, column in zip(kinds, tables, columns, strict=True)
    ]


def _xgboost_tables(booster: Any) -> list[dict[str, Any]]:
    if "c" not in (booster.feature_types or ()):
        return []
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return trees.get("gbtree", trees).get("model", {}).get("cats", {}).get("enc", [])


def _xgboost_levels(table: dict[str, Any], column: pd.Series) -> list[Any] | None:
    offsets, values = table.get("offsets"), table.get("values")
    if not values or not offsets:
        return values or None
    stored = bytes(value % 256 for value in values)
    if not stored.isascii():
        # XGBoost 3.2 counts characters for bytes, and so stores such labels cut short. The table's own
        # labels stand in if they would have been stored the same way.
        labels = sorted(str(label) for label in column.dropna().unique())
        lengths = [len(label) for label in labels]
        if lengths == np.diff(offsets).tolist() and "".join(labels).encode().startswith(stored):
            return labels
    try:
        return [stored[start:end].decode() for start, end in pairwise(offsets)]
    except UnicodeDecodeError as error:
        raise InputError(
            f"The XGBoost model stored the non-ASCII levels of {column.name!r} cut short, and they cannot be "
            "matched with this table. Train it with XGBoost 3.4.1 or later, or with ASCII levels."
        ) from error


def sklearn_inputs(estimator: Any, names: Sequence[str]) -> list[Input]:
    if hasattr(estimator, "is_categorical_"):  # Histogram gradient boosting.
        flags = estimator.is_categorical_
        if flags is None:
            return [Input("number")] * len(names)
        levels = iter(estimator._preprocessor.named_transformers_["encoder"].categories_)
        return [Input("category", _observed(next(levels))) if flag else Input("number") for flag in flags]
    encoded = _encoded_levels(estimator, list(names))
    return [Input("label", encoded[name]) if name in encoded else Input("unknown") for name in names]


def _observed(levels: Any) -> list[Any]:
    return [level for level in levels.tolist() if not pd.isna(level)]


def _encoded_levels(step: Any, names: list[str]) -> dict[str, list[Any]]:
    """The levels that the encoders inside a Pipeline learned, by the name of the column that they read."""
    names = list(getattr(step, "feature_names_in_", names))
    if hasattr(step, "categories_"):
        fits = len(step.categories_) == len(names)
        return dict(zip(names, map(_observed, step.categories_), strict=True)) if fits else {}
    if hasattr(step, "transformers_"):
        parts = [_encoded_levels(part, []) for _, part, _ in step.transformers_]
        return {name: levels for part in parts for name, levels in part.items()}
    if hasattr(step, "steps"):
        # Only an imputer is sure to hand the labels on as they came.
        first = next((part for _, part in step.steps if type(part).__name__ != "SimpleImputer"), None)
        return _encoded_levels(first, names)
    return {}

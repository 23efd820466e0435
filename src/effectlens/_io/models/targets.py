"""What a model predicts, and the target column in the model's own classes."""

import re
from typing import Any, Literal, TypeAlias

import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._io.models.levels import match_levels, present_values
from effectlens._io.notes import note
from effectlens._models.boosters import xgboost_learner
from effectlens._models.libraries import BOOSTERS, model_library
from effectlens._models.wrappers import booster_of, unwrap

Task: TypeAlias = Literal["regression", "classification"]


def model_task(model: Any) -> Task | None:
    """None for a model that does not say, such as a plain function."""
    if model_classes(model):
        return "classification"
    is_known = model_library(unwrap(model)) in BOOSTERS or hasattr(model, "n_features_in_")
    return "regression" if is_known else None


def match_target(y: pd.Series, model: Any) -> tuple[pd.Series, list[str]]:
    """A classifier's target, which has no missing values, in the labels that the classifier uses."""
    classes, values = model_classes(model), present_values(y)
    if not classes:
        return y, []
    labels = match_levels(values, classes)
    notes: list[str] = []
    if len(labels) < len(values):
        if classes != list(range(len(values))):
            raise InputError(
                f"The target {y.name!r} has {listing(values, 5)}, but the model's classes are "
                f"{listing(classes, 5)}. Check --target, or leave it out."
            )
        labels = {value: position for position, value in enumerate(sorted(values))}
        pairs = ", ".join(f"{position} = {value!r}" for value, position in list(labels.items())[:10])
        notes.append(note("numbered_classes", target=y.name, pairs=pairs))
    codes, distinct = pd.factorize(y)
    recoded = pd.Series([labels[value] for value in distinct.tolist()], name=y.name).take(codes)
    return recoded.set_axis(y.index), notes


def model_classes(model: Any) -> list[Any]:
    """Empty for a regressor. A booster has lost its labels, and numbers its classes."""
    if (classes := getattr(model, "classes_", None)) is not None:
        return classes.tolist() if hasattr(classes, "tolist") else list(classes)
    core = booster_of(unwrap(model))
    library = model_library(core)
    if library == "lightgbm":
        is_classifier = re.search(r"\nobjective=(binary|multiclass)", core.model_to_string(num_iteration=1))
        return list(range(max(2, core.num_model_per_iteration()))) if is_classifier else []
    if library == "xgboost":
        learner = xgboost_learner(core)
        if learner["objective"]["name"].startswith(("binary:", "multi:")):
            return list(range(max(2, int(learner["learner_model_param"]["num_class"]))))
    return []

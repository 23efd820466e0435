"""Finding the columns that a model reads as categories, whatever their dtype."""

from typing import Any

import numpy as np

from effectlens._models.libraries import library_class, model_library
from effectlens._models.pipelines import first_readers
from effectlens._models.wrappers import booster_of


def coded_positions(model: Any, n_columns: int) -> frozenset[int]:
    """Their places among the model's columns, as far as it tells."""
    try:
        readers = first_readers(model, np.arange(n_columns), past="SimpleImputer")
        return frozenset(int(places[at]) for step, places in readers for at in _coded(step))
    except (AttributeError, LookupError, TypeError, ValueError):
        # A wrapper or a version that keeps these facts elsewhere.
        return frozenset()


def _coded(model: Any) -> Any:
    library = model_library(model)
    if library == "lightgbm":
        options = booster_of(model).params
        declared = options.get("categorical_column") or options.get("categorical_feature")
        return declared if isinstance(declared, list) else ()
    if library == "xgboost":
        types = booster_of(model).feature_types
        return [position for position, kind in enumerate(types or ()) if kind == "c"]
    if library == "catboost":
        return model.get_cat_feature_indices()
    if library_class(model, "sklearn") in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        return range(model.n_features_in_)
    flags = getattr(model, "is_categorical_", None)
    return () if flags is None else flags.nonzero()[0]

"""Finding the columns that a model reads as categories, whatever their dtype."""

from typing import Any

from effectlens._models.libraries import library_class, model_library
from effectlens._models.pipelines import places_given
from effectlens._models.wrappers import acting_steps, booster_of, is_pipeline, unwrap


def coded_positions(model: Any, n_columns: int) -> frozenset[int]:
    """Their places among the model's columns, as far as it tells."""
    try:
        return frozenset(map(int, _coded(model, n_columns)))
    except (AttributeError, LookupError, TypeError, ValueError):
        # A wrapper or a version that keeps these facts elsewhere.
        return frozenset()


def _coded(model: Any, n_columns: int) -> Any:
    model = unwrap(model)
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
    name = library_class(model, "sklearn")
    if is_pipeline(model):
        # After any other step, a column no longer holds the user's values.
        steps = [step for step in acting_steps(model.steps) if type(step).__name__ != "SimpleImputer"]
        return _coded(steps[0], n_columns) if steps else ()
    if name == "ColumnTransformer":
        inputs = model._transformer_to_input_indices
        branches = [(inputs[key], branch) for key, branch, _ in model.transformers_ if len(inputs[key])]
        places = places_given(model, n_columns)
        return [places[taken[at]] for taken, branch in branches for at in _coded(branch, len(taken))]
    if name in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        return range(model.n_features_in_)
    flags = getattr(model, "is_categorical_", None)
    return () if flags is None else flags.nonzero()[0]

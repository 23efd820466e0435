"""Finding the columns that a model reads as categories, whatever their dtype."""

from typing import Any

from effectlens._models.adapt import acting_steps, is_pipeline, unwrap
from effectlens._models.adapter import libraries_of
from effectlens._models.libraries import library_class


def coded_positions(model: Any) -> frozenset[int]:
    """Their places among the model's columns, as far as it tells."""
    try:
        return frozenset(map(int, _coded(model)))
    except (AttributeError, LookupError, TypeError, ValueError):
        # A wrapper or a version that keeps these facts elsewhere.
        return frozenset()


def _coded(model: Any) -> Any:
    model = unwrap(model)
    libraries = libraries_of(model)
    if "lightgbm" in libraries:
        options = getattr(model, "booster_", model).params
        declared = options.get("categorical_column") or options.get("categorical_feature")
        return declared if isinstance(declared, list) else ()
    if "xgboost" in libraries:
        types = (model.get_booster() if hasattr(model, "get_booster") else model).feature_types
        return [position for position, kind in enumerate(types or ()) if kind == "c"]
    if "catboost" in libraries:
        return model.get_cat_feature_indices()
    name = library_class(model, "sklearn")
    if is_pipeline(model):
        # After any other step, a column no longer holds the user's values.
        steps = [step for step in acting_steps(model.steps) if type(step).__name__ != "SimpleImputer"]
        return _coded(steps[0]) if steps else ()
    if name == "ColumnTransformer":
        inputs = model._transformer_to_input_indices
        branches = [(inputs[key], branch) for key, branch, _ in model.transformers_ if len(inputs[key])]
        return [own[position] for own, branch in branches for position in _coded(branch)]
    if name in ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        return range(model.n_features_in_)
    flags = getattr(model, "is_categorical_", None)
    return () if flags is None else flags.nonzero()[0]

"""Looking through what wraps a model: searches, frozen estimators, Pipelines and boosters' wrappers."""

from typing import Any

from effectlens._models.libraries import library_class, model_library


def unwrap(model: Any) -> Any:
    """The model that answers for a parameter search or a frozen estimator."""
    if is_frozen(model):
        return unwrap(model.estimator)
    is_search = library_class(model, "sklearn") and hasattr(model, "best_estimator_")
    return unwrap(model.best_estimator_) if is_search else model


def is_frozen(model: Any) -> bool:
    return library_class(model, "sklearn") == "FrozenEstimator"


def is_pipeline(model: Any) -> bool:
    # A subclass of another name may predict in its own way. imbalanced-learn's has the same name.
    return type(model).__name__ == "Pipeline" and hasattr(model, "steps")


def acting_steps(named_steps: Any) -> list[Any]:
    """The steps of a Pipeline that change rows at prediction time. A resampler acts in training only."""
    steps = (step for _, step in named_steps if step is not None and step != "passthrough")
    return [step for step in steps if not hasattr(step, "fit_resample")]


def booster_of(model: Any) -> Any:
    """The Booster inside a fitted wrapper of LightGBM or XGBoost. Any other model is its own."""
    library = model_library(model)
    if library == "lightgbm":
        return getattr(model, "booster_", model)
    is_wrapper = library == "xgboost" and hasattr(model, "get_booster") and model.__sklearn_is_fitted__()
    return model.get_booster() if is_wrapper else model

"""Choosing the adapter for a model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, ModelError, worded
from effectlens._models.adapter import Adapter, Ask, clipped_log_odds, labels_of, on_link
from effectlens._models.boosters import catboost_adapter, lightgbm_adapter, xgboost_adapter
from effectlens._models.libraries import defining_package, library_class, model_library
from effectlens._models.links import logistic
from effectlens._models.meaning import meaning_of
from effectlens._models.pipelines import split_pipeline
from effectlens._models.respelt import Respelt
from effectlens._models.statsmodels_results import statsmodels_adapter
from effectlens._models.survival import chance_of_survival, survival_adapter
from effectlens._models.torch_modules import module_adapter
from effectlens._models.wrappers import acting_steps, is_pipeline, unwrap
from effectlens._types import Floats, Label, Scale

_BOOSTERS = {"lightgbm": lightgbm_adapter, "xgboost": xgboost_adapter, "catboost": catboost_adapter}


def adapt(model: Any, scale: Scale) -> Adapter:
    """Raises ModelError for a model that is not fitted."""
    if isinstance(model, type):
        raise InputError(
            f"Expected a fitted model, got the class {model.__name__}. Create and fit one first."
        )
    if isinstance(model, Respelt):
        return adapt(model.model, scale).after(model.respell)
    if library_class(model, "sklearn"):
        _require_fitted(model)
        if is_pipeline(model):
            return _pipeline_adapter(model, scale)
        if (inner := unwrap(model)) is not model:
            return adapt(inner, scale)
    library = model_library(model)
    if library in _BOOSTERS:
        return _BOOSTERS[library](model, scale)
    if library == "torch" and hasattr(model, "parameters"):
        return module_adapter(model, scale)
    if library == "statsmodels":
        return statsmodels_adapter(model, scale)
    if library in ("lifelines", "sksurv"):
        return survival_adapter(model, scale)
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return _estimator_adapter(model, scale)
    if not callable(model):
        raise InputError(f"Expected a fitted model or a function of X, got {type(model).__name__}.")
    if scale == "link":
        raise InputError(
            worded(
                "A function has no known link. "
                'Return the log-odds from it and use <<scale="response"|--scale response>>.'
            )
        )
    return Adapter(model)


def adapt_to_survival(model: Any, time: float, *, as_time: bool) -> Adapter:
    """The chance of no event up to that time or, `as_time`, the mean time without one."""
    prepare, estimator = split_pipeline(model)
    adapt(estimator, "response")
    chance = chance_of_survival(
        estimator, lambda table: adapt(estimator, "link").call(table), time, as_time=as_time
    )
    return Adapter(lambda table: chance(prepare(table)), "time" if as_time else "survival")


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    # Other people's estimators need not follow the naming that the check relies on.
    if defining_package(model) in ("sklearn", *_BOOSTERS) and not is_pipeline(model):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise ModelError(
                f"this {type(model).__name__} is not fitted. Call its fit(X, y) first."
            ) from error


def _pipeline_adapter(pipeline: Any, scale: Scale) -> Adapter:
    def prepare(table: Any) -> Any:
        for step in acting_steps(pipeline.steps[:-1]):
            table = step.transform(table)
        return table

    return adapt(pipeline.steps[-1][1], scale).after(prepare)


def _estimator_adapter(model: Any, scale: Scale) -> Adapter:
    classes = getattr(model, "classes_", None)
    if classes is None and not hasattr(model, "predict_proba"):
        return _regressor_link(model) if scale == "link" else Adapter(model.predict)
    if isinstance(classes, list) and classes and np.ndim(classes[0]) == 1:
        return _several_targets_adapter(model, classes, scale)
    adapter = _classifier_adapter(model, None if classes is None else labels_of(classes), scale)
    return replace(adapter, revise=partial(_by_behaviour, model, adapter))


def _classifier_adapter(model: Any, labels: tuple[Label, ...] | None, scale: Scale) -> Adapter:
    one_against_one = getattr(model, "decision_function_shape", None) == "ovo" and len(labels or ()) > 2
    has_scores = hasattr(model, "decision_function") and not one_against_one
    if scale == "link" and has_scores:
        return Adapter(model.decision_function, "margin", labels)
    if not hasattr(model, "predict_proba"):
        if has_scores:
            fix = worded(
                'Use <<scale="link"|--scale link>> for its decision function, '
                "or wrap it in CalibratedClassifierCV."
            )
        elif one_against_one:
            fix = worded('Set decision_function_shape="ovr" and use <<scale="link"|--scale link>>.')
        else:
            fix = worded("Use one that has predict_proba, or pass a function that returns a score.")
        raise ModelError(
            worded(
                "this {kind} gives no probabilities, and curves of hard labels mislead. {fix}",
                kind=type(model).__name__,
                fix=fix,
            )
        )
    if scale == "link":
        return Adapter(lambda table: clipped_log_odds(model.predict_proba(table)), "log-odds", labels, True)
    return Adapter(model.predict_proba, "probability", labels)


def _regressor_link(model: Any) -> Adapter:
    if library_class(model, "sklearn") == "TransformedTargetRegressor":
        return Adapter(model.regressor_.predict, "prediction" if meaning_of(model).transform else "margin")
    link = meaning_of(model).link
    if link is None and hasattr(model, "decision_function"):
        # An outlier detector, whose predictions are only -1 and 1.
        return Adapter(model.decision_function, "margin")
    return on_link(model.predict, link, model)


def _by_behaviour(model: Any, adapter: Adapter, ask: Ask, values: Floats) -> Adapter:
    """Whether a classifier's scores are log-odds, and whether its `classes_` only number several targets."""
    if values.shape[1] > 1:
        chances = logistic(values) if adapter.clipped else values
        if adapter.quantity != "margin" and np.allclose(chances.sum(axis=1), 1, atol=1e-3):
            return adapter
        has_targets = hasattr(model, "predict") and np.shape(ask(model.predict))[1:] == values.shape[1:]
        return replace(adapter, classes=None) if has_targets else adapter
    if adapter.quantity == "margin" and hasattr(model, "predict_proba"):
        try:
            positive = np.asarray(ask(model.predict_proba), dtype=float).reshape(len(values), -1)[:, -1]
        except ModelError:
            # scikit-learn's own link fails on a frame of integer categories, though its scores are sound.
            is_logistic = type(model).__name__.startswith("LogisticRegression")
            return replace(adapter, quantity="log-odds") if is_logistic else adapter
        if np.allclose(logistic(values[:, 0]), positive, rtol=1e-5, atol=1e-9):
            return replace(adapter, quantity="log-odds")
    return adapter


def _several_targets_adapter(model: Any, classes: list[Any], scale: Scale) -> Adapter:
    """One output per target and class; a binary target has its positive class only."""

    def call(table: Any) -> pd.DataFrame:
        by_target = model.predict_proba(table)
        if not isinstance(by_target, list):
            # A chain of classifiers gives one matrix, of the positive classes.
            by_target = [np.column_stack([1 - positive, positive]) for positive in by_target.T]
        columns = {}
        for target, (labels, probabilities) in enumerate(zip(classes, by_target, strict=True)):
            values = clipped_log_odds(probabilities) if scale == "link" else probabilities
            for index in range(len(labels) == 2, len(labels)):
                columns[f"{target}: {labels[index]}"] = values[:, index]
        return pd.DataFrame(columns)

    return Adapter(call, "log-odds" if scale == "link" else "probability", clipped=scale == "link")

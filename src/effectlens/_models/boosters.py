"""Adapters for LightGBM, XGBoost and CatBoost, as wrappers and as bare boosters."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from effectlens._errors import ModelError, worded
from effectlens._models import links
from effectlens._models.adapter import Adapter, labels_of
from effectlens._models.libraries import inherits
from effectlens._models.objectives import read_loss
from effectlens._models.wrappers import booster_of
from effectlens._types import Floats, Label, Quantity, Scale

_ON_LINK: dict[str | None, Quantity] = {"identity": "prediction", "log": "log"}
_CATBOOST_SEVERAL_TARGETS = ("MultiLogloss", "MultiCrossEntropy")


def _link_quantity(objective: str, classes: tuple[Label, ...] | None, logistic: bool) -> Quantity:
    if logistic:
        return "log-odds"
    if classes is not None:
        return "margin"
    return _ON_LINK.get(read_loss(objective)[1], "margin")


def _classes(model: Any, count: int) -> tuple[Label, ...] | None:
    if hasattr(model, "classes_"):
        return labels_of(model.classes_)
    return tuple(range(count)) if count else None


def lightgbm_header(booster: Any) -> tuple[list[str], list[str]]:
    """Its lines, and the objective's name followed by its options."""
    header = booster.model_to_string(num_iteration=1).partition("\nTree=")[0].splitlines()
    objective = next((line.partition("=")[2] for line in header if line.startswith("objective=")), "")
    return header, objective.split() or [""]


def lightgbm_adapter(model: Any, scale: Scale) -> Adapter:
    booster = booster_of(model)
    header, (name, *options) = lightgbm_header(booster)
    per_round = booster.num_model_per_iteration()
    classes = _classes(model, per_round if per_round > 1 else 2 * (name in ("binary", "cross_entropy")))
    if scale == "response" and classes is None:
        return Adapter(model.predict)
    if scale == "response":
        if not name:
            raise ModelError(
                worded(
                    "a LightGBM model with a custom objective gives no probabilities. "
                    'Use <<scale="link"|--scale link>>.'
                )
            )
        return Adapter(getattr(model, "predict_proba", model.predict), "probability", classes)
    # In rf mode the raw score is the sum of the trees, though the link is applied to their mean.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    divisor = rounds if "average_output" in header else 1
    logistic = name == "cross_entropy" or (name in ("binary", "multiclassova") and "sigmoid:1" in options)
    quantity = "margin" if "sqrt" in options else _link_quantity(name, classes, logistic)
    return Adapter(lambda table: model.predict(table, raw_score=True) / divisor, quantity, classes)


def xgboost_learner(model: Any) -> Any:
    return json.loads(booster_of(model).save_config())["learner"]


def xgboost_objective(model: Any) -> str:
    """A booster records a loss that the user wrote as the default one; only a wrapper knows better."""
    is_custom = callable(getattr(model, "objective", None)) and not hasattr(model, "classes_")
    return "custom" if is_custom else str(xgboost_learner(model)["objective"]["name"])


def xgboost_adapter(model: Any, scale: Scale) -> Adapter:
    import xgboost

    is_wrapper = hasattr(model, "get_booster")
    objective, sizes = xgboost_objective(model), xgboost_learner(model)["learner_model_param"]
    several_targets = int(sizes.get("num_target", 1)) > 1
    count = int(sizes["num_class"]) or 2 * objective.startswith("binary:")
    classes = None if several_targets else _classes(model, count)

    def predict(table: Any, margin: bool) -> Any:
        rows = table if is_wrapper else xgboost.DMatrix(table, enable_categorical=True)
        # An array has no names to check; its width has been checked already.
        return model.predict(rows, output_margin=margin, validate_features=not isinstance(table, np.ndarray))

    if scale == "link":
        logistic = objective.endswith(("logistic", "logitraw"))
        return Adapter(
            lambda table: predict(table, True), _link_quantity(objective, classes, logistic), classes
        )
    if objective == "binary:hinge":
        raise ModelError(
            worded(
                "an XGBoost model with the hinge loss gives no probabilities. "
                'Use <<scale="link"|--scale link>>.'
            )
        )
    # These libraries' own outputs would be labels or margins, and float32 at that.
    if objective.startswith("multi:"):
        return Adapter(
            lambda table: links.softmax(predict(table, True).astype(float)), "probability", classes
        )
    if objective.startswith("binary:"):
        return Adapter(
            lambda table: links.logistic(predict(table, True).astype(float)), "probability", classes
        )
    if classes is not None:
        return Adapter(model.predict_proba, "probability", classes)
    return Adapter(lambda table: predict(table, False))


def catboost_objective(model: Any) -> tuple[str, dict[str, str]]:
    """The loss and its settings; empty for a sum of unlike models. `get_all_params` fails for any sum."""
    metadata = dict(model.get_metadata())
    loss = json.loads(metadata.get("params") or "{}").get("loss_function")
    loss = loss or json.loads(metadata.get("loss_function") or "{}")
    return str(loss.get("type", "")), loss.get("params") or {}


def catboost_loss(model: Any) -> str:
    return catboost_objective(model)[0]


def is_catboost_classifier(model: Any) -> bool:
    """Whatever its loss, and also when loaded or summed as a plain CatBoost, a classifier has classes."""
    if inherits(model, "catboost", "CatBoostRegressor", "CatBoostRanker"):
        return False
    return inherits(model, "catboost", "CatBoostClassifier") or len(model.classes_) > 0


def catboost_link(model: Any) -> Callable[[Floats], Floats] | None:
    """From raw scores to what `catboost_adapter` gives on the response scale. None is the identity."""
    loss = catboost_loss(model)
    if is_catboost_classifier(model):
        outputs = len(model.get_leaf_values()) // max(1, int(model.get_tree_leaf_counts().sum()))
        apart = outputs <= 1 or loss in ("MultiClassOneVsAll", *_CATBOOST_SEVERAL_TARGETS)
        return links.logistic if apart else links.softmax
    if loss == "RMSEWithUncertainty" and inherits(model, "catboost", "CatBoostRegressor"):
        return links.mean_and_variance
    return links.exponential if read_loss(loss)[1] == "log" else None


def catboost_adapter(model: Any, scale: Scale) -> Adapter:
    if not model.is_fitted():
        raise ModelError(f"this {type(model).__name__} is not fitted. Call its fit(X, y) first.")
    if inherits(model, "catboost", "CatBoostRanker"):
        # A ranker has only its raw score.
        return Adapter(model.predict)
    loss, link, is_classifier = catboost_loss(model), catboost_link(model), is_catboost_classifier(model)
    has_classes = is_classifier and loss not in _CATBOOST_SEVERAL_TARGETS
    classes = (labels_of(model.classes_) or (0, 1)) if has_classes else None

    def predicting(kind: str) -> Any:
        return lambda table: model.predict(table, prediction_type=kind)

    if scale == "link":
        quantity = _link_quantity(loss, classes, link is links.logistic)
        return Adapter(predicting("RawFormulaVal"), quantity, classes)
    if is_classifier:
        return Adapter(predicting("Probability"), "probability", classes)
    # A model loaded as plain CatBoost would otherwise predict the log.
    return Adapter(predicting("Exponent") if link is links.exponential else model.predict)

"""What a model's prediction is, as far as its objective, family or formula says."""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from effectlens._models.boosters import catboost_objective, lightgbm_header, xgboost_learner
from effectlens._models.libraries import inherits, library_class, model_library
from effectlens._models.links import link_name
from effectlens._models.pipelines import split_pipeline
from effectlens._models.survival import survival_kind
from effectlens._models.transforms import TRANSFORMS, Transform, known_transform
from effectlens._models.wrappers import booster_of

_COUNTS = ("poisson", "tweedie")
# As in np.log(price), log1p(Q("unit price")) or np.log(price + 1).
_FORMULA_TARGET = re.compile(r"(?:\w+\.)?(\w+)\(\s*(1\s*\+)?\s*(?:\w+|Q\([^)]*\)|`[^`]*`)\s*(\+\s*1)?\s*\)")


@dataclass(frozen=True)
class Meaning:
    # A plain function is taken to give a mean, until y says otherwise. A score only orders rows.
    kind: Literal["mean", "quantile", "hazard", "time", "score"] = "mean"
    # Of the quantiles.
    levels: tuple[float, ...] = ()
    # Whether it has a loss for counts, under which its predictions add up to its training target.
    counts: bool = False
    # Whether it records that it was fitted with an exposure or offset, which its predictions leave out.
    has_offset: bool = False
    # XGBoost's intercept. Training with a `base_margin` ignores it, and predicting without one does not.
    base_score: float | None = None
    # What was done to y for training, and whether `predict` undoes it.
    transform: Transform | None = None
    undoes: bool = False


def meaning_of(model: Any) -> Meaning:
    """Of a fitted model, or of its own `predict`."""
    if getattr(model, "__name__", None) == "predict":
        own = meaning_of(getattr(model, "__self__", None))
        # The library's scale, which for survival is not always ours.
        return Meaning("score") if own.kind in ("hazard", "time") else replace(own, base_score=None)
    estimator = split_pipeline(model)[1]
    if kind := survival_kind(estimator):
        return Meaning(kind)
    readers = {
        "lightgbm": _lightgbm,
        "xgboost": _xgboost,
        "catboost": _catboost,
        "statsmodels": _statsmodels,
    }
    return readers.get(model_library(estimator), _estimator)(estimator)


def _of_objective(objective: str, levels: Any = 0.5) -> Meaning:
    name = objective.lower()
    if "quantile" in name:
        return Meaning("quantile", tuple(round(float(level), 6) for level in np.ravel(levels)))
    if name in ("regression_l1", "reg:absoluteerror", "mae", "absolute_error"):
        return Meaning("quantile", (0.5,))
    if "rank" in name or name.startswith(("pairlogit", "query", "lambdamart")):
        return Meaning("score")
    return Meaning(counts=any(own in name for own in _COUNTS))


def _lightgbm(model: Any) -> Meaning:
    booster = booster_of(model)
    return _of_objective(lightgbm_header(booster)[1][0], booster.params.get("alpha", 0.9))


def _xgboost(model: Any) -> Meaning:
    learner = xgboost_learner(model)
    objective = learner["objective"]
    levels = objective.get("quantile_loss_param", {}).get("quantile_alpha", "0.5")
    meaning = _of_objective(objective["name"], json.loads(levels.replace("(", "[").replace(")", "]")))
    if not meaning.counts and objective["name"] != "reg:gamma":
        return meaning
    return replace(
        meaning, base_score=float(np.ravel(json.loads(learner["learner_model_param"]["base_score"]))[0])
    )


def _catboost(model: Any) -> Meaning:
    if inherits(model, "catboost", "CatBoostRanker"):
        return Meaning("score")
    loss, settings = catboost_objective(model)
    return _of_objective(loss, str(settings.get("alpha", 0.5)).split(","))


def _statsmodels(result: Any) -> Meaning:
    model = result.model
    quantile = Meaning("quantile", (float(result.q),)) if hasattr(result, "q") else Meaning()
    offsets = (getattr(model, name, None) for name in ("exposure", "offset"))
    family = type(getattr(model, "family", None)).__name__
    target = _FORMULA_TARGET.fullmatch(str(getattr(model, "formula", "")).partition("~")[0].strip())
    name = target and target[1] + "1p" * bool(target[2] or target[3])
    counts = inherits(model, "statsmodels", "CountModel") or family in (
        "Poisson",
        "NegativeBinomial",
        "Tweedie",
    )
    return replace(
        quantile,
        counts=counts,
        has_offset=counts and any(own is not None and np.ptp(np.asarray(own)) > 0 for own in offsets),
        transform=TRANSFORMS.get(name or ""),
    )


def _estimator(model: Any) -> Meaning:
    name = library_class(model, "sklearn")
    if name == "TransformedTargetRegressor":
        transform = target_transform_of(model)
        return replace(meaning_of(model.regressor_), transform=transform, undoes=True, base_score=None)
    if name == "QuantileRegressor":
        return Meaning("quantile", (float(model.quantile),))
    if inherits(model, "sklearn", "OutlierMixin"):
        return Meaning("score")
    if name and isinstance(loss := getattr(model, "loss", None), str):
        return _of_objective(loss, getattr(model, "quantile", None) or getattr(model, "alpha", 0.5))
    family = type(getattr(model, "family_instance", None) or getattr(model, "distribution", model)).__name__
    return Meaning(counts=link_name(model) == "log" and any(own in family.lower() for own in _COUNTS))


def target_transform_of(regressor: Any) -> Transform | None:
    """Of a fitted TransformedTargetRegressor, if it is one that is known."""
    # Any function of the user's, which may refuse these values.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return known_transform(regressor.transformer_.transform)
    return None

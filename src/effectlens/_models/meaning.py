"""What a model's prediction is, as far as its objective, family or formula says.

Only public attributes are read. What they do not settle is "unknown", and is left to the model's behaviour.
"""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from effectlens._models.boosters import (
    catboost_objective,
    lightgbm_header,
    xgboost_learner,
    xgboost_objective,
)
from effectlens._models.libraries import (
    Unsupported,
    inherits,
    library_class,
    model_library,
    require_unaltered,
)
from effectlens._models.objectives import COUNT_LOSSES, MEDIAN_LOSSES, Kind, read_loss
from effectlens._models.pipelines import split_pipeline
from effectlens._models.respelt import as_saved
from effectlens._models.statsmodels_results import statsmodels_link
from effectlens._models.survival import survival_kind
from effectlens._models.transforms import TRANSFORMS, Transform, known_transform, only_rescales
from effectlens._models.wrappers import booster_of

# As in np.log(price), log1p(Q("unit price")) or np.log(price + 1).
_FORMULA_TARGET = re.compile(r"(?:\w+\.)?(\w+)\(\s*(1\s*\+)?\s*(?:\w+|Q\([^)]*\)|`[^`]*`)\s*(\+\s*1)?\s*\)")
# Of scikit-learn's regressors that name no loss.
_ROBUST = ("HuberRegressor", "TheilSenRegressor", "SVR", "NuSVR")
_LEAST_SQUARES = (
    *("LinearModel", "KernelRidge", "KNeighborsRegressor", "RadiusNeighborsRegressor"),
    *("GaussianProcessRegressor", "IsotonicRegression", "PLSRegression", "MLPRegressor"),
)


@dataclass(frozen=True)
class Meaning:
    kind: Kind = "mean"
    # Of the quantiles.
    levels: tuple[float, ...] = ()
    # Such as "identity" or "log". None if it is not known.
    link: str | None = None
    # Whether it has a loss for counts, under which its predictions add up to its training target.
    counts: bool = False
    # If it was fitted with an exposure or offset, which its predictions leave out: its target's mean.
    level_with_offset: float | None = None
    # XGBoost's intercept. Training with a `base_margin` ignores it, and predicting without one does not.
    base_score: float | None = None
    # What was done to y for training, and whether `predict` undoes it.
    transform: Transform | None = None
    undoes: bool = False

    @property
    def is_risk_or_score(self) -> bool:
        return self.kind in ("hazard", "time", "score")


def meaning_of(model: Any) -> Meaning:
    """Of a fitted model, or of its `predict`."""
    if getattr(model, "__name__", None) == "predict":
        return _of_predict(getattr(model, "__self__", None))
    estimator = split_pipeline(as_saved(model))[1]
    if kind := survival_kind(estimator):
        return Meaning(kind)
    readers = {
        "lightgbm": _lightgbm,
        "xgboost": _xgboost,
        "catboost": _catboost,
        "statsmodels": _statsmodels,
        "sklearn": _sklearn,
    }
    return readers.get(model_library(estimator), _self_described)(estimator)


def _of_predict(model: Any) -> Meaning:
    if np.size(getattr(model, "classes_", ())):
        return Meaning("labels")
    meaning = meaning_of(model)
    # The library's scale, which for survival and for a quantile of logs is not always ours.
    if meaning.is_risk_or_score or (meaning.kind, meaning.link) == ("quantile", "log"):
        return Meaning("score")
    return replace(meaning, base_score=None)


def _of_loss(loss: str, levels: Any = 0.5) -> Meaning:
    kind, link = read_loss(loss)
    if kind != "quantile":
        return Meaning(kind, link=link, counts=loss.lower().endswith(COUNT_LOSSES))
    levels = 0.5 if loss.lower() in MEDIAN_LOSSES else levels
    return Meaning(kind, tuple(round(float(level), 6) for level in np.ravel(levels)), link)


def _lightgbm(model: Any) -> Meaning:
    booster = booster_of(model)
    loss, *options = lightgbm_header(booster)[1]
    meaning = _of_loss(loss, booster.params.get("alpha", 0.9))
    return _through_curve(meaning) if "sqrt" in options else meaning


def _through_curve(meaning: Meaning) -> Meaning:
    """Of a fit to a rising function of y, taken back: quantiles survive that, and means do not."""
    return Meaning("quantile", meaning.levels) if meaning.kind == "quantile" else Meaning("typical")


def _xgboost(model: Any) -> Meaning:
    learner = xgboost_learner(model)
    levels = learner["objective"].get("quantile_loss_param", {}).get("quantile_alpha", "0.5")
    meaning = _of_loss(xgboost_objective(model), json.loads(levels.replace("(", "[").replace(")", "]")))
    if meaning.link != "log":
        return meaning
    return replace(
        meaning, base_score=float(np.ravel(json.loads(learner["learner_model_param"]["base_score"]))[0])
    )


def _catboost(model: Any) -> Meaning:
    if inherits(model, "catboost", "CatBoostRanker"):
        return Meaning("score")
    loss, settings = catboost_objective(model)
    return _of_loss(loss, str(settings.get("alpha", 0.5)).split(","))


def _statsmodels(result: Any) -> Meaning:
    model, link = result.model, statsmodels_link(result.model)
    if hasattr(result, "q"):
        meaning = Meaning("quantile", (float(result.q),))
    else:
        meaning = Meaning(
            "typical" if inherits(model, "statsmodels", "RLM") else "mean" if link else "unknown"
        )
    offsets = (getattr(model, name, None) for name in ("exposure", "offset"))
    has_offset = any(offset is not None and np.any(offset) for offset in offsets)
    family = type(getattr(model, "family", None)).__name__
    target = _FORMULA_TARGET.fullmatch(str(getattr(model, "formula", "")).partition("~")[0].strip())
    name = target and target[1] + "1p" * bool(target[2] or target[3])
    return replace(
        meaning,
        link=link,
        counts=inherits(model, "statsmodels", "CountModel")
        or family in ("Poisson", "NegativeBinomial", "Tweedie"),
        level_with_offset=float(np.mean(np.asarray(model.endog, dtype=float))) if has_offset else None,
        transform=TRANSFORMS.get(name or ""),
    )


def _sklearn(model: Any) -> Meaning:
    name = library_class(model, "sklearn")
    if inherits(model, "sklearn", "OutlierMixin"):
        return Meaning("score")
    try:
        require_unaltered(model, "sklearn")
    except Unsupported:
        return _self_described(model)
    if name.endswith(("BaseEstimator", "Mixin")):
        # Another library's model, in scikit-learn's style.
        return _self_described(model)
    if name == "TransformedTargetRegressor":
        return _transformed_target(model)
    if name in ("PoissonRegressor", "GammaRegressor"):
        return _of_loss(name.removesuffix("Regressor"))
    if name == "TweedieRegressor":
        is_log = model.link == "log" or (model.link == "auto" and model.power > 0)
        return Meaning(link="log" if is_log else "identity", counts=is_log)
    if name in ("QuantileRegressor", "DummyRegressor"):
        strategy = getattr(model, "strategy", "quantile")
        losses = {"mean": "squared_error", "median": "absolute_error", "quantile": "quantile"}
        return _of_loss(losses.get(strategy, ""), model.quantile)
    if name in ("AdaBoostRegressor", "RANSACRegressor"):
        # A median of members, and a fit to some of the rows.
        return Meaning("typical", link=_of_members(model).link)
    if isinstance(loss := getattr(model, "loss", None), str):
        return _of_loss(loss, getattr(model, "quantile", None) or getattr(model, "alpha", 0.5))
    if isinstance(criterion := getattr(model, "criterion", None), str) and hasattr(model, "max_depth"):
        # A leaf holds the estimate itself, whatever the criterion.
        return replace(_of_loss(criterion), link="identity", counts=False)
    if inherits(model, "sklearn", *_ROBUST, *_LEAST_SQUARES):
        return Meaning("typical" if name in _ROBUST else "mean", link="identity")
    return _of_members(model)


def _of_members(model: Any) -> Meaning:
    """What the members of an ensemble or a wrapper have in common."""
    names = [name for name in ("final_estimator_", "estimators_", "estimator_") if hasattr(model, name)]
    if not names:
        return Meaning("unknown")
    members = getattr(model, names[0]) if names[0] == "estimators_" else [getattr(model, names[0])]
    # Only a vote has members of several kinds.
    found = [meaning_of(member) for member in members[: None if hasattr(model, "named_estimators_") else 1]]
    found = [meaning if meaning.transform is None else _through_curve(meaning) for meaning in found]
    links, estimates = {part.link for part in found}, {(part.kind, part.levels) for part in found}
    link = links.pop() if len(links) == 1 else None
    if len(estimates) == 1 and not found[0].is_risk_or_score:
        return Meaning(*estimates.pop(), link, all(part.counts for part in found))
    if any(part.is_risk_or_score for part in found):
        return Meaning("score")
    return Meaning(
        "unknown" if {part.kind for part in found} <= {"mean", "unknown"} else "typical", link=link
    )


def _transformed_target(model: Any) -> Meaning:
    inner = replace(meaning_of(model.regressor_), undoes=True, base_score=None)
    # Any function of the user's, which may refuse the values that it is tried at.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        forward, width = model.transformer_.transform, getattr(model.transformer_, "n_features_in_", 1)
        if only_rescales(forward, width) and inner.transform is None:
            return inner
        if (transform := known_transform(forward, width)) and inner.transform is None:
            return replace(inner, transform=transform)
    return replace(_through_curve(inner), undoes=True)


def _self_described(model: Any) -> Meaning:
    """The generalised models of glum, pyGAM and interpret name their link, as text or by its class."""
    claims = (getattr(model, name, None) for name in ("link_instance", "link_", "link"))
    claim = next((claim for claim in claims if claim is not None), None)
    name = claim if isinstance(claim, str) else type(claim).__name__
    link = name.removesuffix("Link").lower() if isinstance(claim, str) or name.endswith("Link") else None
    family = getattr(model, "family_instance", None) or getattr(model, "distribution", model)
    return Meaning(
        "mean" if library_class(model, "glum") else "unknown",
        link=link,
        counts=link == "log" and any(loss in type(family).__name__.lower() for loss in COUNT_LOSSES),
    )

"""Adapters for models of the time to an event: a relative hazard, a typical time, or a chance of survival."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from effectlens._errors import InputError, ModelError, worded
from effectlens._models.adapter import Adapter
from effectlens._models.boosters import catboost_objective, xgboost_learner
from effectlens._models.libraries import inherits, model_library
from effectlens._models.links import logistic
from effectlens._types import Floats, Scale

SurvivalKind = Literal["hazard", "time", "score"]
_OBJECTIVES: dict[str, SurvivalKind] = {
    **dict.fromkeys(("survival:cox", "Cox"), "hazard"),
    **dict.fromkeys(("survival:aft", "SurvivalAft"), "time"),
}


def survival_kind(model: Any) -> SurvivalKind | None:
    """What a survival model predicts. A score rises with the risk. None for any other model."""
    library = model_library(model)
    if library == "xgboost":
        return _OBJECTIVES.get(xgboost_learner(model)["objective"]["name"])
    if library == "catboost":
        return _OBJECTIVES.get(catboost_objective(model)[0])
    if library == "statsmodels":
        return "hazard" if inherits(model.model, "statsmodels", "PHReg") else None
    if library == "lifelines":
        return "hazard" if hasattr(model, "predict_log_partial_hazard") else "time"
    if library != "sksurv":
        return None
    if type(model).__name__.startswith("Cox") or getattr(model, "loss", None) == "coxph":
        return "hazard"
    return "score" if getattr(model, "_predict_risk_score", True) else "time"


def survival_adapter(model: Any, scale: Scale) -> Adapter:
    """For lifelines and scikit-survival."""
    kind, is_lifelines = survival_kind(model), model_library(model) == "lifelines"
    if is_lifelines and not hasattr(model, "regressors"):
        raise ModelError(f"this {type(model).__name__} is not a fitted regression. Fit one with covariates.")
    if kind == "score":
        return Adapter(model.predict)
    if kind == "hazard":
        log = _on_frame(model, model.predict_log_partial_hazard) if is_lifelines else model.predict
        return Adapter(log, "log") if scale == "link" else Adapter(lambda table: np.exp(log(table)))
    time = _on_frame(model, partial(_median_time, model)) if is_lifelines else model.predict
    return Adapter(lambda table: np.log(time(table)), "log") if scale == "link" else Adapter(time)


def _median_time(model: Any, table: pd.DataFrame) -> Any:
    medians = model.predict_median(table)
    if np.isinf(medians).any():
        raise ValueError("some rows have no median time. Choose a time with survival_at=")
    return medians


def _on_frame(model: Any, predict: Callable[[pd.DataFrame], Any]) -> Callable[[Any], Floats]:
    """lifelines takes pandas alone, and answers stratum by stratum."""

    def call(table: Any) -> Floats:
        is_array = isinstance(table, np.ndarray)
        frame = pd.DataFrame(table, columns=lifelines_columns(model)) if is_array else table
        frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
        return predict(frame).loc[frame.index].to_numpy(float)

    return call


def lifelines_columns(model: Any) -> list[str]:
    """The covariates and strata, in the order of the training table where that is known."""
    used = {
        str(name)
        for terms in model.regressors.mappings.values()
        for name in getattr(terms, "required_variables", terms)
    } - {"Intercept"}
    trained = [str(name) for name in getattr(getattr(model, "_central_values", None), "columns", ())]
    strata = getattr(model, "strata", None)
    return list(
        dict.fromkeys(
            [
                *(name for name in trained if name in used),
                *sorted(used),
                *([] if strata is None else np.atleast_1d(strata).tolist()),
            ]
        )
    )


def chance_of_survival(model: Any, log_time: Callable[[Any], Any], time: float) -> Callable[[Any], Any]:
    """Beyond `time`. `log_time` is the model on its link, which serves the boosters' AFT objectives."""
    library, kind = model_library(model), survival_kind(model)
    if library == "lifelines" and hasattr(model, "predict_survival_function"):
        return _on_frame(model, lambda table: model.predict_survival_function(table, times=[time]).iloc[0])
    if library == "sksurv" and kind != "time" and hasattr(model, "predict_survival_function"):
        return partial(_step_at, model, time)
    if library == "statsmodels" and kind and model.model.strata is None:
        baseline = float(model.baseline_cumulative_hazard_function[0](time))
        return lambda table: np.exp(-baseline * np.exp(log_time(table)))
    if library == "xgboost" and kind == "time":
        settings = xgboost_learner(model)["objective"]["aft_loss_param"]
        errors, spread = settings["aft_loss_distribution"], settings["aft_loss_distribution_scale"]
    elif library == "catboost" and kind == "time":
        settings = catboost_objective(model)[1]
        errors, spread = settings.get("dist", "normal"), settings.get("scale", 1)
    else:
        raise InputError(
            worded(
                "This {kind} has no survival function, so it gives no chance of survival. Leave out "
                "<<survival_at=|--survival-at>>.",
                kind=type(model).__name__,
            )
        )
    from scipy.special import ndtr

    beyond = {"normal": lambda z: ndtr(-z), "logistic": lambda z: logistic(-z)}.get(
        errors.lower(), lambda z: np.exp(-np.exp(z))
    )
    return lambda table: beyond((np.log(time) - np.asarray(log_time(table), dtype=float)) / float(spread))


def _step_at(model: Any, time: float, table: Any) -> Floats:
    times, parts = model.unique_times_, []
    if time > times[-1]:
        raise ValueError(f"it has seen no time beyond {times[-1]:g}. Choose an earlier one")
    place = times.searchsorted(time, "right") - 1
    # It returns every row's whole curve.
    size = max(1, 2_000_000 // len(times))
    for first in range(0, table.shape[0], size):
        curves = model.predict_survival_function(table[first : first + size], return_array=True)
        parts.append(curves[:, place].copy() if place >= 0 else np.ones(len(curves)))
    return np.concatenate(parts)

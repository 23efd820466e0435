"""Adapters for models of the time to an event: a relative hazard, a typical time, or a chance of survival."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, ModelError, worded
from effectlens._models.adapter import Adapter
from effectlens._models.boosters import catboost_loss, catboost_objective, xgboost_learner, xgboost_objective
from effectlens._models.libraries import inherits, library_class, model_library
from effectlens._models.links import logistic
from effectlens._models.objectives import Kind, read_loss
from effectlens._models.pipelines import split_pipeline
from effectlens._types import Floats, Scale

# scikit-survival's, and lifelines' additive model, return every row's whole curve.
_CELLS_AT_ONCE = 2_000_000
_SLICES = 40


def survival_kind(model: Any) -> Kind | None:
    """What a survival model predicts. A score rises with the risk. None for any other model."""
    library = model_library(model)
    if library in ("xgboost", "catboost"):
        kind = read_loss(xgboost_objective(model) if library == "xgboost" else catboost_loss(model))[0]
        return kind if kind in ("hazard", "time") else None
    if library == "statsmodels":
        return "hazard" if inherits(model.model, "statsmodels", "PHReg") else None
    if library == "lifelines":
        return "hazard" if inherits(model, "lifelines", "CoxPHFitter", "CoxTimeVaryingFitter") else "time"
    if library != "sksurv":
        return None
    if inherits(model, "sksurv", "IPCRidge", "EnsembleSelectionRegressor"):
        return "time"
    if inherits(model, "sksurv", "FastSurvivalSVM", "FastKernelSurvivalSVM"):
        return "score" if model.rank_ratio == 1 else "time"
    if library_class(model, "sksurv").endswith("GradientBoostingSurvivalAnalysis"):
        return "hazard" if model.loss == "coxph" else "time"
    if library_class(model, "sksurv").startswith("Cox"):
        return "hazard"
    # A scorer's wrapper, or a stack, predicts what the model inside it does.
    inner = getattr(model, "final_estimator_", getattr(model, "estimator_", None))
    return survival_kind(split_pipeline(inner)[1]) or "score"


def survival_adapter(model: Any, scale: Scale) -> Adapter:
    """For lifelines and scikit-survival."""
    kind, is_lifelines = survival_kind(model), model_library(model) == "lifelines"
    if is_lifelines and not hasattr(model, "regressors"):
        raise ModelError(f"this {type(model).__name__} is not a fitted regression. Fit one with covariates.")
    if kind == "score":
        return Adapter(model.predict)
    if kind == "hazard":
        log = _on_frame(model, partial(_log_hazard, model)) if is_lifelines else model.predict
        return Adapter(log, "log") if scale == "link" else Adapter(lambda table: np.exp(log(table)))
    time = _on_frame(model, partial(_median_time, model)) if is_lifelines else model.predict
    return Adapter(lambda table: np.log(time(table)), "log") if scale == "link" else Adapter(time)


def _log_hazard(model: Any, table: pd.DataFrame) -> Any:
    if getattr(model, "baseline_estimation_method", "breslow") == "breslow":
        return model.predict_log_partial_hazard(table)
    # With a spline or piecewise baseline there is no such method, and the intercept is the baseline's.
    weights = model.params_["beta_"].drop("Intercept", errors="ignore")
    return model.regressors.transform_df(table)["beta_"][weights.index] @ weights


def _median_time(model: Any, table: pd.DataFrame) -> Any:
    medians = model.predict_median(table)
    if np.isinf(medians).any():
        raise ValueError("some rows have no median time. Choose a time with survival_at=")
    return medians


def _on_frame(model: Any, predict: Callable[[pd.DataFrame], Any]) -> Callable[[Any], Floats]:
    """lifelines takes pandas alone, and answers stratum by stratum."""

    def call(table: Any) -> Floats:
        is_array = isinstance(table, np.ndarray)
        if is_array and table.shape[1] > 1 and not hasattr(model, "_central_values"):
            raise ValueError("it does not record the order of its columns. Pass X as a DataFrame")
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


def follow_up(model: Any) -> float | None:
    """The longest time in the training data, if the model records it. The boosters do not."""
    library = model_library(model)
    if library == "lifelines":
        # A fit to censored intervals has no durations.
        times = np.asarray(model.durations if hasattr(model, "durations") else model.timeline, dtype=float)
        return float(times[np.isfinite(times)].max())
    if library == "sksurv":
        return float(model.unique_times_[-1])
    return float(np.max(model.model.endog)) if library == "statsmodels" else None


def require_followed(time: float, longest: float | None) -> None:
    if longest is not None and time > longest:
        raise InputError(
            worded(
                "<<survival_at=|--survival-at >>{time:g} is past the follow-up: no row was seen beyond "
                "{longest:g}. Choose an earlier time.",
                time=time,
                longest=longest,
            )
        )


def has_survival_function(model: Any) -> bool:
    try:
        _chances(split_pipeline(model)[1], np.log, np.ones(1))
    except InputError:
        return False
    return True


def chance_of_survival(
    model: Any, log_time: Callable[[Any], Any], time: float, *, as_time: bool
) -> Callable[[Any], Any]:
    """Beyond `time`, so that an event at that very time counts; or `as_time`, its integral up to there.

    `log_time` is the model on its link.
    """
    times = (np.arange(_SLICES) + 0.5) * time / _SLICES if as_time else np.array([time])
    chances = _chances(model, log_time, times)
    require_followed(time, follow_up(model))
    return lambda table: chances(table).mean(axis=1) * (time if as_time else 1)


def _chances(model: Any, log_time: Callable[[Any], Any], times: Floats) -> Callable[[Any], Floats]:
    """From a table to rows x times."""
    library, kind = model_library(model), survival_kind(model)
    if inherits(model, "lifelines", "AalenAdditiveFitter"):
        # It takes `times`, and ignores them.
        curves = _on_frame(model, lambda table: model.predict_survival_function(table).T)
        return partial(_step_at, curves, model.cumulative_hazards_.index.to_numpy(), times)
    if library == "lifelines" and hasattr(model, "predict_survival_function"):
        return _on_frame(model, lambda table: model.predict_survival_function(table, times=times).T)
    if library == "sksurv" and kind != "time" and hasattr(model, "unique_times_"):
        curves = partial(model.predict_survival_function, return_array=True)
        return partial(_step_at, curves, model.unique_times_, times)
    if library == "statsmodels" and kind and model.model.strata is None:
        baseline = [_baseline_hazard(model, time) for time in times]
        return lambda table: np.exp(-np.outer(np.exp(log_time(table)), baseline))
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
    return lambda table: beyond((np.log(times) - np.asarray(log_time(table), float)[:, None]) / float(spread))


def _baseline_hazard(result: Any, time: float) -> float:
    """Cumulative. PHReg's own is of the events before each failure time, so the last step is added."""
    model = result.model
    times, before, _ = result.baseline_cumulative_hazard[0]
    place = times.searchsorted(time, "right") - 1
    if place < 0:
        return 0.0
    last = times[place]
    risks = np.exp(model.exog @ np.asarray(result.params) + (0 if model.offset is None else model.offset))
    at_risk = (model.endog >= last) & (True if model.entry is None else model.entry <= last)
    return float(before[place] + model.status[model.endog == last].sum() / risks[at_risk].sum())


def _step_at(curves: Callable[[Any], Any], steps: Floats, times: Floats, table: Any) -> Floats:
    """`curves` gives rows x steps."""
    places, size = steps.searchsorted(times, "right") - 1, max(1, _CELLS_AT_ONCE // len(steps))
    parts = (curves(table[first : first + size])[:, places] for first in range(0, table.shape[0], size))
    return np.where(places < 0, 1.0, np.concatenate(list(parts)))

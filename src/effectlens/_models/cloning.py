"""An unfitted copy of a model, and fitting it as the original was fitted."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

from effectlens._errors import ModelError
from effectlens._messages import Message, message
from effectlens._models.fit_settings import carried_over, catboost_copy, declared_categories
from effectlens._models.libraries import library_class, model_library
from effectlens._models.wrappers import is_frozen, is_pipeline, unwrap
from effectlens._types import Floats


class RefitRefused(ModelError):
    """A refit would not be the user's model. What needs no refit still stands, with this note."""

    @classmethod
    def because(cls, reason: str, **values: Any) -> "RefitRefused":
        return cls(message("notes.refit_refused", cause=message(f"notes.refit_{reason}", **values)))

    @property
    def note(self) -> Message:
        note: Message = self.args[0]
        return note


def fit_copy(model: Any, X: Any, y: Any, weights: Floats | None, seed: int, *, one_thread: bool) -> Any:
    """A search is refitted with the parameters that it found."""
    import sklearn

    model = unwrap(model)
    try:
        fresh = _Copier(seed, one_thread).copy(model, model)
        routed = weights is not None and _asks_for_weights(fresh)
        options = {"sample_weight": weights} if routed else _options_by_step(fresh, weights)
        with sklearn.config_context(enable_metadata_routing=routed):
            fresh.fit(X, y, **options)
    except RefitRefused:
        raise
    except Exception as error:
        text = str(error).rstrip(".")
        raise RefitRefused.because("raised", kind=type(error).__name__, error=text) from error
    return fresh


@dataclass(frozen=True)
class _Copied:
    """A parameter that `clone` takes as it is."""

    value: Any

    def __sklearn_clone__(self) -> Any:
        return self.value


@dataclass(frozen=True)
class _Copier:
    seed: int
    one_thread: bool

    def copy(self, model: Any, fitted: Any) -> Any:
        """`fitted` is what became of `model` in training, or `model` itself."""
        from sklearn.base import clone

        if is_frozen(model):
            raise RefitRefused.because("frozen", kind=type(model.estimator).__name__)
        if (found := unwrap(fitted)) is not fitted:
            return self.copy(found, found)
        library = model_library(model)
        if library == "catboost":
            return catboost_copy(fitted, self.seed)
        parameters, shell = model.get_params(deep=False), copy.copy(model)
        for name, value in parameters.items():
            if _holds_estimator(value):
                setattr(shell, name, _Copied(self._part(value, name, fitted)))
        is_booster = library in ("lightgbm", "xgboost")
        seeds = ("random_state", "seed") if is_booster else ("random_state",)
        changes: dict[str, Any] = {name: self.seed for name in parameters if name.endswith(seeds)}
        if is_booster and self.one_thread:
            # Boosters take every core by default; scikit-learn's estimators take one.
            changes["n_jobs"] = 1
        fresh = clone(shell)
        fresh.set_params(**changes | carried_over(fitted))
        return fresh

    def _part(self, value: Any, name: Any, owner: Any) -> Any:
        from sklearn.base import clone

        if not _holds_estimator(value):
            return clone(value, safe=False)
        if isinstance(value, list | tuple):
            name = value[0] if isinstance(value[0], str) else name
            return type(value)(self._part(item, name, owner) for item in value)
        # Most wrappers fit a clone, and keep it under one of these names.
        candidates = (getattr(owner, f"{name}_", None), getattr(owner, "named_estimators_", {}).get(name))
        return self.copy(value, next((part for part in candidates if type(part) is type(value)), value))


def _holds_estimator(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_estimator, value))
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def _asks_for_weights(model: Any) -> bool:
    """Whether the user has said with `set_fit_request` which parts get them."""
    import sklearn
    from sklearn.utils.metadata_routing import get_routing_for_object

    with sklearn.config_context(enable_metadata_routing=True):
        try:
            return bool(get_routing_for_object(model).consumes("fit", ["sample_weight"]))
        except NotImplementedError:
            return False


def _options_by_step(model: Any, weights: Floats | None) -> dict[str, Any]:
    """The arguments of the final estimator's `fit`, under the names that lead there."""
    prefix = ""
    while True:
        if is_pipeline(model):
            prefix, model = f"{prefix}{model.steps[-1][0]}__", model.steps[-1][1]
        elif library_class(model, "sklearn") == "TransformedTargetRegressor" and model.regressor is not None:
            model = model.regressor
        else:
            break
    options = declared_categories(model)
    if weights is not None:
        parameters = inspect.signature(model.fit).parameters.values()
        if not any(taken.name == "sample_weight" or taken.kind is taken.VAR_KEYWORD for taken in parameters):
            raise RefitRefused.because("weights", kind=type(model).__name__)
        options["sample_weight"] = weights
    return {prefix + name: value for name, value in options.items()}

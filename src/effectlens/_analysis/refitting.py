"""Fitting the user's kind of model again, on other rows and with another seed."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from effectlens._dask.tasks import cluster_map, current_client
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn
from effectlens._data.intake import as_table
from effectlens._data.table import Fill
from effectlens._errors import EffectLensError, InputError, ModelError
from effectlens._executors.local import ordered_map
from effectlens._models.libraries import model_library
from effectlens._models.wrappers import is_pipeline, unwrap
from effectlens._study.study import Study
from effectlens._types import Ints

Fit: TypeAlias = Callable[[Any, Any], Any]
Task = TypeVar("Task")
Result = TypeVar("Result")

_FIX = "Pass fit=, a function from (X, y) to a new fitted model."


@dataclass
class Refitter:
    """`fit` is the user's function, or None to clone the study's model."""

    study: Study
    fit: Fit | None

    def __post_init__(self) -> None:
        if self.study.y is None:
            raise InputError("Refits need the target. Pass it as y=.")
        if self.fit is not None and not callable(self.fit):
            raise InputError(f"Expected fit as a function of (X, y), got {type(self.fit).__name__}.")
        if self.fit is None and not hasattr(self.study.predictor.model, "get_params"):
            raise InputError(
                f"A {type(self.study.predictor.model).__name__} cannot be cloned for refits. {_FIX}"
            )
        # The first two models, to see whether `fit` reuses one object.
        self._first: list[Any] = []

    def refit(self, rows: Ints, seed: int, fills: Mapping[int, Fill] | None = None, y: Any = None) -> Study:
        """The study under a model fitted on `rows`. `fills` and `y` replace those rows' own values.

        With `fills` it is a study of the changed rows, since the model may refuse values that it never saw.
        """
        assert self.study.y is not None
        table = self.study.rows.table
        target: Any = self.study.y.iloc[rows].reset_index(drop=True) if y is None else pd.DataFrame(y)
        target = target.iloc[:, 0] if target.shape[1] == 1 else target
        target = target if isinstance(table.native, pd.DataFrame) else target.to_numpy()
        X = table.build(rows, fills or {})
        try:
            model = self._clone_and_fit(X, target, rows, seed) if self.fit is None else self.fit(X, target)
        except EffectLensError:
            raise
        except Exception as error:
            advice = f" {_FIX}" if self.fit is None else ""
            raise ModelError(
                f"A refit raised {type(error).__name__}: {str(error).rstrip('.')}.{advice}"
            ) from error
        if model is None:
            raise InputError("fit returned None. It must return the fitted model.")
        if len(self._first) < 2:
            self._first.append(model)
        changed = replace(self.study, rows=Block(as_table(X), self.study.rows.ids[rows])) if fills else None
        return (changed or self.study).with_model(model)

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Run tasks that each call `refit` and finish with its model, in parallel where that is safe."""
        if self.study.on_cluster:
            # Tasks on one worker share `fit`, which may reuse one object.
            yield from cluster_map(current_client(), work, tasks, thread_safe=self.fit is None)
            return
        pending = list(tasks)
        while self.fit is not None and pending and len(self._first) < 2:
            yield work(pending.pop(0))
        reused = len(self._first) == 2 and self._first[0] is self._first[1]
        threads = 1 if reused else self.study.options.threads

        def on_one_core(task: Task) -> Result:
            # OpenMP's limit belongs to the calling thread.
            with threadpool_limits(1, "openmp"):
                return work(task)

        yield from ordered_map(work if threads == 1 else on_one_core, pending, threads)

    def _clone_and_fit(self, X: Any, y: Any, rows: Ints, seed: int) -> Any:
        from sklearn.base import clone

        # A search is refitted with the parameters that it found.
        original = unwrap(self.study.predictor.model)
        model = clone(original)
        parameters = model.get_params()
        changes: dict[str, Any] = {name: seed for name in parameters if name.endswith("random_state")}
        if self.study.options.threads > 1:
            changes |= {n: 1 for n in parameters if n.endswith("n_jobs") and _has_own_threads(model, n)}
        model.set_params(**changes)
        last, prefix = (model.steps[-1][1], f"{model.steps[-1][0]}__") if is_pipeline(model) else (model, "")
        fitted = original.steps[-1][1] if prefix else original
        options: dict[str, Any] = {}
        if model_library(last) == "catboost":
            name = "random_state" if "random_state" in last.get_params() else "random_seed"
            last.set_params(**{name: seed}, allow_writing_files=False)
            if "cat_features" not in last.get_params():
                options[f"{prefix}cat_features"] = fitted.get_cat_feature_indices()
            options[f"{prefix}verbose"] = False
        # Columns that were declared categories in the call to `fit` are not among the cloned parameters.
        if model_library(last) == "lightgbm" and (
            declared := fitted.booster_.params.get("categorical_column")
        ):
            options[f"{prefix}categorical_feature"] = declared
        if self.study.rows.weights is not None:
            if not _takes_weights(last):
                raise InputError(f"A {type(last).__name__} cannot be refitted with sample_weight. {_FIX}")
            options[f"{prefix}sample_weight"] = self.study.rows.weights[rows]
        return model.fit(X, y, **options)


def _takes_weights(model: Any) -> bool:
    """By name, or among the keywords that a wrapper passes on."""
    parameters = inspect.signature(model.fit).parameters.values()
    return any(own.name == "sample_weight" or own.kind is own.VAR_KEYWORD for own in parameters)


def _has_own_threads(model: Any, parameter: str) -> bool:
    """Boosters take every core by default; scikit-learn's estimators take one."""
    owner = model.get_params().get(parameter.rpartition("__")[0], model)
    return model_library(owner) in ("lightgbm", "xgboost")


def split_rows(study: Study, share: float, seed: int, index: int) -> tuple[Ints, Ints]:
    """Rows with a known target, for training and held out. No class or level is lost to training."""
    assert study.y is not None
    known = np.flatnonzero(study.y.notna().all(axis=1))
    known = np.random.default_rng([seed, index]).permutation(known)
    strata = np.zeros(len(known), dtype=np.intp)
    if study.predictor.adapter.classes is not None:
        strata = pd.factorize(study.y.iloc[known, 0])[0]
    place = pd.Series(strata).groupby(strata).cumcount().to_numpy()
    training = place < np.ceil(share * np.bincount(strata))[strata]
    for column in study.columns.usable()[0]:
        if isinstance(column, CategoryColumn):
            levels = study.rows.points(column)[known]
            first = np.unique(levels, return_index=True)[1]
            training[first[~np.isin(levels[first], levels[training])]] = True
    return np.sort(known[training]), np.sort(known[~training])

"""Fitting the user's kind of model again, on other rows and with another seed."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from effectlens._answers.model.stages import compared_rows
from effectlens._dask.tasks import cluster_map, current_client
from effectlens._data.columns import CategoryColumn
from effectlens._data.event_times import EventTimes
from effectlens._data.table import Fill
from effectlens._errors import EffectLensError, InputError, ModelError
from effectlens._executors.local import ordered_map
from effectlens._fitting.held_out import dependent_units
from effectlens._messages import message
from effectlens._models.cloning import RefitRefused, fit_copy
from effectlens._models.libraries import model_library
from effectlens._models.likeness import require_same_fit, require_same_size
from effectlens._models.pipelines import split_pipeline
from effectlens._problem.row_set import RowSet
from effectlens._problem.standing import standing_of
from effectlens._problem.study import Study
from effectlens._problem.target import holds_event_times
from effectlens._sampling import sample_rows
from effectlens._types import Bools, Floats, Ints

Fit: TypeAlias = Callable[..., Any]
Task = TypeVar("Task")
Result = TypeVar("Result")

_FIX = "Pass fit=, a function from (X, y) to a new fitted model."


@dataclass
class Refitter:
    """`fit` is the user's function, or None to copy the study's model.

    A copy that fails, or is plainly another model, raises RefitRefused.
    """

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
        if self.fit is not None and self.study.rows.exposure is not None:
            self._require_exposure_reaches(self.fit)
        # The first two models, to see whether `fit` reuses one object.
        self._first: list[Any] = []
        self._compared = _rows_to_compare(self.study) if self.fit is None else None

    def _require_exposure_reaches(self, fit: Fit) -> None:
        column = self.study.columns.given_name(self.study.options.exposure, "exposure")
        if not _takes_exposure(fit) and column not in self.study.rows.table.names:
            raise InputError(
                "fit gets counts as y, so it needs their exposure. Write it as fit(X, y, exposure)."
            )

    def refit(self, rows: Ints, seed: int, fills: Mapping[int, Fill] | None = None, y: Any = None) -> Study:
        """The study under a model fitted on `rows`. `fills` and `y` replace those rows' own values.

        With `fills` it is a study of the changed rows, since the model may refuse values that it never saw.
        """
        assert self.study.y is not None
        if self.study.standing.mismatched and self.fit is None:
            raise RefitRefused(message("meaning.no_refits"))
        table = self.study.rows.table
        target: Any = self.study.y.iloc[rows].reset_index(drop=True) if y is None else pd.DataFrame(y)
        target = target.iloc[:, 0] if target.shape[1] == 1 else target
        target = target if isinstance(table.native, pd.DataFrame) else target.to_numpy()
        X = table.build(rows, fills or {})
        model = self._fitted(X, target, rows, seed)
        if len(self._first) < 2:
            self._first.append(model)
        study = self.study.on_rows(rows) if fills else self.study
        block = replace(study.rows, table=table.rebuilt(rows, fills)) if fills else study.rows
        # Refits run side by side, each on one thread.
        refit = replace(study, averaged=RowSet.in_memory(block, study.y, 1)).with_model(model)
        is_recast = study.predictor.transform is not None or study.rows.exposure is not None
        if self.fit is not None and is_recast and study.is_judged and not fills:
            _require_same_scale(refit)
        if self.fit is None and not fills:
            require_same_size(self.study.predictor.model, model)
            if y is None:
                self._require_same_fit(refit, rows)
        return refit

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Run tasks that each call `refit` and finish with its model, in parallel where that is safe."""
        if self.study.source.on_cluster:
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

    def _fitted(self, X: Any, y: Any, rows: Ints, seed: int) -> Any:
        if self.fit is None:
            weights = None if self.study.rows.weights is None else self.study.rows.weights[rows]
            one_thread = self.study.options.threads > 1
            return fit_copy(
                self.study.predictor.model, X, self._as_trained(y, rows), weights, seed, one_thread=one_thread
            )
        try:
            exposure = self.study.rows.exposure
            extra = {"exposure": exposure[rows]} if exposure is not None and _takes_exposure(self.fit) else {}
            model = self.fit(X, y, **extra)
        except EffectLensError:
            raise
        except Exception as error:
            raise ModelError(f"A refit raised {type(error).__name__}: {str(error).rstrip('.')}.") from error
        if model is None:
            raise InputError("fit returned None. It must return the fitted model.")
        return model

    def _as_trained(self, y: Any, rows: Ints) -> Any:
        """The target as the model's `fit` takes it. Rates weighted by exposure act as an offset."""
        predictor, exposure = self.study.predictor, self.study.rows.exposure
        if holds_event_times(pd.DataFrame(y), predictor):
            events = EventTimes.of(pd.DataFrame(y))
            if model_library(split_pipeline(predictor.model)[1]) == "sksurv":
                return events.records
            bounds = np.column_stack([events.times, np.where(events.happened, events.times, -1)])
            return events.signed if predictor.meaning.kind == "hazard" else bounds
        if exposure is not None:
            y = (y.T / exposure[rows]).T
        meaning, transform = predictor.meaning, predictor.transform
        return y if transform is None or (meaning.undoes and meaning.transform) else transform.forward(y)

    def _require_same_fit(self, refit: Study, training: Ints) -> None:
        if self._compared is None:
            return
        (rows, original), block = self._compared, self.study.rows
        assert block.y is not None
        weights = None if block.weights is None else block.weights[rows]
        model, trained = self.study.predictor.model, np.isin(rows, training)
        require_same_fit(model, block.y[rows], original, _expected_y(refit, rows), trained, weights)


def _rows_to_compare(study: Study) -> tuple[Ints, Floats] | None:
    """Some rows with a known target, and the model's predictions. A raw margin cannot be held against y."""
    if study.rows.y is None or not study.is_judged or study.predictor.footing == "margin":
        return None
    rows = np.flatnonzero(~np.isnan(study.rows.y).any(axis=1))
    rows = rows[sample_rows(study.rows.ids[rows], compared_rows(study), study.options.random_state)]
    return (rows, _expected_y(study, rows)) if len(rows) else None


def _expected_y(study: Study, rows: Ints) -> Floats:
    return study.predictor.as_mean(study.predictor(study.rows.table.build(rows, {}), len(rows)))


def _require_same_scale(refit: Study) -> None:
    if standing_of(refit.predictor, refit.rows, has_y=True).mismatched:
        raise InputError(
            "fit returned a model on another scale. It gets y as you passed it, so it must transform y, or "
            "use the exposure, as was done in training."
        )


def _takes_exposure(fit: Fit) -> bool:
    return "exposure" in inspect.signature(fit).parameters


def refit_seed(study: Study, index: int) -> int:
    return int(np.random.SeedSequence([study.options.random_state, index]).generate_state(1)[0] >> 1)


def split_rows(study: Study, share: float, seed: int, index: int) -> tuple[Ints, Ints]:
    """Rows with a known target, for training and held out. No class or level is lost to training.

    Rows that are not independent stay on one side.
    """
    known, strata = _shuffled(study, [seed, index])
    place = pd.Series(strata).groupby(strata).cumcount().to_numpy()
    training = place < np.ceil(share * np.bincount(strata))[strata]
    if (units := dependent_units(study.rows, study.model_columns, study.options.second_seed)) is not None:
        units = np.random.default_rng([seed, index]).permutation(units.max() + 1)[units[known]]
        training = units <= np.quantile(units, share, method="lower")
        training &= (units < units.max()) | (units == units.min())
    return _with_every_level(study, known, strata, training)


def fold_rows(study: Study, count: int) -> list[tuple[Ints, Ints]]:
    """Such splits, which hold each row out once, unless training needs it for its level."""
    known, strata = _shuffled(study, [study.options.random_state])
    units = dependent_units(study.rows, study.model_columns, study.options.second_seed)
    folds = (np.argsort(np.argsort(strata, kind="stable")) if units is None else units[known]) % count
    present = np.unique(folds)
    return [_with_every_level(study, known, strata, folds != fold) for fold in present if len(present) > 1]


def _shuffled(study: Study, seed: list[int]) -> tuple[Ints, Ints]:
    """The rows with a known target, and their classes."""
    assert study.y is not None
    known = np.random.default_rng(seed).permutation(np.flatnonzero(study.y.notna().all(axis=1)))
    if study.predictor.adapter.classes is None:
        return known, np.zeros(len(known), dtype=np.intp)
    return known, pd.factorize(study.y.iloc[known, 0])[0]


def _with_every_level(study: Study, known: Ints, strata: Ints, training: Bools) -> tuple[Ints, Ints]:
    categories = [
        study.rows.points(column)[known]
        for column in study.model_columns
        if isinstance(column, CategoryColumn)
    ]
    for levels in (strata, *categories):
        first = np.unique(levels, return_index=True)[1]
        training[first[~np.isin(levels[first], levels[training])]] = True
    return np.sort(known[training]), np.sort(known[~training])

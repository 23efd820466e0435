"""The importances that are a rise in loss: which model scores which rows, and what follows from the rises."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from effectlens._analysis.diagnosis.column_loss import held_constant, row_losses
from effectlens._analysis.importance.conditional import conditional_rises
from effectlens._analysis.importance.entries import named_entries
from effectlens._analysis.importance.permutation import permutation_rises
from effectlens._analysis.importance.rises import Models, Rises, Scoring
from effectlens._analysis.losses import choose_loss
from effectlens._analysis.refitting import Fit, Refitter, fold_rows, refit_seed
from effectlens._answers.model.budget import Stage, rationed_in_memory, repeats_and_rows
from effectlens._answers.model.stages import refit_cost
from effectlens._data.columns import Column
from effectlens._data.units import FOLDS
from effectlens._dependence.partners import Partners
from effectlens._engines.choice import choose_engine
from effectlens._engines.engine import Engine
from effectlens._engines.predict import PredictEngine
from effectlens._engines.tree.blend import tree_engines
from effectlens._engines.tree.training import was_trained_on
from effectlens._errors import InputError
from effectlens._fitting.held_out import held_out_units
from effectlens._messages import Message, message
from effectlens._models.cloning import RefitRefused
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._results.importance import FeatureImportance, Importance, Method, in_order
from effectlens._types import Floats, Ints
from effectlens._yardsticks import ROWS_FOR_MEAN

_MOST_DONORS = 100_000
# The donors of each row: the fewest under a budget, and the usual number.
_REPEATS = {"permutation": (1, 5), "conditional": (2, 8), "drop": (1, 1)}
# On few rows, permutation draws so many pairs in all: from the model itself, or without calling it.
_CALLED_PAIRS, _CHEAP_PAIRS, _MOST_REPEATS = 5_000, 50_000, 50


def loss_importance(
    study: Study,
    method: Method,
    loss: Any,
    refits: int | None,
    fit: Fit | None,
    level: float,
    *,
    grouped: bool,
) -> Importance:
    """With `refits` 0 the model is refitted if there is reason to, and with None never."""
    ranked = Partners(study).groups if grouped else named_entries(study)
    members = [(column,) for entry in ranked if len(entry) > 1 for column in entry]
    chosen, notes = choose_loss(study, loss), list(study.notes)
    study = _with_known_targets(study, notes)
    units = held_out_units(study.sampled(_MOST_DONORS).rows, study.model_columns, study.options.second_seed)
    scoring = Scoring([*ranked, *members], chosen, units)

    folds, is_found = refits or FOLDS * (method == "drop" or fit is not None), False
    if not folds and refits is not None:
        is_found = _shows_training(study)
        folds = FOLDS * (is_found and hasattr(study.predictor.model, "get_params"))
        notes += [message("importance.unknown_rows")] * (study.engine.name != "tree" and not is_found)
    try:
        rises, of_model, sampled = _measured(study, method, scoring, folds, fit)
    except RefitRefused as refusal:
        if not is_found:
            raise
        notes.append(refusal.note)
        folds = 0
        rises, of_model, sampled = _measured(study, method, scoring, 0, None)
    if is_biased := is_found and not folds:
        notes.append(message("importance.in_sample"))
    elif folds:
        notes += [*[message("importance.trained")] * is_found, message("importance.refits", count=folds)]

    # Each pair of rows meets twice: either one's noise shaped the refit that scores the other.
    found = rises.estimates(units, 2 if folds and method != "drop" else 1)
    lower, upper = found.interval(level)
    numbers = {"estimate": found.values, "model": of_model.estimates(units).values}
    if found.freedom >= 1:
        numbers |= {"lower": lower, "upper": upper}
        numbers |= {} if is_biased else {"p_value": np.where(found.values > 0, found.p_values, 1.0)}

    def entry(columns: tuple[Column, ...]) -> FeatureImportance:
        place = scoring.entries.index(columns)
        return FeatureImportance(
            features=tuple(column.name for column in columns),
            members=in_order(entry((column,)) for column in columns if len(columns) > 1),
            **{name: float(values[place]) for name, values in numbers.items()},
        )

    facts: dict[str, Any] = study.facts | {"rows_used": round(rises.n_rows)}
    return Importance(
        ranking=in_order(map(entry, ranked)),
        method=method,
        loss=chosen.name,
        baseline=rises.baseline,
        refits=folds,
        level=level,
        notes=(*notes, *sampled),
        **facts,
    )


def _with_known_targets(study: Study, notes: list[Message]) -> Study:
    assert study.rows.y is not None
    known = np.flatnonzero(~np.isnan(study.rows.y).any(axis=1))
    if len(known) < ROWS_FOR_MEAN:
        raise InputError(
            f"A rise in loss needs at least {ROWS_FOR_MEAN} rows with a target, got {len(known)}."
        )
    if not study.is_in_memory and study.predictor.survival_at is None:
        # Its blocks pass over such rows.
        return study
    if unknown := study.rows.n_rows - len(known):
        notes.append(message("importance.unknown_targets", rows=unknown))
    return study.on_rows(known) if unknown or not study.is_in_memory else study


def _usual_engine(study: Study) -> Engine:
    """The choice of engine must not change the answer."""
    is_forced = study.options.engine == "predict" and study.options.budget is None
    return choose_engine(study.predictor, study.rows, "auto") if is_forced else study.engine


def _shows_training(study: Study) -> bool:
    return any(was_trained_on(tree, study.rows) for tree in tree_engines(_usual_engine(study))[:1])


def _measured(
    study: Study, method: Method, scoring: Scoring, folds: int, fit: Fit | None
) -> tuple[Rises, Rises, list[Message]]:
    """The rises to report, those of the user's own model, and the notes."""
    notes, n_entries = [], len(scoring.entries)
    if (
        not study.is_in_memory
        and (study := study.sampled(None) if folds else rationed_in_memory(study)).is_in_memory
    ):
        notes.append(message("importance.in_memory", rows=study.rows.n_rows))
        study = _with_known_targets(study, [])
    n_rows, (fewest, repeats) = study.rows.n_rows, _REPEATS[method]
    if method == "permutation":
        pairs = _CALLED_PAIRS if isinstance(_usual_engine(study), PredictEngine) else _CHEAP_PAIRS
        repeats = int(np.clip(pairs // n_rows, repeats, _MOST_REPEATS))
    fits, passes = (folds * (1 + n_entries), 1) if method == "drop" else (folds, 1 + bool(folds))
    Stage(study, 0, lambda: (fits + bool(fits)) * refit_cost(study))
    repeats, paid, sampled = repeats_and_rows(study, passes, n_entries, fewest, min(repeats, n_rows - 1))
    notes += sampled

    if method == "drop":
        rises = _drop_rises(scoring, Refitter(study, fit), folds, paid)
        return rises, rises, notes
    models: list[Models] = [_refits(Refitter(study, fit), folds, paid)] if folds else []
    models.append(lambda work: [work(study, paid)])
    if method == "conditional":
        found = conditional_rises(scoring, study, repeats, *models)
    else:
        donors = study.sampled(_MOST_DONORS).rows if n_rows > _MOST_DONORS else study.rows
        found = [permutation_rises(scoring, donors, repeats, each) for each in models]
    return found[0], found[-1], notes


def _splits(study: Study, folds: int, paid: Ints) -> list[tuple[int, Ints, Ints]]:
    """Each refit's seed, the rows that train it and those that it scores."""
    splits = [
        (refit_seed(study, index), training, np.intersect1d(held_out, paid))
        for index, (training, held_out) in enumerate(fold_rows(study, folds))
    ]
    if not (splits := [split for split in splits if len(split[1]) and len(split[2])]):
        raise InputError(
            "No row can be held out of a refit: all are in one cluster, or alone in their level."
        )
    return splits


def _run(refitter: Refitter, work: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
    results = []
    with progress_bar("Refitting", len(tasks), refitter.study.options.progress) as advance:
        for result in refitter.map(work, tasks):
            results.append(result)
            advance(1)
    return results


def _refits(refitter: Refitter, folds: int, paid: Ints) -> Models:
    def models(work: Callable[[Study, Ints], Any]) -> list[Any]:
        def task(split: tuple[int, Ints, Ints]) -> Any:
            refit = refitter.refit(split[1], split[0])
            return work(replace(refit, options=replace(refit.options, progress=False)), split[2])

        return _run(refitter, task, _splits(refitter.study, folds, paid))

    return models


def _drop_rises(scoring: Scoring, refitter: Refitter, folds: int, paid: Ints) -> Rises:
    study, variants = refitter.study, [(), *scoring.entries]
    splits = _splits(study, folds, paid)

    def work(task: tuple[int, int]) -> Floats:
        (seed, training, held_out), dropped = splits[task[0]], variants[task[1]]
        refit = refitter.refit(training, seed, held_constant(study.rows, dropped, training))
        fills = held_constant(study.rows, dropped, held_out)
        return row_losses(scoring.loss, refit.predictor, study.rows, held_out, fills)

    losses = iter(_run(refitter, work, list(np.ndindex(len(splits), len(variants)))))
    by_split = ((held_out, np.array([next(losses) for _ in variants])) for _, _, held_out in splits)
    parts = (scoring.rises(study.rows.take(rows), full, rest - full) for rows, (full, *rest) in by_split)
    return reduce(Rises.merge, parts)

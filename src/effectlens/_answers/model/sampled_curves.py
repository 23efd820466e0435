"""The curves of a call whose exact cost is beyond its budget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from effectlens._answers.model.costs import exact_cost, expect_rows, needs_model
from effectlens._data.block import Block
from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._estimators.ale import Ale
from effectlens._estimators.binned_means import BinnedMeans
from effectlens._estimators.estimator import CurveMaker, Estimator
from effectlens._estimators.pair_ale import PairAle
from effectlens._estimators.pair_dependence import PairDependence
from effectlens._estimators.partial_dependence import PartialDependence
from effectlens._estimators.sampled.allocation import Task, least_rows, spend
from effectlens._estimators.sampled.binned import SampledAle, SampledMarginal
from effectlens._estimators.sampled.errors import relative_variances
from effectlens._estimators.sampled.pair_ale import SampledPairAle
from effectlens._estimators.sampled.population import MOST_COVARIATES, Population
from effectlens._estimators.sampled.sweeps import SampledDependence, SampledPairDependence
from effectlens._messages import Message, message
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._results.curve import Curve

# Enough to tell the SD of the predictions.
UNIT_ROWS = 50
# Every row's own prediction is the best of covariates, and worth this share of the rows. With other
# curves beside it, the marginal curve gets the second share.
_PREDICTED_SHARE, _MARGINAL_SHARE = 0.1, 0.2


def population_of(study: Study, rows: Block) -> Population:
    columns = {column.position: column for column in study.selection.columns}
    for position in range(min(len(rows.table.names), MOST_COVARIATES)):
        try:
            columns.setdefault(position, study.columns.at(position))
        except InputError:
            continue
    share = min(study.rows.n_rows / study.averaged.group_sizes.sum(), 1.0)
    return Population(rows, list(columns.values()), study.options.random_state, share)


def spend_on(
    study: Study,
    tasks: Sequence[Task],
    populations: Sequence[Population],
    allowance: int,
    least: int,
    marginals: Sequence[SampledMarginal] = (),
) -> None:
    """Make all the predictions. `least` holds `UNIT_ROWS` for each population."""
    engine = study.remembering().engine
    assert isinstance(engine, PredictEngine) and engine.memo is not None
    with engine.memo.keeping_all(len(study.predictor.outputs)) as most:
        allowance, before = max(min(allowance, most), least), engine.memo.missed
        expect_rows(study, allowance)
        spare = allowance - least
        is_cheap = sum(population.block.n_rows for population in populations) <= _PREDICTED_SHARE * spare
        wanted = int(spare * (_MARGINAL_SHARE if tasks else 1)) if marginals else 0
        with progress_bar("Computing curves", allowance, study.options.progress) as advance:
            for population in populations:
                population.predict_first(population.block.n_rows if is_cheap else UNIT_ROWS + wanted, engine)
            for marginal in marginals:
                marginal.predict(engine)
            spend(tasks, engine, allowance - (engine.memo.missed - before), advance)


class SampledCurves:
    def __init__(self, study: Study, estimators: Sequence[Estimator], maker: CurveMaker) -> None:
        self._study, self._population = study, population_of(study, study.rows)
        self._tasks = [
            task for estimator in estimators for task in _tasks(estimator, self._population, maker)
        ]
        self._marginals = [
            SampledMarginal(plan, self._population, maker)
            for estimator in estimators
            if isinstance(estimator, BinnedMeans) and needs_model(estimator)
            for plan in estimator.plans
        ]
        thin = [task.strata.sample().rows for task in self._marginals]
        self._for_marginals = len(np.unique(np.concatenate(thin))) if thin else 0
        self.least = UNIT_ROWS + self._for_marginals + least_rows(self._tasks)
        for_gaps = sum(task.gap_cost for task in self._tasks if isinstance(task, SampledAle))
        self.exact_cost = exact_cost(study, estimators) + for_gaps

    def compute(self, allowance: int) -> tuple[list[Curve], list[Message]]:
        study, population = self._study, self._population
        spend_on(study, self._tasks, [population], allowance, self.least, self._marginals)
        marginal = [curve for task in self._marginals for curve in task.curves()]
        curves = [curve for task in self._tasks for curve in task.curves()]
        error = np.sqrt(relative_variances(curves or marginal, population).max(initial=0))
        notes = [message("budget.curves", budget=study.options.budget, error=float(error))]
        if study.declared_units is not None:
            notes.append(message("budget.independent"))
        if population.share < 1:
            notes.append(message("budget.in_memory", rows=study.rows.n_rows))
        return [*curves, *marginal], notes


def _tasks(estimator: Estimator, population: Population, maker: CurveMaker) -> Iterator[Any]:
    match estimator:
        case PartialDependence():
            yield from (SampledDependence(estimator, plan, population, maker) for plan in estimator.plans)
        case Ale():
            for index in range(len(estimator.plans)):
                yield SampledAle(estimator.only(index), population, maker)
        case PairDependence():
            for pair in estimator.pairs:
                yield SampledPairDependence(replace(estimator, pairs=(pair,)), population, maker)
        case PairAle():
            yield from (SampledPairAle(pair, population, maker) for pair in estimator.pairs)
        case _:
            assert isinstance(estimator, BinnedMeans)

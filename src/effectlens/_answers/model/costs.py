"""How many rows some work passes to a model that the tree engine cannot serve."""

import math
from collections.abc import Sequence

from effectlens._engines.choice import choose_engine
from effectlens._engines.predict import PredictEngine
from effectlens._estimators.binned_means import BinnedMeans
from effectlens._estimators.estimator import Estimator
from effectlens._meter import current_meter
from effectlens._problem.study import Study
from effectlens._progress import offer_budget


def needs_model(estimator: Estimator) -> bool:
    return not isinstance(estimator, BinnedMeans) or estimator.method == "marginal"


def is_slow(study: Study) -> bool:
    """Whether each point of PD costs a pass through the model, whichever engine was asked for."""
    engine = study.engine
    if study.options.engine == "predict" and not engine.faults:
        # The engine changes the speed, never the answer.
        engine = choose_engine(study.predictor, study.rows, "auto", study.options.budget)
    return engine.name != "tree"


def exact_cost(study: Study, estimators: Sequence[Estimator]) -> int:
    """At most."""
    engine, n_rows, total = study.engine, int(study.averaged.group_sizes.sum()), 0.0
    if not isinstance(engine, PredictEngine):
        return 0
    for estimator in estimators:
        if needs_model(estimator):
            total += n_rows * sum(estimator.costs)
    return round(total)


def expect_rows(study: Study, rows: float) -> None:
    """Tell the progress bar that about so many rows are still to come."""
    if isinstance(study.engine, PredictEngine):
        if study.options.budget is None:
            offer_budget()
        # A Dask worker's rows are not seen here.
        if study.is_in_memory:
            meter = current_meter()
            meter.expect(min(rows, (study.options.budget or math.inf) - meter.rows))

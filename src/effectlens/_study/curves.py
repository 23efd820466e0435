"""Plan, run the estimators over the blocks, and finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from effectlens._data.block import Block
from effectlens._data.level_order import LevelSimilarity
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._engines.engine import Engine
from effectlens._errors import InputError
from effectlens._estimators.ale import Ale
from effectlens._estimators.binned_means import BinnedMeans
from effectlens._estimators.coverage import Coverage
from effectlens._estimators.estimator import CurveMaker, Estimator
from effectlens._estimators.partial_dependence import PartialDependence
from effectlens._executors.executor import Partials
from effectlens._executors.local import ordered_map
from effectlens._progress import Advance
from effectlens._results.effects import Effects
from effectlens._study.study import Study

METHODS = ("pd", "ice", "ale", "marginal", "observed")
# Below this many rows, starting threads costs more than sorting a column.
_THREADED_PLAN_ROWS = 50_000


def plan_features(
    study: Study, options: GridOptions, *, order_levels: bool = True
) -> tuple[FeaturePlan, ...]:
    @cache
    def similarity() -> LevelSimilarity:
        return LevelSimilarity(
            study.rows, study.columns.usable()[0] or study.features, study.options.random_state
        )

    return tuple(
        ordered_map(
            lambda column: plan_feature(column, study.rows, options, similarity if order_levels else None),
            study.features,
            study.options.threads if study.rows.n_rows >= _THREADED_PLAN_ROWS else 1,
        )
    )


def choose_estimators(
    study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str], ice_rows: int | None
) -> list[Estimator]:
    estimators: list[Estimator] = []
    if swept := tuple(method for method in methods if method in ("pd", "ice")):
        estimators.append(
            PartialDependence(plans, swept, ice_rows, study.group_sizes, study.options.random_state)
        )
    if "ale" in methods:
        estimators.append(Ale(plans))
    if "observed" in methods and study.rows.y is None:
        raise InputError('The "observed" curve is the mean of the target. Pass it as y=.')
    if "observed" in methods and study.predictor.adapter.quantity == "margin":
        raise InputError(
            'The "observed" curve has no counterpart on this model\'s margin. Use scale="response".'
        )
    return estimators + [
        BinnedMeans(plans, method) for method in methods if method in ("marginal", "observed")
    ]


@dataclass(frozen=True)
class _Work:
    """Everything that is computed per block: the coverage of each feature, then the estimators' sums."""

    plans: tuple[FeaturePlan, ...]
    estimators: Sequence[Estimator]

    def __call__(self, block: Block, engine: Engine, advance: Advance) -> Partials:
        partials: Partials = [Coverage.of(plan, block) for plan in self.plans]
        total = sum(sum(estimator.costs) for estimator in self.estimators) or 1
        for estimator in self.estimators:
            for cost, partial in zip(estimator.costs, estimator.partials(block, engine), strict=True):
                partials.append(partial)
                advance(cost / total)
        return partials


def compute_effects(
    study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str], ice_rows: int | None = 500
) -> Effects:
    estimators = choose_estimators(study, plans, methods, ice_rows)
    partials = iter(study.executor.reduce(_Work(plans, estimators), study.engine, study.options.progress))
    coverage = {plan.column.position: next(partials) for plan in plans}
    predictor, grouping = study.predictor, study.grouping
    groups = () if grouping is None else grouping.labels
    maker = CurveMaker(groups, predictor.outputs, predictor.adapter.quantity, coverage)
    curves = [
        curve
        for estimator in estimators
        for curve in estimator.finish(list(islice(partials, len(estimator.costs))), maker)
    ]
    place = {plan.name: index for index, plan in enumerate(plans)}
    curves.sort(key=lambda curve: (place[curve.feature], methods.index(curve.method)))
    return Effects(
        curves=tuple(curves),
        distributions=tuple(coverage[plan.column.position].distribution(plan) for plan in plans),
        columns=study.columns.given_names,
        by=None if grouping is None else grouping.column.name,
        groups=groups,
        outputs=predictor.outputs,
        target=study.target,
        scale=predictor.scale,
        quantity=predictor.adapter.quantity,
        engine=study.engine.name,
        engine_reason=study.engine.reason,
        rows_used=int(study.group_sizes.sum()),
        random_state=int(study.options.random_state),
        notes=(*study.notes, *(note for plan in plans for note in plan.notes)),
    )

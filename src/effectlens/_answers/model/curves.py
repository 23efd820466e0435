"""Plan, run the estimators over the blocks, and finish."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from effectlens._answers.model.budget import allowance, charging, is_limited
from effectlens._answers.model.combined import CombinedPlans, pair_options, require_values
from effectlens._answers.model.costs import exact_cost, expect_rows, needs_model
from effectlens._answers.model.sizes import require_modest
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._engines.engine import Engine
from effectlens._errors import InputError, worded
from effectlens._estimators.ale import Ale, LocalSums, makers_of
from effectlens._estimators.binned_means import BinnedMeans
from effectlens._estimators.coverage import Coverage
from effectlens._estimators.estimator import CurveMaker, Estimator
from effectlens._estimators.joint_ale import JointPlan, plan_joint
from effectlens._estimators.pair_cells import PairPlan
from effectlens._estimators.partial_dependence import PartialDependence
from effectlens._executors.executor import LocalExecutor, Partials
from effectlens._messages import Message
from effectlens._problem.study import Study
from effectlens._progress import Advance
from effectlens._questions.plans import plan_features
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects
from effectlens._results.together import Together
from effectlens._types import Ints

METHODS = ("pd", "ice", "ale", "marginal", "observed")


def plan_pairs(
    study: Study, pairs: Sequence[tuple[Column, Column]], options: GridOptions, *, order_levels: bool = True
) -> tuple[PairPlan, ...]:
    members = {column.position: column for pair in pairs for column in pair}
    planned = plan_features(study, options, members.values(), order_levels=order_levels)
    plan_at = dict(zip(members, planned, strict=True))
    return tuple(
        PairPlan(*(require_values(plan_at[column.position], (a.name, b.name)) for column in (a, b)))
        for a, b in pairs
    )


def _plan_joint(study: Study, columns: Sequence[Column], options: GridOptions) -> JointPlan:
    leader, *followers = columns
    plan = plan_feature(leader, study.evidence.rows, options, None)
    require_values(plan, Together(tuple(column.name for column in columns)))
    return plan_joint(plan, followers, study.rows, study.options.random_state)


def plan_combined(study: Study, options: GridOptions, *, order_levels: bool = True) -> CombinedPlans:
    return CombinedPlans(
        plan_pairs(study, study.selection.pairs, pair_options(study, options), order_levels=order_levels),
        tuple(_plan_joint(study, columns, options) for columns in study.selection.joints),
    )


def choose_estimators(
    study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str], ice_rows: int | None
) -> list[Estimator]:
    require_modest(study, plans, methods, ice_rows)
    estimators: list[Estimator] = []
    units = study.declared_units
    if swept := tuple(method for method in methods if method in ("pd", "ice")):
        estimators.append(
            PartialDependence(
                plans, swept, ice_rows, study.averaged.group_sizes, study.options.second_seed, units
            )
        )
    if "ale" in methods:
        estimators.append(Ale(plans, units))
    if "observed" in methods and study.rows.y is None and study.y is not None:
        raise InputError('Censored times have no mean, and so no "observed" curve. Leave that method out.')
    if "observed" in methods and study.rows.y is None:
        raise InputError(
            worded('The "observed" curve is the mean of the target. <<Pass it as y=|Name it with --target>>.')
        )
    if "observed" in methods and study.predictor.footing == "margin":
        raise InputError(
            worded(
                'The "observed" curve has no counterpart on this model\'s margin. '
                'Use <<scale="response"|--scale response>>.'
            )
        )
    return estimators + [
        BinnedMeans(plans, method, study.predictor.footing, units)
        for method in methods
        if method in ("marginal", "observed")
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
            for cost, sums in zip(estimator.costs, estimator.partials(block, engine), strict=True):
                partials.append(sums)
                advance(cost / total)
        return partials


def _coverage_from_planning(study: Study, plans: Iterable[FeaturePlan]) -> dict[int, Coverage]:
    if not isinstance(study.averaged.executor, LocalExecutor):
        return {}
    # A joint curve's leader can have a second plan, and then the later one counts.
    latest = {plan.column.position: plan for plan in plans}
    found = {
        position: Coverage.from_planning(plan, study.averaged.executor.rows)
        for position, plan in latest.items()
    }
    return {position: coverage for position, coverage in found.items() if coverage is not None}


def least_for_curves(study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str]) -> int:
    """The least budget that `compute_effects` needs."""
    # Here, as it loads SciPy.
    from effectlens._answers.model.sampled_curves import SampledCurves

    estimators = choose_estimators(study, plans, methods, 1)
    maker = CurveMaker((), (), "prediction", {})
    sampled = SampledCurves(study, estimators, maker)
    return min(sampled.exact_cost, sampled.least)


def _sampling(
    study: Study, estimators: Sequence[Estimator], maker: CurveMaker
) -> Callable[[], tuple[list[Curve], list[Message]]] | None:
    """What gives the model's curves and their notes, if the budget does not pay for the exact ones."""
    if not is_limited(study):
        return None
    from effectlens._answers.model.sampled_curves import SampledCurves

    sampled = SampledCurves(study, estimators, maker)
    rows = allowance(study, min(sampled.exact_cost, sampled.least))
    if sampled.exact_cost > rows:
        return partial(sampled.compute, rows)
    return None


def crossing_gaps(study: Study, estimator: Estimator, sums: Partials) -> Partials:
    """ALE's sums, with the moves that the first run found no rows for."""
    if not isinstance(estimator, Ale):
        return sums
    makers = (makers_of(plan, found.moments.count) for plan, found in zip(estimator.plans, sums, strict=True))
    gaps = {index: of_plan for index, of_plan in enumerate(makers) if (of_plan >= 0).any()}
    lent = (
        study.averaged.executor.reduce(partial(_lent, estimator, gaps), study.engine, False) if gaps else []
    )
    by_index = {index: found.sums for index, found in zip(gaps, lent, strict=True)}
    return [replace(found, lent=by_index.get(index)) for index, found in enumerate(sums)]


@dataclass(frozen=True)
class _Lent:
    """None for a block without any of the rows."""

    sums: LocalSums | None

    def merge(self, other: "_Lent") -> "_Lent":
        return _Lent(self.sums.merge(other.sums) if self.sums and other.sums else self.sums or other.sums)


def _lent(ale: Ale, gaps: Mapping[int, Ints], block: Block, engine: Engine, _: Advance) -> Partials:
    return [_Lent(ale.across_gaps(index, makers, block, engine)) for index, makers in gaps.items()]


def compute_effects(
    study: Study,
    plans: tuple[FeaturePlan, ...],
    methods: Sequence[str],
    ice_rows: int | None = 500,
    *,
    combined: CombinedPlans | None = None,
) -> Effects:
    combined = combined or CombinedPlans()
    estimators = choose_estimators(study, plans, methods, ice_rows) if plans else []
    estimators += combined.estimators(study, methods)
    # The features with a distribution, by name. A joint curve has its leader's.
    along = {plan.name: plan for plan in plans} | {joint.name: joint.leader for joint in combined.joints}
    coverage = _coverage_from_planning(study, along.values())
    predictor, grouping = study.predictor, study.grouping
    groups = () if grouping is None else grouping.labels
    maker = CurveMaker(groups, predictor.outputs, predictor.adapter.quantity, coverage, study.target)
    sampling = _sampling(study, estimators, maker)
    if sampling is not None:
        estimators = [estimator for estimator in estimators if not needs_model(estimator)]
    work = _Work(tuple(plan for plan in along.values() if plan.column.position not in coverage), estimators)
    expect_rows(study, cost := exact_cost(study, estimators))
    with charging(0 if study.is_in_memory else cost):
        partials = iter(
            study.averaged.executor.reduce(work, study.engine, not sampling and study.options.progress)
        )
    coverage |= {plan.column.position: next(partials) for plan in work.plans}
    curves, of_sampling = ([], []) if sampling is None else sampling()
    for estimator in estimators:
        sums = crossing_gaps(study, estimator, list(islice(partials, len(estimator.costs))))
        curves += estimator.finish(sums, maker)
    if (origins := study.rows.origins) is not None:
        curves = [
            curve
            if curve.rows is None
            else replace(curve, rows=origins[study.rows.ids.searchsorted(curve.rows)])
            for curve in curves
        ]
    names = [*(study.selection.order if combined.pairs or combined.joints else ()), *along]
    place = {name: index for index, name in enumerate(dict.fromkeys(names))}
    curves.sort(key=lambda curve: (place[curve.feature], methods.index(curve.method)))
    notes = (*study.notes, *(note for plan in plans for note in plan.notes), *combined.notes(methods))
    return Effects(
        curves=tuple(curves),
        distributions=tuple(
            replace(coverage[plan.column.position].distribution(plan), feature=name)
            for name, plan in along.items()
        ),
        by=None if grouping is None else grouping.column.name,
        groups=groups,
        notes=tuple(dict.fromkeys((*notes, *of_sampling))),
        **study.facts,
    )

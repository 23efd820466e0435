"""Running the curves, fits and searches that the checks read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.diagnosis.additive_curves import AdditiveCurves, additive_curves
from effectlens._analysis.diagnosis.refits import stage_of_refits
from effectlens._analysis.screening import screened
from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.contrasts import contrasts_of
from effectlens._answers.curves import reference_curve
from effectlens._answers.importance import grouped_sizes, trades_stage
from effectlens._answers.model.budget import Stage, predictable
from effectlens._answers.model.costs import expect_rows, is_slow
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.stages import contrasts_stage, curves_stage, joints_stage, rows_stage
from effectlens._answers.notes import independence
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.plan import FeaturePlan, GridOptions, row_shares
from effectlens._dependence.partners import Partners
from effectlens._estimators.ale import local_cost
from effectlens._judgement.measurements import Measurements
from effectlens._judgement.point_weights import PointWeights
from effectlens._judgement.ranking import by_subject
from effectlens._messages import Message
from effectlens._moments import usual_spread
from effectlens._problem.study import Study
from effectlens._progress import portion, progress_bar
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import usual_question
from effectlens._results.contrasts import Contrasts
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects
from effectlens._results.importance import Importance
from effectlens._sampling import sample_rows
from effectlens._types import Floats, Label
from effectlens._yardsticks import ROWS_FOR_SEARCH

GRID = GridOptions(resolution=40, bins=40)
_OTHER_BINS = (20, 80)
# ICE curves to measure the spread between rows on, and to keep.
_SPREAD_ROWS, _ICE_ROWS = 1000, 200
# Where each point of PD costs a pass through the model: how many it gets, or may get to have every value.
_COSTLY_POINTS, _MOST_COSTLY_POINTS = 12, 25
# About how many passes a feature takes beside PD's.
_OTHER_PASSES = 5
# The fewest rows for the additive fit.
_FEWEST_PREDICTED = 500


@dataclass(frozen=True)
class MeasuredFeatures:
    # The rows in memory, without a progress bar of their own.
    local: Study
    plans: tuple[FeaturePlan, ...]
    effects: Effects
    partners: Partners
    answers: Answers
    contrasts: Contrasts
    importance: Importance
    additive: dict[Label, AdditiveCurves]
    # By output, in the order of `plans`.
    by_output: dict[Label, list[Measurements]]
    # Whether each point of PD costs a pass through the model.
    is_slow: bool
    # The work that is still to come.
    of_splits: Stage
    of_joints: Stage
    of_refits: Stage


def measure_features(study: Study, refits: int = 0) -> MeasuredFeatures:
    """`refits` is how many are to follow, for which the budget must last."""
    slow = is_slow(study)
    plans = plan_on_edges(study, GRID, is_slow=slow)
    expect_rows(study, study.rows.n_rows * sum(len(plan.grid) + _OTHER_PASSES for plan in plans))
    with_observed = study.is_judged and study.predictor.footing != "margin"
    methods = ("pd", "ice", "ale", "marginal", *(["observed"] if with_observed else []))
    quiet = replace(study, options=replace(study.options, progress=False))
    local = quiet.checked()
    block, partners = local.rows, Partners(local, with_grids=True)
    other_plans = tuple(_with_other_bins(local, plans))
    questions = [usual_question(plan, study.evidence.rows, with_curve=True) for plan in plans]
    of_curves = curves_stage(study, 0.7, plans, methods)
    of_bins = [curves_stage(local, 0.04, others, ("ale",)) for others in other_plans]
    # Any feature may turn out to lead a joint move as well.
    of_contrasts = contrasts_stage(study, 0.05, 2 * questions)
    of_trades = trades_stage(study)
    of_predictions = rows_stage(local, 0.03, 1, _FEWEST_PREDICTED)
    later = (
        rows_stage(local, 0.07, 1 + local_cost(plans), ROWS_FOR_SEARCH),
        joints_stage(local, 0.07, plans),
        stage_of_refits(local, plans, refits),
    )
    with portion(0.2), of_curves:
        effects = compute_effects(study, plans, methods, _SPREAD_ROWS)

    with progress_bar("Checking the curves", 7, study.options.progress) as advance:
        other_bins = []
        for others, stage in zip(other_plans, of_bins, strict=True):
            with stage:
                other_bins.append(compute_effects(local, others, ("ale",)))
        advance(1)
        for plan in plans:
            partners.of(plan)
            advance(2 / len(plans))
        with of_contrasts:
            answers = ask_data(quiet, questions, partners, joints="all").with_model(quiet)
        with of_trades:
            sizes = grouped_sizes(answers)
            importance = sizes.importance()
        contrasts = contrasts_of(answers).in_order(importance)
        if study.rows.witnesses is not None:
            # What a page may not show must not lead it, nor decide a verdict on it.
            contrasts = screened(contrasts, study)
        with of_predictions:
            predicted = predictable(local)
            predictions = local.engine.predict(predicted.rows)
        advance(3)
        weightings = [PointWeights(row_shares(p, block.points(p.column), block.weights)) for p in plans]
        additive = additive_curves(predicted, predictions, effects, plans, weightings)
        advance(1)

    by_feature = by_subject(contrasts)
    measured: dict[Label, list[Measurements]] = {output: [] for output in effects.outputs}
    for place, output in enumerate(effects.outputs):
        scale, in_data = _scales(predicted, predictions[:, place], answers, place)
        rows = independence(answers, place)
        for index, (plan, weighting) in enumerate(zip(plans, weightings, strict=True)):
            curves = {method: effects.curve(plan.name, method, output=output) for method in methods}
            cells = answers.estimates(index, 0, place)
            reference = reference_curve(answers, index, 0, place, curves["ale"])
            fitted = {
                "additive": additive[output].curves.get(plan.name),
                "reference": reference.curve if reference else None,
            }
            measurements = Measurements(
                curves=curves | {method: curve for method, curve in fitted.items() if curve is not None},
                other_bins=tuple(
                    other.curve(plan.name, "ale", output=output)
                    for other in other_bins
                    if plan.name in other.features
                ),
                everywhere=weighting,
                scale=max(scale, in_data),
                true_scale=max(scale / 2, in_data),
                dependence=partners.of(plan),
                reference=reference,
                obstacle=cells if isinstance(cells, Message) else None,
                contrasts=tuple(by_feature.get((plan.name, output), ())),
                interaction=sizes.interaction(plan.column, place),
                independence=rows,
                tied_to=study.undeclared.tied_to(plan.name),
                is_leak=any(leak.name == plan.name for leak in answers.leaks),
            )
            measured[output].append(measurements)
    return MeasuredFeatures(
        local, plans, effects, partners, answers, contrasts, importance, additive, measured, slow, *later
    )


def as_kept(curve: Curve, study: Study) -> Curve:
    """With fewer ICE curves than it was measured on."""
    if curve.individual is None or curve.rows is None:
        return curve
    kept = sample_rows(curve.rows, _ICE_ROWS, study.options.second_seed)
    return replace(curve, individual=curve.individual[kept], rows=curve.rows[kept])


def plan_on_edges(study: Study, options: GridOptions, *, is_slow: bool) -> tuple[FeaturePlan, ...]:
    """PD shares its points with ALE, so that one sweep serves the user and the checks."""
    points = _COSTLY_POINTS if is_slow else options.resolution
    return tuple(_on_edges(plan, points) for plan in plan_features(study, options))


def _on_edges(plan: FeaturePlan, points: int) -> FeaturePlan:
    has_every_value = (
        len(plan.grid) <= max(points, _MOST_COSTLY_POINTS) and np.isin(plan.edges, plan.grid).all()
    )
    if plan.is_category or has_every_value:
        return plan
    first, last = np.abs(plan.edges - plan.grid[[0, -1], None]).argmin(axis=1)
    edges = plan.edges[first : last + 1] if first < last else plan.edges
    # Spaced by value, and a little by rank, so that a long tail does not take them all.
    spacing = 0.8 * (edges - edges[0]) / (np.ptp(edges) or 1) + np.linspace(0, 0.2, len(edges))
    return replace(
        plan, grid=np.unique(edges[np.abs(spacing - np.linspace(0, 1, points)[:, None]).argmin(axis=1)])
    )


def _with_other_bins(local: Study, plans: tuple[FeaturePlan, ...]) -> Iterator[tuple[FeaturePlan, ...]]:
    numeric = [plan for plan in plans if not plan.is_category]
    columns = [plan.column for plan in numeric]
    for bins in _OTHER_BINS:
        others = zip(numeric, plan_features(local, GridOptions(bins=bins), columns), strict=True)
        # A column with few values has the same edges again.
        if changed := tuple(other for plan, other in others if not np.array_equal(other.edges, plan.edges)):
            yield changed


def _scales(local: Study, predictions: Floats, answers: Answers, output: int) -> tuple[float, float]:
    """How much the predictions vary, and how much the mean of y does."""
    usual = without_far_outliers(sorted_finite(predictions))
    weights = (predictions >= usual[0]) & (predictions <= usual[-1])
    spread = usual_spread(predictions, weights * (1.0 if local.rows.weights is None else local.rows.weights))
    findings, in_data = answers.data[0][output], 0.0
    if not isinstance(findings, Message):
        on_link = local.predictor.footing in ("log", "log-odds")
        in_data = findings.fit.spread if on_link else findings.fit.mean_spread
    # Rounding must not look like an effect of a constant model.
    return max(spread, 1e-12 * float(np.abs(predictions).max())), in_data

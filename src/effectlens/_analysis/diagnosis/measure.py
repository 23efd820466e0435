"""Running the curves, fits and searches that the checks read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.additive.curves import TermCurve, row_shares
from effectlens._analysis.dependence.search import Dependence, DependenceSearch
from effectlens._analysis.diagnosis import thresholds
from effectlens._analysis.diagnosis.measurements import Measurements
from effectlens._analysis.diagnosis.point_weights import PointWeights
from effectlens._analysis.diagnosis.references import (
    AdditiveDesign,
    OutputFits,
    as_curve,
    fit_output,
    plan_design,
    widened,
)
from effectlens._data.columns import Column
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.plan import FeaturePlan, GridOptions
from effectlens._messages import Message, message
from effectlens._progress import progress_bar
from effectlens._results.effects import Effects
from effectlens._sampling import sample_rows
from effectlens._study.curves import compute_effects, plan_features
from effectlens._study.study import Study
from effectlens._types import Floats, Label

GRID = GridOptions(resolution=40, bins=40)
_OTHER_BINS = (20, 80)
_EDGE_SWEEP_ROWS = 2000
_ICE_ROWS = 200


@dataclass(frozen=True)
class MeasuredFeatures:
    # The rows in memory, without a progress bar of their own.
    local: Study
    # Of those rows: rows x outputs.
    predictions: Floats
    plans: tuple[FeaturePlan, ...]
    effects: Effects
    fits: dict[Label, OutputFits]
    # By output, in the order of `plans`.
    by_output: dict[Label, list[Measurements]]


def measure_features(study: Study) -> MeasuredFeatures:
    plans, seed = plan_features(study, GRID), study.options.random_state
    quantity, outputs = study.predictor.adapter.quantity, study.predictor.outputs
    with_observed = study.rows.y is not None and quantity != "margin"
    methods = ("pd", "ice", "ale", "marginal", *(["observed"] if with_observed else []))
    effects = compute_effects(study, plans, methods, _ICE_ROWS)

    local = replace(study, options=replace(study.options, progress=False)).on_rows(
        sample_rows(study.rows.ids, study.checked_rows, seed)
    )
    block = local.rows
    with progress_bar("Checking the curves", 4 + len(outputs), study.options.progress) as advance:
        at_edges, other_bins = _at_edges(local, plans), tuple(_with_other_bins(local, plans))
        advance(2)
        weightings = [
            PointWeights(row_shares(plan, block.points(plan.column), block.weights)) for plan in plans
        ]
        columns = _by_importance(local, effects, plans, weightings)
        search, dependences = DependenceSearch(block, columns, seed), []
        for plan in plans:
            dependences.append(search.measure(plan))
            advance(2 / len(plans))
        design, predictions = plan_design(columns, block), local.engine.predict(block)
        bulk = np.ones(block.n_rows, dtype=bool) if design.design is None else design.design.bulk
        in_bulk = np.where(bulk, 1.0 if block.weights is None else block.weights, 0.0)
        unfit = _unfit_features(design, plans, dependences)
        fits, measured = {}, {}
        for index, output in enumerate(outputs):
            y = None if block.y is None else block.y[:, index]
            fits[output] = fit_output(design, predictions[:, index], y, quantity, seed)
            source = _Source(effects, at_edges, other_bins, unfit, fits[output], output, seed)
            scale = _scale(predictions[:, index], y, fits[output], in_bulk)
            measured[output] = [
                source.measurements(*own, scale) for own in zip(plans, weightings, dependences, strict=True)
            ]
            advance(1)
    return MeasuredFeatures(local, predictions, plans, effects, fits, measured)


def _at_edges(local: Study, plans: tuple[FeaturePlan, ...]) -> Effects:
    sample = local.on_rows(sample_rows(local.rows.ids, _EDGE_SWEEP_ROWS, local.options.random_state))
    on_edges = tuple(plan if plan.is_category else replace(plan, grid=plan.edges) for plan in plans)
    return compute_effects(sample, on_edges, ("ice",))


def _with_other_bins(local: Study, plans: tuple[FeaturePlan, ...]) -> Iterator[Effects]:
    numeric = [plan for plan in plans if not plan.is_category]
    study = replace(local, features=tuple(plan.column for plan in numeric))
    for bins in _OTHER_BINS:
        others = zip(numeric, plan_features(study, GridOptions(bins=bins)), strict=True)
        # A column with few values has the same edges again.
        if changed := tuple(other for plan, other in others if not np.array_equal(other.edges, plan.edges)):
            yield compute_effects(study, changed, ("ale",))


def _by_importance(
    local: Study, effects: Effects, plans: tuple[FeaturePlan, ...], weightings: list[PointWeights]
) -> list[Column]:
    """The features, the largest effect first, then the model's other columns."""
    importance = [
        max(
            weighting.amplitude(effects.curve(plan.name, "ale", output=output).estimate)
            for output in effects.outputs
        )
        for plan, weighting in zip(plans, weightings, strict=True)
    ]
    ranked = [plans[index].column for index in np.argsort(-np.array(importance), kind="stable")]
    return list({column.position: column for column in (*ranked, *local.columns.usable()[0])}.values())


def _unfit_features(
    design: AdditiveDesign, plans: tuple[FeaturePlan, ...], dependences: list[Dependence | None]
) -> dict[int, Message]:
    """By position, the features whose terms in the additive fits would mislead, and why."""
    unfit = dict.fromkeys(design.stiff, message("findings.straight_line_only"))
    for plan, dependence in zip(plans, dependences, strict=True):
        for partner in dependence.partners if dependence else ():
            if partner.position in design.pooled:
                # The feature takes the credit for the pooled levels, which also distorts the other levels.
                reason = message("findings.too_many_levels", column=partner.name)
                unfit |= dict.fromkeys((plan.column.position, partner.position), reason)
    return unfit


def _scale(predictions: Floats, y: Floats | None, fits: OutputFits, weights: Floats) -> float:
    """How much the predictions vary or, if the model explains less than the reference, how much that does."""

    def spread(values: Floats) -> float:
        deviation = float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
        # A long tail would make every ordinary effect look tiny. For a normal, this range is 2.6 SDs.
        usual = float(np.ptp(np.quantile(values, [0.1, 0.9])))
        return min(deviation, usual) if usual > 1e-4 * deviation else deviation

    deviation, reference = spread(predictions), fits.reference
    if reference is not None and y is not None:
        is_plain = reference.link == "identity"
        in_data = spread(reference.fitted if fits.through_link or is_plain else reference.margin)
        if is_plain and in_data > 2 * deviation:
            # One wild target can bend the reference so far that every real effect looks tiny.
            in_data = min(in_data, float(without_far_outliers(sorted_finite(y)).std()))
        deviation = max(deviation, in_data)
    # Rounding must not look like an effect of a constant model.
    return float(max(deviation, 1e-12 * np.abs(predictions).max()))


@dataclass(frozen=True)
class _Source:
    effects: Effects
    at_edges: Effects
    other_bins: tuple[Effects, ...]
    unfit: dict[int, Message]
    fits: OutputFits
    output: Label
    seed: int

    def measurements(
        self, plan: FeaturePlan, weighting: PointWeights, dependence: Dependence | None, scale: float
    ) -> Measurements:
        curves = {
            method: self.effects.curve(plan.name, method, output=self.output)
            for method in self.effects.methods
        }
        at_edges = self.at_edges.curve(plan.name, "ice", output=self.output)
        additive: TermCurve | None = None
        reference: TermCurve | None = None
        obstacle = self.fits.obstacle or self.unfit.get(plan.column.position)
        if plan.column.position not in self.unfit:
            additive, reference = self.fits.additive_curve(plan), self.fits.reference_curve(plan)
        if additive is not None:
            curves["additive"] = as_curve(additive, "additive", curves["ale"])
        if reference is not None:
            strength = 0.0 if dependence is None else dependence.strength
            # Of a dependent feature, PD's gap may be the very shrinkage that is to be found.
            own = [curves["ale"], *([] if strength > thresholds.DEPENDENCE else [at_edges])]
            gaps = ((additive or curve).estimate - curve.estimate for curve in own)
            gap = max(gaps, key=weighting.amplitude)
            reference = widened(
                reference, gap - weighting.weights @ gap, self.fits.interaction_share, strength
            )
            curves["reference"] = as_curve(reference, "reference", curves["ale"])
        others = [effects for effects in self.other_bins if plan.name in effects.features]
        return Measurements(
            curves=curves,
            ice_at_edges=at_edges,
            other_bins=tuple(effects.curve(plan.name, "ale", output=self.output) for effects in others),
            everywhere=weighting,
            scale=scale,
            dependence=dependence,
            additive=additive,
            reference=reference,
            obstacle=obstacle if reference is None else None,
            missing_in_data=self.fits.missing_shift(plan),
            data_interact=self.fits.interaction_share > 0,
            in_missed_interaction=plan.column.position in self.fits.in_missed_interaction,
            seed=self.seed,
        )

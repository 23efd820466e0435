"""Refitting on simulated targets, and measuring each curve against the truth that made them."""

from dataclasses import replace

import numpy as np

from effectlens._analysis.diagnosis.measure import GRID
from effectlens._analysis.refitting import Fit, Refitter
from effectlens._analysis.rehearsal.simulated_truth import (
    SimulatedTruth,
    simulated_truth,
)
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.fitted import AdditiveEngine
from effectlens._data.plan import FeaturePlan, row_shares
from effectlens._dependence.partners import Partners
from effectlens._errors import InputError, ModelError
from effectlens._fitting.planning import plan_design
from effectlens._judgement import thresholds
from effectlens._judgement.measurements import is_clear
from effectlens._judgement.point_weights import PointWeights, central_weights
from effectlens._messages import Message, message
from effectlens._problem.study import Study
from effectlens._progress import Progress, progress_bar
from effectlens._questions.plans import plan_features
from effectlens._results.effects import Effects
from effectlens._results.rehearsal import METHODS, Recovery, Rehearsal
from effectlens._types import Floats

# Above this, a large term is worth rehearsing even if the data cannot tell it from a partner's.
_WELL_EXPLAINED = 0.1


def rehearse(study: Study, refits: int, fit: Fit | None) -> Rehearsal:
    progress, sampled = study.options.progress, study.rows.multiples.sum() < study.source.n_rows
    study = replace(study, options=replace(study.options, progress=False)).sampled(None)
    refitter = Refitter(study, fit)
    columns = {column.position: column for column in (*study.features, *study.columns.usable()[0])}
    design = plan_design(list(columns.values()), study.rows)
    if isinstance(design, Message):
        raise InputError(f"A rehearsal takes an additive fit as its truth, but {design}.")
    # PD at ALE's points too, as in a diagnosis, so that the sizes mean the same there and here.
    plans = tuple(p if p.is_category else replace(p, grid=p.edges) for p in plan_features(study, GRID))
    notes: list[Message] = [message("benchmark.fewer_rows")] if sampled else []
    truth = simulated_truth(study, design)
    try:
        refitted = _refit(refitter, truth, plans, refits, progress)
    except ModelError:
        if truth.targets.min() < 0 or any(fit.link != "identity" for fit in truth.fits):
            raise
        # A model of counts or prices may refuse the negative values that added noise can make.
        truth = simulated_truth(study, design, multiplicative=True)
        refitted = _refit(refitter, truth, plans, refits, progress)
        notes.append(message("benchmark.multiplicative"))
    true = AdditiveEngine(study, truth.fits, truth.outputs).effects(plans, METHODS)
    partners = Partners(study)
    entries = [
        entry
        for plan in plans
        for index in range(len(true.outputs))
        for entry in _recoveries(plan, index, truth, true, refitted, partners.has_any(plan))
    ]
    explained = {output: truth.fit_of(index).explained for index, output in enumerate(true.outputs)}
    for output, share in explained.items():
        flat = tuple(dict.fromkeys(e.feature for e in entries if e.output == output and np.isnan(e.recovery)))
        of_output = [message("benchmark.nothing_to_recover", features=flat)] if flat else []
        of_output.append(message("benchmark.no_interactions", share=share))
        notes += (
            [message("verdicts.of_output", output=output, note=n) for n in of_output]
            if len(explained) > 1
            else of_output
        )
    return Rehearsal(
        entries=tuple(entries),
        columns=true.columns,
        quantity=true.quantity,
        rows_used=true.rows_used,
        reference_explained=explained,
        notes=(*true.notes, *notes),
    )


def _refit(
    refitter: Refitter, truth: SimulatedTruth, plans: tuple[FeaturePlan, ...], count: int, progress: Progress
) -> list[Effects]:
    def work(index: int) -> Effects:
        # Not the seed alone: the user's own data may have been drawn from it.
        rng = np.random.default_rng([truth.study.options.random_state, index // 2, 1])
        luck, seed = rng.random(truth.targets.shape), int(rng.integers(2**31, size=2)[index % 2])
        # Refits come in pairs with opposite noise, which steadies their mean.
        refit = refitter.refit(truth.rows, seed, y=truth.simulate(1 - luck if index % 2 else luck))
        return compute_effects(refit, plans, METHODS)

    refitted = []
    with progress_bar("Rehearsing", count, progress) as advance:
        for effects in refitter.map(work, range(count)):
            refitted.append(effects)
            advance(1)
    return refitted


def _recoveries(
    plan: FeaturePlan,
    index: int,
    truth: SimulatedTruth,
    true: Effects,
    refitted: list[Effects],
    has_partner: bool,
) -> list[Recovery]:
    block, output = truth.study.rows, true.outputs[index]
    everywhere = PointWeights(row_shares(plan, block.points(plan.column), block.weights))
    ale = true.curve(plan.name, "ale", output=output)
    real = len(ale.x) > 1 and _is_real(plan, index, truth, everywhere, ale.estimate, has_partner)
    weighting, entries = central_weights(ale, everywhere), []
    for method in METHODS:
        right = true.curve(plan.name, method, output=output)
        curves = tuple(effects.curve(plan.name, method, output=output) for effects in refitted)
        sizes = np.array(
            [weighting.size(curve.estimate, right.estimate) if real else np.nan for curve in curves]
        )
        entries.append(
            Recovery(
                feature=plan.name,
                output=output,
                method=method,
                sizes=sizes,
                importance=everywhere.amplitude(right.estimate) if len(ale.x) else 0.0,
                truth=right,
                curves=curves,
            )
        )
    return entries


def _is_real(
    plan: FeaturePlan,
    index: int,
    truth: SimulatedTruth,
    weighting: PointWeights,
    curve: Floats,
    has_partner: bool,
) -> bool:
    """A share of a term that is only the reference's fit to noise would mean nothing."""
    amplitude, scale = weighting.amplitude(curve), truth.outputs(truth.margins)[:, index].std()
    if amplitude <= thresholds.NEGLIGIBLE * scale:
        return False
    fit = truth.fit_of(index)
    large = amplitude >= thresholds.NOTICEABLE * scale and fit.explained > _WELL_EXPLAINED
    if large and has_partner:
        return True
    term = fit.design.index_of(plan.column)
    span, gradient = (
        fit.design.spans[term],
        fit.design.terms[term].design(plan.grid if plan.is_category else plan.edges),
    )
    on_link, covariance = (
        gradient @ fit.coefficients[span],
        gradient @ fit.covariance[span, span] @ gradient.T,
    )
    return is_clear(weighting.standard_errors(on_link, covariance), amplitude / scale)

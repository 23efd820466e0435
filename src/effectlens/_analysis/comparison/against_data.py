"""Which model's curve is nearest to the true one.

With a and b two models' centred curves, t the true one, and <,> the mean product over the rows, a's lead is

    |b - t|^2 - |a - t|^2 = |b|^2 - |a|^2 + 2 <a - b, t>.

That is linear in t, so the debiased reference estimates it, with a known error. A model that was fitted to
these rows shares some of the reference's noise n, which can gain it a lead of |n|^2 even on the truth itself
(the optimism behind Mallows's Cp). A lead counts when its lower 95% bound lies beyond that, and when it
is worth having: two seeds of one learner differ too, by less than the reference's own error.

The reference is unbiased only for broken lines with its own knots: it blurs a step, and so would favour a
model that blurs it too. So the lead must also hold between the curves' projections on those lines, by more
than the finer detail of the model that is behind, some of which leaks into its projection.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import orth

from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.contrasts import contrasts_of
from effectlens._answers.curves import reference_curve
from effectlens._answers.importance import grouped_sizes
from effectlens._answers.model.budget import Stage
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.stages import contrasts_stage, curves_stage
from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan, row_shares
from effectlens._dependence.partners import Partners
from effectlens._errors import about_model
from effectlens._inference.estimates import LEVEL, Estimates, errors_within
from effectlens._judgement.thresholds import NEGLIGIBLE
from effectlens._messages import Message, message
from effectlens._messages.several import merged_notes
from effectlens._problem.study import Study
from effectlens._questions.questions import NumberQuestion, Question, usual_question
from effectlens._results.comparison import Comparison
from effectlens._types import Bools, Floats, Label


def _rivals(studies: Mapping[Label, Study]) -> list[Label]:
    """The most models that one estimate from the data can judge. Means win a tie, whatever the order."""
    alike: dict[tuple[bool, bool, str], list[Label]] = {}
    for name, study in studies.items():
        if study.standing.obstacle is None:
            transform, is_median = study.predictor.transform, study.predictor.meaning.kind == "quantile"
            key = transform is not None, is_median, transform.name if transform else ""
            alike.setdefault(key, []).append(name)
    groups = (alike[key] for key in sorted(alike))
    return max((names for names in groups if any(studies[name].is_judged for name in names)), key=len)


def _lead(studies: Mapping[Label, Study]) -> Study:
    return next(studies[name] for name in _rivals(studies) if studies[name].is_judged)


def beside_data(
    studies: Mapping[Label, Study], plans: tuple[FeaturePlan, ...], methods: Sequence[str]
) -> Callable[[Comparison], Comparison]:
    """Declares the stages now, and gives what adds the data's side to the models' curves."""
    lead = _lead(studies)
    questions = [usual_question(plan, lead.evidence.rows, with_curve=True) for plan in plans]
    # Any feature may turn out to lead a joint move as well.
    stages = {name: contrasts_stage(study, 0.2, 2 * questions) for name, study in studies.items()}
    of_points = None if "ale" in methods else curves_stage(lead, 1e-6, plans, ("ale",))
    return partial(_beside_data, studies, questions, stages, of_points)


def _beside_data(
    studies: Mapping[Label, Study],
    questions: Sequence[Question],
    stages: Mapping[Label, Stage],
    of_points: Stage | None,
    result: Comparison,
) -> Comparison:
    """The reference is fitted once, on the columns of all the models."""
    lead, rivals, plans = _lead(studies), _rivals(studies), [question.plan for question in questions]
    answers, by_model = ask_data(lead, questions, Partners(lead), joints="all"), {}
    for name, study in studies.items():
        with stages[name], about_model(name):
            by_model[name] = answers.with_model(study)
    # For the reference curve's points and counts, which are the same for every model.
    ale = result.effects[result.names[0]]
    if of_points is not None:
        with of_points:
            ale = compute_effects(lead, tuple(plans), ("ale",))
    places, entries = {plan.name: index for index, plan in enumerate(plans)}, []
    for entry in result.entries:
        index, output = places[entry.feature], result.outputs.index(entry.output)
        like = ale.curve(entry.feature, "ale", output=entry.output)
        reference = reference_curve(answers, index, 0, output, like)
        entry = replace(entry, reference=reference.curve if reference else None)
        if (leads := _leads_in({name: by_model[name] for name in rivals}, index, output)) is not None:
            ahead = [name for name, won in zip(rivals, leads, strict=True) if won.sum() == len(studies) - 1]
            behind = tuple(name for name, lost in zip(rivals, leads.T, strict=True) if lost.any())
            entry = replace(entry, behind=behind, closest=next(iter(ahead), None))
        entries.append(entry)
    importance = grouped_sizes(answers).importance()
    contrasts = {name: contrasts_of(answered).in_order(importance) for name, answered in by_model.items()}
    of_models = {note for study in studies.values() for note in study.notes}
    of_data = [note for found in contrasts.values() for note in found.notes if note not in of_models]
    if others := tuple(str(name) for name in studies if name not in rivals):
        of_data.insert(0, message("compare.other_quantity", judged=tuple(map(str, rivals)), others=others))
    notes = merged_notes((*result.notes, *of_data))
    return replace(result, entries=tuple(entries), contrasts=contrasts, importance=importance, notes=notes)


def _leads_in(by_model: Mapping[Label, Answers], index: int, output: int) -> Bools | None:
    answers = next(iter(by_model.values()))
    cells = answers.estimates(index, 0, output)
    if isinstance(cells, Message) or not len(cells.values):
        return None
    question = answers.questions[index]
    centring, roots = _centring(question, answers.rows[0])
    models = np.array(
        [answered.model[0][index][:, output] for answered in by_model.values() if answered.model]
    )
    # A step that no row takes is flat.
    data = replace(cells, values=np.nan_to_num(cells.values)).combined(centring)
    findings = answers.data[0][output]
    assert not isinstance(findings, Message)
    on_link = answers.study.predictor.footing in ("log", "log-odds")
    spread = findings.fit.spread if on_link else findings.fit.mean_spread
    # A budget's samples can move each of two curves by this much.
    sampling = 2 * max(
        np.sqrt(answered.model_errors(index, 0, output, centring).trace()) for answered in by_model.values()
    )
    curves, negligible = np.nan_to_num(models) @ centring.T, NEGLIGIBLE * spread + 2 * sampling
    leads = clear_leads(curves, data, negligible)
    if not isinstance(question, NumberQuestion):
        return leads
    onto = _onto_broken_lines(answers, question, roots)
    coarse = curves @ onto.T
    detail = np.linalg.norm(curves - coarse, axis=1)
    return leads & clear_leads(coarse, data.combined(onto), negligible + detail)


def _onto_broken_lines(answers: Answers, question: NumberQuestion, roots: Floats) -> Floats:
    """Points x points: the projection of a weighted curve on the reference's own term."""
    position = question.plan.column.position
    (term,) = (
        term for term in answers.holding([question.plan.column]).terms(0) if term.column.position == position
    )
    points = np.append(question.plan.edges, [np.nan] * question.with_missing)
    basis = orth(roots[:, None] * term.basis(points).toarray())
    return np.asarray(basis @ basis.T)


def _centring(question: Question, rows: Block) -> tuple[Floats, Floats]:
    """Points x cells: the centred curve, missing last, times the root of each one's share; and the roots."""
    points = rows.points(question.plan.column)
    shares = row_shares(question.plan, points, rows.weights)
    if not isinstance(question, NumberQuestion):
        heights = question.against_base
    elif question.with_missing:
        missing = np.average(np.isnan(points), weights=rows.weights)
        last = np.eye(question.curve.shape[1])[-1]
        heights = np.vstack([question.curve, shares @ question.curve + last])
        shares = np.append(shares * (1 - missing), missing)
    else:
        heights = question.curve
    return np.sqrt(shares)[:, None] * (heights - shares @ heights), np.sqrt(shares)


def clear_leads(curves: Floats, data: Estimates, negligible: float | Floats) -> Bools:
    """Models x models: whether the first is nearer to the truth. All curves are centred and weighted."""
    covariance, misses = data.covariance, ((curves - data.values) ** 2).sum(axis=1)
    gaps = curves[:, None] - curves
    errors = 2 * np.sqrt(np.maximum(((gaps @ covariance) * gaps).sum(axis=2), 0))
    # Each model meets all the others, and may fall behind one by chance.
    reach = errors_within(1 - 2 * (1 - LEVEL) / max(len(curves) - 1, 1), data.freedom)
    noise, distances = np.trace(covariance), np.sqrt(misses)
    is_real = misses - misses[:, None] - reach * errors > noise
    return is_real & (distances - distances[:, None] > np.maximum(np.sqrt(noise), negligible))

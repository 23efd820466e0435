"""The `reference` curve at ALE's points, with its pointwise and its simultaneous band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.model.combined import CombinedPlans
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.sizes import require_real_groups
from effectlens._answers.notes import notes_on
from effectlens._data.plan import FeaturePlan, row_shares
from effectlens._dependence.partners import Partners
from effectlens._errors import InputError, worded
from effectlens._messages import Message, message
from effectlens._problem.study import Study
from effectlens._questions.questions import NumberQuestion, usual_question
from effectlens._results.contrasts import held_fixed
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects
from effectlens._types import Floats


@dataclass(frozen=True)
class ReferenceCurve:
    curve: Curve
    # What a model's curve is held against, up to a constant: for levels, their contrasts with the base, since
    # one step between unlike levels blurs all of ALE's walk.
    estimate: Floats
    # Of that, widened so that normal quantiles apply.
    covariance: Floats


def effects_with_reference(
    study: Study,
    plans: tuple[FeaturePlan, ...],
    combined: CombinedPlans,
    methods: Sequence[str],
    ice_rows: int | None,
) -> Effects:
    """`methods` holds "reference", whose curves take their points and counts from ALE's."""
    if study.y is None:
        raise InputError(
            worded('The "reference" curve needs the target. <<Pass it as y=|Name it with --target>>.')
        )
    if combined.pairs and set(methods) == {"reference"}:
        raise InputError(
            f'The pair {combined.pairs[0].name!r} has no "reference" curve, only "pd" and "ale".'
        )
    require_real_groups(study)
    others = tuple(dict.fromkeys("ale" if method == "reference" else method for method in methods))
    effects = compute_effects(study, plans, others, ice_rows, combined=combined)
    questions = [usual_question(plan, study.evidence.rows, with_curve=True) for plan in plans]
    questions += [
        usual_question(joint.leader, study.evidence.rows, joint.followers, with_curve=True)
        for joint in combined.joints
    ]
    answers = ask_data(study, questions, Partners(study))
    notes = (*notes_on(answers), *held_fixed(*answers.controls))
    curves = [curve for curve in effects.curves if curve.method in methods]
    curves += reference_curves(effects, answers)
    if not curves:
        reasons = (*study.standing.notes, *notes)
        raise InputError(reasons[0] if reasons else message("contrasts.constant", features=effects.features))
    place = {feature: index for index, feature in enumerate(effects.features)}
    curves.sort(key=lambda curve: (place[curve.feature], methods.index(curve.method)))
    return replace(effects, curves=tuple(curves), notes=tuple(dict.fromkeys((*effects.notes, *notes))))


def reference_curves(effects: Effects, answers: Answers) -> list[Curve]:
    """Of every question, group and output that the data can answer. `effects` has their ALE."""
    found = (
        reference_curve(
            answers, index, group, place, effects.curve(question.name, "ale", group=label, output=output)
        )
        for index, question in enumerate(answers.questions)
        for group, label in enumerate(effects.groups or (None,))
        for place, output in enumerate(effects.outputs)
    )
    return [reference.curve for reference in found if reference]


def reference_curve(
    answers: Answers, index: int, group: int, output: int, ale: Curve
) -> ReferenceCurve | None:
    """Centred over the rows. `ale` is the model's curve of that question, group and output."""
    question, rows, cells = (
        answers.questions[index],
        answers.rows[group],
        answers.estimates(index, group, output),
    )
    if isinstance(cells, Message) or len(question.plan.edges) < 2:
        return None
    shares = row_shares(question.plan, rows.points(question.plan.column), rows.weights)
    # A step that none of a group's rows takes is flat, and its points are not supported.
    cells = replace(cells, values=np.nan_to_num(cells.values))
    centred = question.curve - shares @ question.curve
    points, missing = cells.combined(centred), None
    errors, (lower, upper) = np.sqrt(np.maximum(points.normal_covariance.diagonal(), 0)), points.band()
    if isinstance(question, NumberQuestion):
        missing = float(cells.values[-1]) if question.with_missing and ale.n_missing else None
    elif None in ale.x.tolist():
        missing = float(points.values[ale.x.tolist().index(None)])
    curve = replace(
        ale,
        method="reference",
        estimate=points.values,
        std_error=errors,
        centered_error=errors,
        simultaneous_lower=lower,
        simultaneous_upper=upper,
        budget_error=None,
        spread=None,
        missing=missing,
    )
    judging = cells.combined(centred if isinstance(question, NumberQuestion) else question.against_base)
    return ReferenceCurve(curve, judging.values, judging.normal_covariance)

"""The data's answers that a report adds to its diagnosis: for joint moves, and within groups."""

from collections.abc import Sequence
from dataclasses import replace

from effectlens._analysis.diagnosis.diagnose import Examination
from effectlens._analysis.diagnosis.measure import GRID, plan_on_edges
from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.contrasts import contrasts_of
from effectlens._answers.curves import reference_curves
from effectlens._answers.model.budget import part
from effectlens._answers.model.curves import compute_effects
from effectlens._problem.study import Study
from effectlens._questions.questions import usual_question
from effectlens._results.contrasts import Contrasts
from effectlens._results.effects import Effects
from effectlens._results.together import Together


def joint_effects(examination: Examination, groups: Sequence[Together]) -> tuple[Effects, Contrasts]:
    """From the reference that the diagnosis fitted, and the joint curves that it has already."""
    features = examination.features
    plans, columns = (
        {asked.plan.name: asked.plan for asked in features.answers.questions},
        features.local.columns,
    )
    moves = [(plans[g.members[0]], [columns.find(name) for name in g.members[1:]]) for g in groups]
    each: list[Effects] = []
    for move in moves:
        with part(1 / (len(moves) - len(each) + 1)):
            each.append(examination.joint_effects(*move))
    effects = replace(
        each[0],
        curves=tuple(curve for joint in each for curve in joint.curves),
        distributions=tuple(joint.distributions[0] for joint in each),
    )
    rows = features.answers.study.evidence.rows
    asked = {question.name: question for question in features.answers.questions}
    questions = [
        asked.get(group) or usual_question(plan, rows, followers, with_curve=True)
        for group, (plan, followers) in zip(groups, moves, strict=True)
    ]
    return answered(effects, features.answers.asking(questions))


def group_effects(examination: Examination, study: Study) -> tuple[Effects, Contrasts]:
    """`study` has the groups, and the features to ask about."""
    plans = plan_on_edges(study, GRID, is_slow=examination.features.is_slow)
    questions = [usual_question(plan, study.evidence.rows, with_curve=True) for plan in plans]
    answers = ask_data(study, questions, examination.features.partners)
    with part(0.7):
        effects = compute_effects(study, plans, ("pd", "ale"))
    return answered(effects, answers)


def answered(effects: Effects, answers: Answers) -> tuple[Effects, Contrasts]:
    curves = (*effects.curves, *reference_curves(effects, answers))
    return replace(effects, curves=curves), contrasts_of(answers.with_model(answers.study))

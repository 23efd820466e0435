"""The variables behind columns that nobody declared, which a report reads as if someone had."""

from dataclasses import replace
from typing import Any

from effectlens._analysis.diagnosis.measure import GRID
from effectlens._analysis.report.contrasts import answered
from effectlens._analysis.screening import screened
from effectlens._answers.answers import ask_data
from effectlens._answers.model.budget import part
from effectlens._answers.model.curves import compute_effects
from effectlens._dependence.partners import Partners
from effectlens._problem.sharing import shareable
from effectlens._problem.study import Study
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import usual_question
from effectlens._results.contrasts import Contrasts
from effectlens._results.diagnosis import Diagnosis
from effectlens._results.effects import Effects
from effectlens._results.together import Together
from effectlens._types import Label

Part = tuple[Effects, Contrasts]


def hidden_variables(study: Study, answered_for: tuple[Together, ...]) -> list[Together]:
    """Each variable with the model's columns that it decides, unless a joint contrast has them already."""
    undeclared, asked = study.undeclared, {column.name for column in study.features}
    variable_of = {name: own.name for own in undeclared.dummies for name in own.columns}
    behind: dict[Label, tuple[Label, ...]] = {own.name: own.columns for own in undeclared.dummies}
    for relation in (own for own in undeclared.relations if own.formula):
        for source in dict.fromkeys(variable_of.get(own, own) for own in relation.sources):
            behind[source] = (*behind.get(source, ()), relation.column)
    groups = (Together((name, *columns)) for name, columns in behind.items())
    several = {name for own in undeclared.relations if len(own.sources) > 1 for name in own.sources}
    done = {own.members[0] for own in answered_for} - several
    return [own for own in groups if own.members[0] not in done and asked & set(own.members)]


def variable_effects(study: Study, groups: list[Together]) -> Part:
    """Under the names of the `groups`."""
    undeclared = study.undeclared
    formulas = {own.column: own.formula for own in undeclared.relations if own.formula}
    sets = {own.name: own.columns for own in undeclared.dummies}
    names = {group.members[0]: group for group in groups}
    joined = shareable(study.declaring(formulas, sets, list(names)))
    plans = plan_features(joined, GRID)
    questions = [usual_question(plan, joined.evidence.rows, with_curve=True) for plan in plans]
    with part(0.7):
        effects = compute_effects(joined, plans, ("ale",))
    effects, contrasts = screened(answered(effects, ask_data(joined, questions, Partners(joined))), joined)

    def renamed(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(replace(own, feature=names[own.feature]) for own in parts)

    effects = replace(effects, curves=renamed(effects.curves), distributions=renamed(effects.distributions))
    return effects, replace(contrasts, entries=renamed(contrasts.entries))


def beside(joints: Part | None, variables: Part | None) -> Part | None:
    if joints is None or variables is None:
        return joints or variables
    (effects, contrasts), added = joints, variables[0].features
    curves, distributions = (
        (*(own for own in getattr(effects, kind) if own.feature not in added), *getattr(variables[0], kind))
        for kind in ("curves", "distributions")
    )
    return replace(effects, curves=curves, distributions=distributions), _extended(contrasts, variables[1])


def with_variables(diagnosis: Diagnosis, variables: Contrasts) -> Diagnosis:
    assert diagnosis.contrasts is not None
    return replace(diagnosis, contrasts=_extended(diagnosis.contrasts, variables))


def _extended(contrasts: Contrasts, variables: Contrasts) -> Contrasts:
    """A variable replaces the joint move that had the same leader."""
    leaders = {own.feature.members[0] for own in variables.entries if isinstance(own.feature, Together)}
    kept = (
        own
        for own in contrasts.entries
        if not (isinstance(own.feature, Together) and own.feature.members[0] in leaders)
    )
    return replace(contrasts, entries=(*kept, *variables.entries))

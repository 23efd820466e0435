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
from effectlens._results.effects import Effects
from effectlens._results.together import Together
from effectlens._types import Label

Part = tuple[Effects, Contrasts]


def hidden_variables(study: Study, answered_for: tuple[Together, ...]) -> list[Together]:
    """Each variable with the model's columns that it decides, unless a joint contrast has them already."""
    undeclared, asked = study.undeclared, {column.name for column in study.features}
    variable_of = {name: dummies.name for dummies in undeclared.dummies for name in dummies.columns}
    behind: dict[Label, tuple[Label, ...]] = {dummies.name: dummies.columns for dummies in undeclared.dummies}
    for relation in (relation for relation in undeclared.relations if relation.formula):
        for source in dict.fromkeys(variable_of.get(name, name) for name in relation.sources):
            behind[source] = (*behind.get(source, ()), relation.column)
    groups = (Together((name, *columns)) for name, columns in behind.items())
    several = {name for r in undeclared.relations if len(r.sources) > 1 for name in r.sources}
    done = {group.members[0] for group in answered_for} - several
    return [group for group in groups if group.members[0] not in done and asked & set(group.members)]


def variable_effects(study: Study, groups: list[Together]) -> Part:
    """Under the names of the `groups`."""
    undeclared = study.undeclared
    formulas = {relation.column: relation.formula for relation in undeclared.relations if relation.formula}
    sets = {dummies.name: dummies.columns for dummies in undeclared.dummies}
    names = {group.members[0]: group for group in groups}
    joined = shareable(study.declaring(formulas, sets, list(names)))
    plans = plan_features(joined, GRID)
    questions = [usual_question(plan, joined.evidence.rows, with_curve=True) for plan in plans]
    with part(0.7):
        effects = compute_effects(joined, plans, ("ale",))
    effects, contrasts = screened(answered(effects, ask_data(joined, questions, Partners(joined))), joined)

    def renamed(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(replace(item, feature=names[item.feature]) for item in parts)

    effects = replace(effects, curves=renamed(effects.curves), distributions=renamed(effects.distributions))
    return effects, replace(contrasts, entries=renamed(contrasts.entries))


def beside(joints: Part | None, variables: Part | None) -> Part | None:
    if joints is None or variables is None:
        return joints or variables
    (effects, contrasts), added = joints, variables[0].features
    curves, distributions = (
        (
            *(item for item in getattr(effects, kind) if item.feature not in added),
            *getattr(variables[0], kind),
        )
        for kind in ("curves", "distributions")
    )
    return replace(effects, curves=curves, distributions=distributions), extended(contrasts, variables[1])


def extended(contrasts: Contrasts, variables: Contrasts) -> Contrasts:
    """A variable replaces the joint move that had the same leader."""
    leaders = {c.feature.members[0] for c in variables.entries if isinstance(c.feature, Together)}
    kept = (
        c
        for c in contrasts.entries
        if not (isinstance(c.feature, Together) and c.feature.members[0] in leaders)
    )
    return replace(contrasts, entries=(*kept, *variables.entries))

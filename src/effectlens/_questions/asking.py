"""From the features, `at` and `per` that a user gave to a question for each feature."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.columns import CategoryColumn, Column, ScalarColumn, TimeColumn, ticks
from effectlens._data.plan import FeaturePlan, GridOptions
from effectlens._errors import InputError, worded
from effectlens._fitting.planning import REACH
from effectlens._limits import AT_VALUES, require_within
from effectlens._problem.study import Study
from effectlens._questions.moves import label_of
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import NumberQuestion, Question, Step, pinned_range, usual_question
from effectlens._results.together import Together
from effectlens._types import Floats, Label


def questions_of(study: Study, at: Mapping[Any, Any], per: Mapping[Any, Any]) -> list[Question]:
    """In the order asked for. A group goes by its leader's `at` and `per`, unless it has its own."""
    if study.selection.pairs:
        raise InputError(
            f"A contrast is of a feature or together(...), not of the pair {study.selection.order[0]!r}. "
            "For how one feature's effect differs by another, use by=."
        )
    entries: dict[Label, Sequence[Any]] = {column.name: (column,) for column in study.selection.singles}
    entries |= {
        Together(tuple(column.name for column in members)): members for members in study.selection.joints
    }
    leaders = {members[0].name: members[0] for members in entries.values()}
    at, per = (
        by_feature(study, given, [*entries, *leaders], name) for name, given in (("at", at), ("per", per))
    )
    planned = plan_features(study, GridOptions(), leaders.values(), order_levels=False)
    plans, questions = dict(zip(leaders, planned, strict=True)), []
    for name in study.selection.order:
        leader, *followers = entries[name]
        question = usual_question(plans[leader.name], study.evidence.rows, followers)
        if (values := at.get(name, at.get(leader.name))) is not None:
            question = replace(question, marks=_marks(question.plan, values), given=True)
        if (step := per.get(name, per.get(leader.name))) is not None:
            length = _step_length(leader, step)
            assert isinstance(question, NumberQuestion)
            question = replace(question, step=Step(step, length))
            if not question.given and len(question.marks):
                # The tails hold much of what a skewed feature says of its slope, but no far row may set it.
                ends = pinned_range(study.evidence.rows.with_target().points(leader))
                ends = ends.clip(*question.plan.edges[[0, -1]])
                question = replace(
                    question,
                    marks=np.array([min(ends[0], question.marks[0]), max(ends[1], question.marks[1])]),
                )
        if isinstance(question, NumberQuestion) and (question.given or question.step):
            question = replace(question, with_missing=False)
        questions.append(question)
    return questions


def by_feature(
    study: Study, given: Mapping[Any, Any], asked: Sequence[Label], option: str
) -> dict[Label, Any]:
    named = {}
    for key, value in given.items():
        members = [
            study.columns.find(member).name
            for member in (key.members if isinstance(key, Together) else [key])
        ]
        name = Together(tuple(members)) if isinstance(key, Together) else members[0]
        if name not in asked:
            raise InputError(
                worded(
                    "<<{option}=|--{option}>> names {name!r}, which is not among the features. Add it to "
                    "<<features|--feature>>.",
                    option=option,
                    name=name,
                )
            )
        named[name] = value
    return named


def _marks(plan: FeaturePlan, values: Any) -> Floats:
    column = plan.column
    listed = (
        [] if isinstance(values, str | bytes | Mapping | set) or not np.iterable(values) else list(values)
    )
    what = worded("<<at=|--at>> has {{}} values for {name!r}", name=column.name)
    require_within(AT_VALUES, len(listed), what, 'For a whole curve, ask effects for the method "reference".')
    marks = column.parse(listed, "at") if len(listed) > 1 else np.empty(0)
    if marks.ndim != 1 or len(np.unique(marks)) < max(len(marks), 2) or not np.isfinite(marks).all():
        raise InputError(
            worded(
                "Expected <<at=|--at>> for {name!r} as two or more different values, got {values!r:.60}.",
                name=column.name,
                values=values,
            )
        )
    if isinstance(column, CategoryColumn):
        return marks
    column.require_storable(marks, "at")
    if len(plan.edges) < 2:
        raise InputError(f"{column.name!r} does not vary in these rows, so they show no contrast of it.")
    low, high = plan.edges[[0, -1]]
    if (beyond := np.abs(marks - marks.clip(low, high)) > REACH * (high - low)).any():
        raise InputError(
            f"{column.name!r} runs from {label_of(column, low)} to {label_of(column, high)} in these rows, "
            f"so they say nothing of {listed[beyond.argmax()]}. Choose values in that range."
        )
    return column.snap(marks) if column.kind == "number" else marks


def _step_length(column: Column, step: Any) -> float:
    if isinstance(column, CategoryColumn):
        raise InputError(
            worded(
                "{name!r} holds categories, which have no step. Choose levels with <<at=|--at>>.",
                name=column.name,
            )
        )
    try:
        length = _length(column, step)
    except (TypeError, ValueError):
        length = np.nan
    if not np.isfinite(length) or length == 0:
        wanted = "a number other than 0" if column.kind == "number" else 'a length of time, such as "30 days"'
        raise InputError(
            worded(
                "Expected <<per=|--per>> for {name!r} as {wanted}, got {step!r:.60}.",
                name=column.name,
                wanted=wanted,
                step=step,
            )
        )
    return length


def _length(column: ScalarColumn, step: Any) -> float:
    if not isinstance(column, TimeColumn):
        return np.nan if isinstance(step, str | bool) else float(step)
    # A bare number would be read as nanoseconds.
    has_unit = isinstance(step, datetime.timedelta | np.timedelta64) or str(step)[-1:].isalpha()
    return float(ticks(pd.TimedeltaIndex([pd.Timedelta(step)]), column.unit)[0]) if has_unit else np.nan

"""Putting questions to the data and to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.reference.correction import Estimates
from effectlens._analysis.reference.estimate import OutputEstimates, Reference, group_rows
from effectlens._analysis.reference.kinds import ContrastKind
from effectlens._analysis.reference.model_moves import model_effects
from effectlens._analysis.reference.paths import Path
from effectlens._analysis.reference.questions import NumberQuestion, Question
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._messages import Message, message
from effectlens._study.study import Study
from effectlens._types import Floats


@dataclass(frozen=True)
class Answers:
    """Lists are by group, then by output for the data and by question for the paths and the model."""

    study: Study
    questions: tuple[Question, ...]
    kind: ContrastKind
    rows: list[Block]
    paths: list[list[Path]]
    reference: Reference | None
    data: list[list[OutputEstimates | Message]]
    # Cells x outputs.
    model: list[list[Floats]] | None = None

    def estimates(self, question: int, group: int, output: int) -> Estimates | Message:
        """Of the question's cells, or why there are none."""
        findings = self.data[group][output]
        if isinstance(findings, Message):
            return findings
        assert self.reference is not None
        fitted = {term.column.position for term in self.reference.groups[group].terms}
        column = self.questions[question].plan.column
        if column.position not in fitted:
            return message("findings.not_in_fit", column=column.name)
        return findings.estimates[question]

    def with_model(self, study: Study) -> "Answers":
        """`study` has the same rows and columns, under any model."""
        return replace(self, model=model_effects(study, self.paths, self.kind))


def ask_data(study: Study, questions: Sequence[Question], kind: ContrastKind = "difference") -> Answers:
    """Without a target, only the paths are planned."""
    rows, seed = list(group_rows(study.rows)), study.options.random_state
    reference = None
    if study.rows.y is not None:
        reach = [_reach(questions, own, is_group=study.grouping is not None) for own in rows]
        reference = Reference(study, reference_columns(study), reach)
    paths: list[list[Path]] = [
        [question.path(own, reference.groups[group].terms if reference else (), seed) for question in questions]
        for group, own in enumerate(rows)
    ]
    if reference is None:
        data: list[list[OutputEstimates | Message]] = [
            [message("findings.needs_y")] * len(study.predictor.outputs) for _ in rows
        ]
    else:
        data = reference.measure(paths, kind)
    return Answers(study, tuple(questions), kind, rows, paths, reference, data)


def reference_columns(study: Study) -> list[Column]:
    """All that the model sees, in its order, so that no answer depends on which others were asked for."""
    columns = {column.position: column for column in (*study.columns.usable()[0], *study.selection.columns)}
    return [columns[position] for position in sorted(columns)]


def _reach(questions: Sequence[Question], rows: Block, *, is_group: bool) -> dict[int, Floats]:
    reach: dict[int, Floats] = {}
    for question in questions:
        if isinstance(question, NumberQuestion):
            position = question.plan.column.position
            backed = question.points[question.backed(rows, is_group=is_group)]
            reach[position] = np.append(reach.get(position, []), backed)
    return reach

"""Curves that are asked of the data for an importance alone, where the usual one would hold too little."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from effectlens._answers.answers import Answers
from effectlens._answers.data.gaps import Needed, has_open_gaps
from effectlens._answers.data.references import References
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import GridOptions
from effectlens._dependence.search import TRADED_ROWS, association, tree_columns
from effectlens._fitting.planning import SHARED_LEVELS
from effectlens._inference.estimates import Estimates
from effectlens._messages import Message
from effectlens._questions.heights import Heights, shares_of
from effectlens._questions.paths import NumberPath, Paths
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import usual_question
from effectlens._yardsticks import ROWS_FOR_VALUE

# Numbers lie along one line if each has this correlation with their leader.
_IN_LINE = 0.9
# Further levels are worth asking for if they have this share of the rows.
_FURTHER = 0.05


class FullerCurve(NamedTuple):
    curve: Heights
    # By output.
    estimates: Sequence[Estimates | Message | None]
    # In a row that lacks one of these, the others' curves would have nothing to cancel against.
    needed: Needed = ()


def fuller_curve(
    answers: Answers, members: tuple[Column, ...], rows: Block, usual: Heights | None
) -> FullerCurve | None:
    """For one group of `rows`."""
    if (references := answers.references) is None or {*answers.leaks, references.main.absorbed} & {*members}:
        return None
    if all(column.kind != "category" for column in members):
        return _added(answers, references, members, rows) if members[1:] else None
    return None if usual is None or members[1:] else _of_all_levels(answers, members[0], rows, usual)


def _added(
    answers: Answers, references: References, members: tuple[Column, ...], rows: Block
) -> FullerCurve | None:
    """Of numbers that no leader stands for, as a total's parts. Each is uncertain, but the errors cancel."""
    closeness = association(tree_columns(members, rows.spread_out(TRADED_ROWS)))[0].min()
    if closeness > _IN_LINE and not references.main.runs_with_walk(members):
        return None
    plans = [plan for plan in plan_features(answers.study, GridOptions(), members) if len(plan.edges) > 1]
    if len(plans) < 2:
        return None
    questions = [usual_question(plan, answers.rows[0]) for plan in plans]
    paths = [each.path(answers.rows[0], None, answers.study.options.random_state) for each in questions]
    summed = Paths(tuple(path for path in paths if isinstance(path, NumberPath)))
    needed = answers.needed(replace(questions[0], followers=members))
    (by_output,) = references.measure([[summed]], [needed], "difference")
    estimates = [None if isinstance(each, Message) else each.estimates[0] for each in by_output]
    of_member = partial(Heights.of, with_gaps=not has_open_gaps(summed, estimates))
    curves = [of_member(q, rows, path.n_cells) for q, path in zip(questions, paths, strict=True)]
    return FullerCurve(Heights.added(curves), estimates, needed)


def _of_all_levels(answers: Answers, column: Column, rows: Block, usual: Heights) -> FullerCurve | None:
    """The usual question stops at the levels that a reader could look at."""
    points = rows.points(column).astype(np.intp)
    is_backed = np.bincount(points)[points] >= ROWS_FOR_VALUE
    if shares_of(rows) @ (usual.pools(rows) & is_backed) < _FURTHER:
        return None
    most = min(len(np.unique(points[is_backed])), SHARED_LEVELS)
    (plan,) = plan_features(answers.study, GridOptions(resolution=most), [column])
    asked = answers.asking([question := usual_question(plan, answers.rows[0])])
    curve = Heights.of(question, rows, asked.paths[0][0].n_cells, with_gaps=not asked.has_open_gaps(0))
    return FullerCurve(curve, [asked.estimates(0, 0, output) for output in range(len(asked.data[0]))])

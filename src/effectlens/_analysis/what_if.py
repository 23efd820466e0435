"""Chosen rows under other values: along each feature's grid, and with the user's changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._answers.model.budget import require_rows
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import Axis, FeaturePlan, GridOptions, place_among
from effectlens._dependence.groups import dependent_groups
from effectlens._dependence.partners import Partners
from effectlens._dependence.supposed_rows import SupposedRows
from effectlens._engines.engine import Move
from effectlens._errors import InputError
from effectlens._estimators.coverage import Coverage
from effectlens._estimators.estimator import CurveMaker, missing_level
from effectlens._estimators.joint_ale import plan_joint
from effectlens._messages import message
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._questions.plans import plan_features
from effectlens._results.curve import Curve
from effectlens._results.together import Together
from effectlens._results.what_if import WhatIf
from effectlens._types import Bools, Floats, Label
from effectlens._yardsticks import ROWS_FOR_FIT

# The first leads.
Group: TypeAlias = tuple[Column, ...]


def explain_rows(study: Study, chosen: Block, changes: Mapping[Any, Any]) -> WhatIf:
    """`chosen` has the study's columns, but its rows need not be among the study's."""
    moves = _read_changes(study, changes, chosen.n_rows)
    new = {position: move.axis.points[move.index] for position, move in moves.items()}
    joints = list(study.selection.joints)
    varied = {
        column.position: column
        for column in (
            *study.features,
            *(group[0] for group in joints),
            *(m.axis.column for m in moves.values()),
        )
    }
    plans = plan_features(study, GridOptions(), varied.values(), order_levels=False)
    drawn, plan_of = plans[: len(study.features)], {plan.column.position: plan for plan in plans}
    along_grid, off_data = _support(study, chosen, plans, new)
    moving = _moving_together(study, chosen, drawn, along_grid)
    leads = {group[0].name: Together(tuple(column.name for column in group)) for group in moving}
    moving |= {group: np.ones(chosen.n_rows, dtype=bool) for group in joints}
    led = [plan_of[group[0].position] for group in moving]

    require_rows(study, chosen.n_rows * (2 + sum(len(plan.grid_axis) for plan in (*drawn, *led))))
    actual = study.engine.predict(chosen)
    changed = study.engine.predict(chosen, list(moves.values())) if moves else actual
    shown = {plan.column.position: plan for plan in (*drawn, *led)}
    coverage = {position: Coverage.of(plan, study.rows) for position, plan in shown.items()}
    maker = CurveMaker((), study.predictor.outputs, study.predictor.adapter.quantity, coverage, study.target)
    swept = study.engine.sweeps(chosen, [(plan.grid_axis,) for plan in drawn], np.arange(chosen.n_rows))
    curves = [
        curve
        for plan, sweep, supported in zip(drawn, swept, along_grid, strict=False)
        for curve in _curves(plan, chosen, sweep.kept, supported, maker)
    ]
    for plan, (group, rows) in zip(led, moving.items(), strict=True):
        curves += _joint_curves(study, plan, group, chosen.take(np.flatnonzero(rows)), maker)
    notes = [*study.notes, *(note for plan in drawn if plan.is_category for note in plan.notes)]
    if study.rows.n_rows < ROWS_FOR_FIT:
        notes.append(message("what_if.few_rows", rows=ROWS_FOR_FIT))
    return WhatIf(
        rows=tuple(chosen.positions.tolist()),
        curves=tuple(curves),
        distributions=tuple(coverage[position].distribution(plan) for position, plan in shown.items()),
        values={plan.name: _shown(plan.column, chosen.points(plan.column)) for plan in plans},
        changes={varied[position].name: _shown(varied[position], new[position]) for position in new},
        actual=actual,
        changed=changed,
        off_data=off_data,
        joints=leads,
        notes=tuple(notes),
        **study.facts,
    )


def _read_changes(study: Study, changes: Mapping[Any, Any], n_rows: int) -> dict[int, Move]:
    moves: dict[int, Move] = {}
    for feature, given in changes.items():
        column = study.columns.find(feature)
        if column.position in moves:
            raise InputError(f"changes names {column.name!r} twice. Name each column once.")
        values = list(given) if pd.api.types.is_list_like(given) else [given] * n_rows
        if len(values) != n_rows or any(map(pd.api.types.is_list_like, values)):
            raise InputError(
                f"changes for {column.name!r} must be one value, or one for each of the {n_rows} rows; "
                f"got {given!r:.60}."
            )
        points = column.parse([None if pd.isna(value) else value for value in values], "changes")
        if not isinstance(column, CategoryColumn):
            # An integer column that has gaps can hold another.
            has_gaps = np.isnan(study.rows.points(column)).any()
            column.require_storable(points[~np.isnan(points)] if has_gaps else points, "changes")
            points = column.snap(points) if column.kind == "number" else points
        distinct, index = np.unique(points, return_inverse=True)
        moves[column.position] = Move(Axis(column, distinct), index)
    return moves


def _support(
    study: Study, chosen: Block, plans: Sequence[FeaturePlan], new: Mapping[int, Floats]
) -> tuple[list[Bools], tuple[tuple[Label, ...], ...]]:
    """Per plan, rows x grid: what is on the data. Per row, the changes that are not, given all the others."""
    columns = {column.position: column for column in (*study.columns.usable()[0], *(p.column for p in plans))}
    # Each row as it is, and then as it is changed.
    points = {position: chosen.points(column) for position, column in columns.items()}
    both = {at: np.append(given, new.get(at, given)) for at, given in points.items()} if new else points
    supposed = SupposedRows(study.rows, list(columns.values()), both, study.options.random_state)
    same = [(new[at] == points[at]) | (np.isnan(new[at]) & np.isnan(points[at])) for at in new]
    is_real = np.all(same, axis=0)

    along_grid = []
    off_data: list[list[Label]] = [[] for _ in range(chosen.n_rows)]
    with progress_bar("Comparing with the data", len(plans), study.options.progress) as advance:
        for plan in plans:
            position, size = plan.column.position, len(plan.grid)
            supported = supposed.supported(plan, np.append(plan.grid, new.get(position, [])))
            along_grid.append(supported[: chosen.n_rows, :size] | (points[position][:, None] == plan.grid))
            if position in new:
                for row in np.flatnonzero(~supported[chosen.n_rows :, size:].diagonal() & ~is_real):
                    off_data[row].append(plan.name)
            advance(1)
    return along_grid, tuple(map(tuple, off_data))


def _moving_together(
    study: Study, chosen: Block, plans: Sequence[FeaturePlan], along_grid: Sequence[Bools]
) -> dict[Group, Bools]:
    """The features that cannot move alone, each leading those that must follow, and for which rows.

    A group's columns hold each other in every row. Others may be pinned in some.
    """
    group_of = {column.position: group for group in dependent_groups(study) for column in group}
    partners, moving = Partners(study), dict[Group, Bools]()
    for plan, supported in zip(plans, along_grid, strict=False):
        points, position = chosen.points(plan.column), plan.column.position
        followers = [column for column in group_of[position] if column.position != position]
        rows = np.isfinite(points) & (len(plan.grid) > 1)
        if not followers:
            rows &= ~(supported & (points[:, None] != plan.grid)).any(axis=1)
            dependence = partners.of(plan) if rows.any() else None
            followers = [] if dependence is None else list(dependence.partners)
        # A column that the model does not use would only show what its partners do.
        if followers and rows.any() and any(position in origins for origins in study.rows.table.origins):
            moving[plan.column, *followers] = rows
    return moving


def _joint_curves(
    study: Study, plan: FeaturePlan, group: Group, chosen: Block, maker: CurveMaker
) -> list[Curve]:
    """The others follow as in a joint effect, so every point is like a real row."""
    known = chosen.points(plan.column)
    if not np.isfinite(known).all():
        row = chosen.positions[~np.isfinite(known)][0]
        raise InputError(
            f"Row {row} has no value of {plan.name!r} for the others to follow. Name another column first."
        )
    edges = plan.grid if plan.is_category else np.union1d(np.union1d(plan.edges, plan.grid), known)
    joint = plan_joint(
        replace(plan, edges=edges), group[1:], study.rows, study.options.random_state
    ).drawn_once()
    each = chosen.take(np.arange(chosen.n_rows).repeat(len(plan.grid)))
    points = np.tile(place_among(plan.grid, edges), chosen.n_rows)
    predictions = study.engine.predict(each, joint.moves(each, points, points)[0])
    predictions = predictions.reshape(chosen.n_rows, len(plan.grid), -1)
    plan = plan if plan.is_category else replace(plan, has_missing=False)
    curves = _curves(plan, chosen, predictions, np.ones(predictions.shape[:2], dtype=bool), maker)
    return [replace(curve, feature=joint.name) for curve in curves]


def _curves(
    plan: FeaturePlan, chosen: Block, predictions: Floats, supported: Bools, maker: CurveMaker
) -> Iterator[Curve]:
    shared = {"x": plan.column.display(plan.grid), "count": maker.coverage[plan.column.position].at_grid[0]}
    for row, swept, backed in zip(chosen.positions, predictions, supported, strict=True):
        missing = missing_level(plan, swept) if plan.is_category else swept[-1] if plan.has_missing else None
        numbers = {"estimate": swept[: len(plan.grid)], "missing": missing}
        yield from maker.curves(plan, "what_if", 0, numbers, supported=backed, rows=np.array([row]), **shared)


def _shown(column: Column, points: Floats) -> tuple[Any, ...]:
    """The values as a user writes them, with None for missing."""
    known = ~np.isnan(points)
    shown = column.display(points[known])
    values = iter(pd.Index(shown) if shown.dtype.kind in "Mm" else shown.tolist())
    return tuple(next(values) if is_known else None for is_known in known)

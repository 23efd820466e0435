"""Rows that start over at each value of a column, as they do when they were sorted or stacked by it.

A walk takes the course within each value for one long trend, and the column gets the credit for every jump
back. A series with a trend and true steps looks the same, but its steps seldom undo just that trend.
"""

from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import is_whole
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit
from effectlens._fitting.structure import Structure
from effectlens._fitting.trends import is_calendar
from effectlens._types import Floats
from effectlens._yardsticks import ALIKE, FEWEST_SETS, ROWS_FOR_VALUE

# A walk drifts if its rises over so many stretches add up to this many times what random signs would give.
_STRETCHES, _STEADY = 12, 2.3
# Steps undo it if they move the fit this many times as much as both together do, and are so many.
_UNDONE, _FEWEST_STEPS = 1.5, 3


def is_dated(rows: Block) -> bool:
    """Then the rows are known to be one series."""
    return rows.time is not None or (rows.table.index.dtype.kind == "M" and rows.table.index.is_unique)


def with_restarts(structure: Structure, design: Design, fit: AdditiveFit) -> Structure:
    """Without its walk if the steps undo it, and otherwise with the sort keys that could restart it."""
    clock = next((term for term in design.terms if term.role == "clock"), None)
    if clock is None:
        return structure
    rows = design.block
    order, parts = np.argsort(clock.points(rows), kind="stable"), dict[Column, Floats]()
    for index, term in enumerate(design.terms):
        parts[term.column] = parts.get(term.column, 0.0) + design.part(index, fit.coefficients)[order]
    walk = parts[clock.column]
    rises = np.diff(walk[np.linspace(0, len(walk) - 1, _STRETCHES + 1).astype(np.intp)])
    points = {term.column: term.points(rows)[order] for term in design.terms if term.role == "column"}
    if abs(rises.sum()) <= _STEADY * np.linalg.norm(rises):
        if structure.run < ALIKE or any(_is_clock(column, each, rows) for column, each in points.items()):
            return structure
        stacking = (column for column, each in points.items() if _stacks(column, each))
        return replace(structure, restarts=(*structure.restarts, *stacking))
    changes = {column: np.count_nonzero(np.diff(each[~np.isnan(each)])) for column, each in points.items()}
    # After a sort on many keys, none but the first is in order. A price may well rise against a trend.
    slow = [column for column in points if 0 < changes[column] < len(walk) / 2]
    codes = [column for column in slow if column.kind == "category" or _counts_up(points[column])]
    steps = sum((parts[column] for column in codes), np.zeros(len(walk)))
    are_several = any(changes[column] >= _FEWEST_STEPS for column in codes)
    if are_several and steps.std() > _UNDONE * max(fit.margin.std(), (steps + walk).std()):
        return replace(
            structure, may_be_sorted=True, run=0.0 if structure.ties else structure.run, restarts=()
        )
    keys = [column for column in slow if _could_be_key(points[column])]
    return replace(structure, restarts=(*structure.restarts, *keys))


def _is_clock(column: Column, points: Floats, rows: Block) -> bool:
    """Whether it counts the time through all the rows, which then are one series."""
    is_fine = column.kind != "category" and len(np.unique(points)) >= FEWEST_SETS
    return is_fine and is_calendar(points, np.arange(len(points)), rows)


def _stacks(column: Column, points: Floats) -> bool:
    """Whether each of a few values holds for one long stretch, and numbers do so in order."""
    known = points[~np.isnan(points)]
    moves = np.diff(known)[np.diff(known) != 0]
    is_in_order = column.kind == "category" or (moves > 0).all() or (moves < 0).all()
    return (
        len(moves) + 1 == len(np.unique(known)) <= FEWEST_SETS and bool(is_in_order) and _could_be_key(points)
    )


def _counts_up(points: Floats) -> bool:
    known = points[~np.isnan(points)]
    return known.min() in (0, 1) and is_whole(known)


def _could_be_key(points: Floats) -> bool:
    """Whether its values hold for long stretches, and these are few or in order."""
    moves = np.diff(points[~np.isnan(points)])
    ends, is_one_way = np.flatnonzero(moves), (moves >= 0).all() or (moves <= 0).all()
    lengths = np.diff(ends, prepend=-1, append=len(moves))
    is_long = len(ends) and np.quantile(lengths, 0.25, method="lower") >= ROWS_FOR_VALUE
    return bool(is_long and (len(ends) < FEWEST_SETS or is_one_way))

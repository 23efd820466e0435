"""Rows that start over at each value of a column, as they do when they were sorted or stacked by it.

A walk takes the course within each value for one long trend, and the column gets the credit for every jump
back. A series with a trend and true steps looks the same, but its steps seldom undo just that trend.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectlens._data.columns import Column
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit
from effectlens._fitting.structure import Structure
from effectlens._types import Floats
from effectlens._yardsticks import ROWS_FOR_VALUE

# A walk drifts if its rises over so many stretches add up to this many times what random signs would give.
_STRETCHES, _STEADY = 12, 2.3
# Steps undo it if they move the fit this many times as much as both together do.
_UNDONE = 1.5


def with_restarts(structure: Structure, design: Design, fit: AdditiveFit) -> Structure:
    """Without its walk if the steps undo it, and otherwise with the sort keys that could restart it."""
    clock = next((term for term in design.terms if term.role == "clock"), None)
    if clock is None or design.block.time is not None:
        return structure
    order, parts = np.argsort(clock.points(design.block), kind="stable"), dict[Column, Floats]()
    for index, (term, span) in enumerate(zip(design.terms, design.spans, strict=True)):
        part = design.term_basis(index) @ (term.transform @ fit.coefficients[span])
        parts[term.column] = parts.get(term.column, 0.0) + part[order]
    walk = parts[clock.column]
    rises = np.diff(walk[np.linspace(0, len(walk) - 1, _STRETCHES + 1).astype(np.intp)])
    if abs(rises.sum()) <= _STEADY * np.linalg.norm(rises):
        return structure
    points = {term.column: term.points(design.block)[order] for term in design.terms if term.role == "column"}
    changes = {column: np.mean(np.diff(each) != 0) for column, each in points.items()}
    # After a sort on many keys, none but the first is in order.
    steps = sum((parts[column] for column in points if changes[column] < 0.5), np.zeros(len(walk)))
    if steps.std() > _UNDONE * max(fit.margin.std(), (steps + walk).std()):
        return replace(structure, may_be_sorted=True, run=0.0 if structure.ties else structure.run)
    slow = (column for column in points if changes[column] < 1 / ROWS_FOR_VALUE)
    return replace(structure, restarts=tuple(column for column in slow if _is_sorted(column, points[column])))


def _is_sorted(column: Column, points: Floats) -> bool:
    steps = np.diff(pd.factorize(points)[0] if column.kind == "category" else points)
    return bool((steps >= 0).all() or (steps <= 0).all())

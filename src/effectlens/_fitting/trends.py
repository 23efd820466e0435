"""Columns that rise or fall with time. They pass each value once, so their curves can follow any series."""

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit
from effectlens._fitting.runs import Clock, goes_on
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import FEW_VALUES, ROWS_FOR_MEAN

# The rank correlation with time from which a column trends.
_TRENDS = 0.9
# How much a step typically differs from the two beside it: at most on a grid, at least in sorted draws.
_ON_GRID, _AS_SORTED = 0.01, 0.25


def straightened(fit: AdditiveFit, clock: Clock) -> tuple[Floats, Floats, Floats]:
    """The target, margins and Pearson residuals, with the bends of trending columns counted as errors."""
    bends = _trending_bends(fit, clock)
    return fit.target, fit.margin - bends, fit.pearson_residuals + np.sqrt(fit.information) * bends


def as_a_walk(additive: AdditiveFit, design: Design) -> Floats:
    """By coefficient of a design with a walk: the variance that its steps would need to make those bends."""
    variances = np.zeros(design.size)
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.role == "clock" and term.read is not None:
            bends = pd.Series(_trending_bends(additive, term.read)).groupby(term.points(design.block)).mean()
            rises, gaps = np.diff(np.interp(term.knots, bends.index, bends)), np.diff(term.knots)
            variances[span.stop - term.n_bends : span.stop] = np.mean(rises**2 * gaps.mean() / gaps)
    return variances


def is_calendar(points: Floats, order: Ints, rows: Block) -> bool:
    """Whether a column is the clock itself: a date, a grid or, without a time, the table's sort key."""
    known = order[np.isfinite(points[order])]
    steps = np.diff(points[known])
    if not steps.any() or steps.min() < 0 < steps.max():
        return False
    if len(np.unique((steps / steps.mean()).round(4))) <= FEW_VALUES:
        return True
    beside = (steps[:-2] + steps[2:]) / 2
    unevenness = np.median(np.abs(ratio(steps[1:-1] - beside, steps[1:-1] + beside, 1.0)))
    if rows.time is None or unevenness < _ON_GRID:
        return not _ON_GRID <= unevenness <= _AS_SORTED
    return bool(np.allclose(*np.abs(standardised(np.column_stack([points, rows.time])[known])).T))


def _trending_bends(fit: AdditiveFit, clock: Clock) -> Floats:
    """By row, on the link: how far those columns' curves are from straight lines."""
    design, rows = fit.design, fit.design.block
    order, bends = np.argsort(clock(rows), kind="stable"), np.zeros(rows.n_rows)
    for index, term in enumerate(design.terms):
        if term.n_bends and term.role == "column" and _trends(points := term.points(rows), order, rows):
            known = np.isfinite(points) & ~term.beyond(points)
            curve = design.part(index, fit.coefficients)[known]
            line = standardised(points[known])
            bends[known] += curve - curve.mean() - line * np.mean(line * curve)
    return bends


def _trends(points: Floats, order: Ints, rows: Block) -> bool:
    values = points[order][np.isfinite(points[order])]
    # Ranks are slow, and few columns come that far.
    if len(values) < ROWS_FOR_MEAN or np.abs(np.diff(values)).mean() > values.std() / 2:
        return False
    with_time = pd.Series(values).rank().corr(pd.Series(np.arange(len(values))))
    return bool(abs(with_time) > _TRENDS and goes_on(values) and not is_calendar(points, order, rows))

"""A feature's curve from an additive fit, at its ALE edges, with the covariance of its points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._analysis.additive.design import Design
from effectlens._analysis.additive.fit import AdditiveFit, inverse_link
from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._moments import ratio
from effectlens._types import Floats


@dataclass(frozen=True)
class TermCurve:
    """Centred over the rows. Levels are in the order shown."""

    estimate: Floats
    covariance: Floats | None
    missing: float | None


def row_shares(plan: FeaturePlan, points: Floats, weights: Floats | None) -> Floats:
    """The share of rows at each of ALE's points, a row between two edges being split between them."""
    weights = np.ones(len(points)) if weights is None else weights
    total: Any
    if plan.is_category:
        total = np.bincount(place_among(points, plan.grid) + 1, weights, len(plan.grid) + 1)[1:]
    elif len(plan.edges):
        inside = (points >= plan.edges[0]) & (points <= plan.edges[-1])
        place = np.interp(points[inside], plan.edges, np.arange(len(plan.edges)))
        below, weights, size = place.astype(np.intp), weights[inside], len(plan.edges) + 1
        upward = weights * (place - below)
        total = (np.bincount(below, weights - upward, size) + np.bincount(below + 1, upward, size))[:-1]
    else:
        total = np.empty(0)
    return ratio(total, total.sum())


def term_curve(fit: AdditiveFit, plan: FeaturePlan, *, through_link: bool, with_errors: bool) -> TermCurve:
    """With `through_link` the curve is on the scale of the mean, accumulated over the real rows like ALE."""
    design, block = fit.design, fit.design.block
    index = design.index_of(plan.column)
    term, span = design.terms[index], design.spans[index]
    at_edges = term.design(plan.edges)
    missing = None
    if through_link:
        estimate, gradient = _accumulated(fit, plan, index)
        span = slice(None)
    else:
        gradient = at_edges * (fit.unit if fit.link == "identity" else 1.0)
        estimate = gradient @ fit.coefficients[span]
        if plan.has_missing and not plan.is_category and fit.link == "identity":
            missing = float(_when_missing(fit.design, index) @ fit.coefficients) * fit.unit
    if plan.is_category:
        shown = place_among(plan.grid, plan.edges)
        estimate, gradient = estimate[shown], gradient[shown]
    shares = row_shares(plan, block.points(plan.column), block.weights)
    level = float(shares @ estimate)
    covariance = None
    if with_errors:
        gradient = gradient - shares @ gradient
        candidates = [gradient @ matrix[span, span] @ gradient.T for matrix in fit.covariances]
        # The residuals' own scatter is the better guide, but it is too small where few rows set it.
        plain, robust = (np.maximum(np.diag(matrix), 0) for matrix in candidates)
        stretch = np.sqrt(np.maximum(ratio(plain, robust, 1.0), 1))
        covariance = candidates[1] * np.outer(stretch, stretch)
    return TermCurve(estimate - level, covariance, None if missing is None else missing - level)


def missing_shift(fit: AdditiveFit, column: Column, *, through_link: bool) -> tuple[float, float]:
    """How much higher the fit is when a number is missing than for the mean known one, and its error."""
    design, index = fit.design, fit.design.index_of(column)
    points = design.block.points(column)
    present = ~np.isnan(points)
    weights = None if design.block.weights is None else design.block.weights[present]
    gradient = _when_missing(design, index)
    gradient[design.spans[index]] -= np.average(design.terms[index].design(points[present]), 0, weights)
    if through_link or fit.link == "identity":
        gradient *= fit.unit * np.average(inverse_link(fit.link, fit.margin)[1], weights=fit.weights)
    variance = max(float(gradient @ matrix @ gradient) for matrix in fit.covariances)
    return float(gradient @ fit.coefficients), max(variance, 0.0) ** 0.5


def _when_missing(design: Design, index: int) -> Floats:
    """Times the coefficients: the term's value for a missing number, with the mean of its stand-ins."""
    own, row = design.terms[index], np.zeros(design.size)
    row[design.spans[index]] = own.design(np.array([np.nan]))[0]
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.where_missing is own.column:
            row[span] = np.average(term.design(design.block.points(term.column)), 0, design.block.weights)
    return row


def _accumulated(fit: AdditiveFit, plan: FeaturePlan, index: int) -> tuple[Floats, Floats]:
    """Uncentred ALE of the fit's mean, and its gradient in all the coefficients."""
    design, block = fit.design, fit.design.block
    term, span = design.terms[index], design.spans[index]
    at_edges, own = term.design(plan.edges), fit.coefficients[span]
    bins, n_steps = plan.bins(block), len(plan.edges) - 1
    # A level's rows take part in the step on each side of it.
    steps = np.concatenate([bins - 1, bins]) if plan.is_category else bins
    rows = np.flatnonzero((steps >= 0) & (steps < n_steps))
    steps, rows = steps[rows], rows % block.n_rows
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    weights = weights / np.bincount(steps, weights, n_steps)[steps]
    others = (fit.margin - term.basis(block.points(plan.column)) @ (term.transform @ own))[rows]
    (before, slope_before), (after, slope_after) = (
        inverse_link(fit.link, others + (at_edges @ own)[steps + side]) for side in (0, 1)
    )
    mixing = sparse.csr_array(
        (weights * (slope_after - slope_before), (steps, rows)), (n_steps, block.n_rows)
    )
    gradient = (mixing @ design.basis).toarray() @ design.transform
    lower, upper = (
        np.bincount(steps, weights * slope, n_steps)[:, None] for slope in (slope_before, slope_after)
    )
    gradient[:, span] = upper * at_edges[1:] - lower * at_edges[:-1]
    change = np.bincount(steps, weights * (after - before), n_steps)
    return fit.unit * np.append(0, change.cumsum()), fit.unit * np.pad(
        gradient.cumsum(axis=0), ((1, 0), (0, 0))
    )

"""A feature's curve from an additive fit, at its ALE edges."""

from dataclasses import dataclass

import numpy as np

from effectlens._data.plan import FeaturePlan, place_among
from effectlens._fitting.fit import AdditiveFit, inverse_link
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._types import Floats


@dataclass(frozen=True)
class TermCurve:
    """Centred over the rows. Levels are in the order shown."""

    estimate: Floats
    missing: float | None


def term_curve(fit: AdditiveFit, plan: FeaturePlan, shares: Floats, *, through_link: bool) -> TermCurve:
    """With `through_link` the curve is on the scale of the mean, accumulated over the real rows like ALE.

    `shares` are the `row_shares` of the fit's rows.
    """
    term, own = _term_of(fit, plan)
    missing = None
    if through_link:
        estimate = _accumulated(fit, plan)
    else:
        unit = fit.unit if fit.link == "identity" else 1.0
        estimate = unit * term.design(plan.edges) @ own
        if plan.has_missing and not plan.is_category and fit.link == "identity":
            missing = unit * float(term.design(np.array([np.nan]))[0] @ own)
    if plan.is_category:
        estimate = estimate[place_among(plan.grid, plan.edges)]
    level = float(shares @ estimate)
    return TermCurve(estimate - level, None if missing is None else missing - level)


def term_covariance(fit: AdditiveFit, plan: FeaturePlan) -> Floats:
    """Of the points of `term_curve` on the link, up to their level."""
    index = fit.design.index_of(plan.column)
    span, unit = fit.design.spans[index], fit.unit if fit.link == "identity" else 1.0
    gradient = unit * fit.design.terms[index].design(plan.grid if plan.is_category else plan.edges)
    return gradient @ fit.covariance[span, span] @ gradient.T


def _term_of(fit: AdditiveFit, plan: FeaturePlan) -> tuple[Term, Floats]:
    index = fit.design.index_of(plan.column)
    return fit.design.terms[index], fit.coefficients[fit.design.spans[index]]


def _accumulated(fit: AdditiveFit, plan: FeaturePlan) -> Floats:
    """Uncentred ALE of the fit's mean."""
    block, (term, own) = fit.design.block, _term_of(fit, plan)
    bins, n_steps = plan.bins(block), len(plan.edges) - 1
    # A level's rows take part in the step on each side of it.
    steps = np.concatenate([bins - 1, bins]) if plan.is_category else bins
    rows = np.flatnonzero((steps >= 0) & (steps < n_steps))
    steps, rows = steps[rows], rows % block.n_rows
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    basis = fit.design.term_basis(fit.design.index_of(plan.column))
    others = (fit.margin - basis @ (term.transform @ own))[rows]
    at_edges = term.design(plan.edges) @ own
    before, after = (inverse_link(fit.link, others + at_edges[steps + side])[0] for side in (0, 1))
    change = ratio(
        np.bincount(steps, weights * (after - before), n_steps), np.bincount(steps, weights, n_steps)
    )
    return fit.unit * np.append(0, change.cumsum())

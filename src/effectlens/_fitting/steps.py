"""Exact cut-offs in a number: where the target jumps, or another column does.

The second kind matters even where the target shows nothing, since that column has taken the credit.
"""

from collections.abc import Iterator

import numpy as np

from effectlens._data.columns import CategoryColumn
from effectlens._fitting.design import Design
from effectlens._fitting.hats import Hats
from effectlens._fitting.terms import Term
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, ROWS_FOR_MEAN

_MOST_CUTS, _PARTNERS, _PARTNER_FROM = 3, 4, 0.2
# In its SDs: a partner that jumps by less takes little of the credit.
_PARTNER_JUMP = 1.0


def step_terms(
    design: Design, residuals: Floats, weights: Floats, scores: Floats, owners: Ints
) -> list[Term]:
    """`scores` is rows x scores of the columns, each of the term at that index of `owners`."""
    scores, found = standardised(scores), []
    closeness = np.abs(scores.T @ scores) / len(scores)
    for index, term in enumerate(design.terms):
        if isinstance(term.column, CategoryColumn) or term.n_bends < 4:
            continue
        near = closeness[owners == index][:1].sum(axis=0) * (owners != index)
        partners = [place for place in np.argsort(-near)[:_PARTNERS] if near[place] > _PARTNER_FROM]
        points = term.points(design.block)
        order = np.argsort(points)
        order = order[np.isfinite(points[order]) & (weights[order] > 0) & ~term.beyond(points[order])]
        targets = np.column_stack([residuals[order], scores[:, partners].take(order, axis=0)])
        if cuts := sorted(_cuts(term, points[order], targets)):
            knots = np.unique(cuts)
            rises = np.array([np.append(knots >= above, 0) for _, above in cuts], dtype=float).T
            found.append(Term(term.column, knots, rises, 0, role="steps"))
    return found


def _cuts(term: Term, ordered: Floats, targets: Floats) -> Iterator[tuple[float, float]]:
    """The values on both sides of each jump that a broken line leaves."""
    after = np.flatnonzero(np.diff(ordered)[ROWS_FOR_MEAN:-ROWS_FOR_MEAN] > 0) + ROWS_FOR_MEAN
    if not len(after):
        return
    # A line with a knot at every value has no jumps left, though smoothing blurs them.
    knots = term.knots if len(after) > 2 * len(term.knots) else np.append(term.knots[:-2:3], term.knots[-1])
    hats = Hats.of([Term(term.column, knots, term.transform, 0)], [ordered], len(ordered))
    values, vectors = np.linalg.eigh(gram := hats.gram(np.ones(len(ordered))))
    kept = values > 1e-9 * values[-1]
    frame = hats.as_sparse() @ (vectors[:, kept] / np.sqrt(values[kept]))
    left, least = targets - frame @ (frame.T @ targets), 1e-6 * np.einsum("rt,rt->t", targets, targets)
    sums, counts = frame.cumsum(axis=0), gram.sum(axis=1)[:, None]
    sizes = after + 1 - np.einsum("rk,rk->r", sums, sums)[after]
    for _ in range(_MOST_CUTS):
        # Each row's noise is that of its part of the column, or the usual one if that is larger.
        local = hats.moments(left**2)
        usual = np.maximum(local.sum(axis=0), least) / len(left)
        noise = np.maximum(hats.times(ratio(local, counts)).take(after, axis=0), usual)
        jumps = ratio(left.cumsum(axis=0).take(after, axis=0), (sizes * (sizes > 1))[:, None])
        jumps[:, 1:] *= np.abs(jumps[:, 1:]) > _PARTNER_JUMP
        gains = ratio(jumps**2 * sizes[:, None], noise)
        if gains.max() < BEYOND_DOUBT**2:
            return
        cut = after[gains.argmax() // gains.shape[1]]
        yield ordered[cut], ordered[cut + 1]
        step = (np.arange(len(ordered)) <= cut) - frame @ frame[: cut + 1].sum(axis=0)
        step /= np.linalg.norm(step)
        frame, left = np.column_stack([frame, step]), left - np.outer(step, step @ left)
        sizes = sizes - step.cumsum()[after] ** 2

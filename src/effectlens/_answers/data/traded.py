"""How the fit changes when rows get other values, and how much of that their own residuals bear out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._answers.data.moved import Moved
from effectlens._answers.data.plug_in import on_scale
from effectlens._answers.data.reference import Reference
from effectlens._data.block import Block
from effectlens._engines.engine import Move
from effectlens._fitting.fit import inverse_link
from effectlens._fitting.mean_fit import MeanFit
from effectlens._inference.squares import Square
from effectlens._moments import ratio
from effectlens._questions.paths import Layer
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import BEYOND_NOISE

_LEAST_KEPT = 0.2
# A walk, or the heights of shops, offset whatever the fit has wrongly given to a column that changes as
# slowly, and so leave no residual. Up to this share of their variance may be that.
_OFFSET = 0.1


@dataclass(frozen=True)
class Change:
    """By row, under the fit that did not see it, and on the scale of the results."""

    # From the real row to the moved one; and further, by the heights that no curve of the column has.
    values: Floats
    of_heights: Floats
    residuals: Floats
    # They add up to 1.
    weights: Floats
    batches: Ints
    # How much of a mean square the residuals could not refute, and the most that they could bear out.
    unchecked: float
    most: float

    def square(self, part: Floats, level: float, is_pooled: Bools) -> Square:
        """The mean product of some part of the fit with the same part of the truth.

        `part` is how much it changes when rows trade values. Noise in the fit averages out of the product.
        What sets `is_pooled` rows apart is not counted, since noise could pass for it.
        """
        terms = self.weights * part * (part / 2 - self.residuals)
        sums, shares = (np.bincount(self.batches, values) for values in (terms, self.weights))
        count = max(int(np.count_nonzero(shares)), 2)
        # Each pair of rows meets twice: either one's noise shaped the other's fit.
        variance = 2 * np.square(sums - shares * terms.sum()).sum() * count / (count - 1)
        seen = min(float(terms.sum()) - self.unchecked, self.most)
        found = Square.of_mean(seen, float(np.sqrt(variance)), count - 1, level)
        usual = ratio((self.weights * self.residuals**2) @ ~is_pooled, self.weights @ ~is_pooled)
        excess = (self.weights * ((self.residuals - self.values) ** 2 - usual))[is_pooled]
        hidden = max(excess.sum() + BEYOND_NOISE * np.linalg.norm(excess), 0)
        found = replace(found, upper=found.upper + float(terms.sum()) - seen, hidden=float(hidden))
        # One odd row can make the mean any size, and its error with it. So it is shrunk (James and Stein).
        return replace(found, value=found.value * max(1 - float(ratio(variance, found.value**2)), 0))


def _kept_share(fit: MeanFit, span: slice, heights: Floats) -> float:
    """Small sets are shrunk. That lowers their variance, and their product with the truth by as much."""
    return float(ratio(heights.var(), (1 - fit.share) ** 2 * fit.prior[span].mean()).clip(_LEAST_KEPT, 1))


def change_in_fit(
    reference: Reference, output: int, rows: Block, moves: Sequence[Move], donors: Ints
) -> Change:
    """The `moves` give each row the values of its donor."""
    fitted, every = reference.on_rows(0, output, rows), np.arange(rows.n_rows)
    fit, margin = fitted.fit, fitted.held_out
    moved = margin + Moved(fitted, Layer(every, every, (), tuple(moves))).held_out_change()
    seen, slope = on_scale(fit, margin, reference.on_link)
    traded, of_heights = {move.axis.column for move in moves}, np.zeros(rows.n_rows)
    for term, span in zip(fit.terms, fitted.design.spans, strict=True):
        if traded & {*term.ties} and (term.role == "cycle" or reference.labels.issuperset(term.ties)):
            shrunk = term.on(rows) @ (term.transform @ fit.by_fold[:, span].T)
            kept = _kept_share(fit, span, shrunk) if term.role == "ties" else 1.0
            own, theirs = (shrunk[at, fitted.folds] / kept for at in (every, donors))
            margin, moved = (each + own * (1 - kept) for each in (margin, moved))
            of_heights += theirs - own
    before, after, with_heights = (
        on_scale(fit, np.minimum(at, fit.highest), reference.on_link)[0]
        for at in (margin, moved, moved + of_heights)
    )
    weights, variance = fitted.weights * fitted.usable, inverse_link(fit.link, fitted.held_out)[1]
    residuals = ratio(fitted.residuals(fitted.usable)[1] * slope, weights * variance) + seen - before
    shares = ratio(weights, weights.sum())
    slow = reference.as_slow_as(tuple(traded), fit)
    offset = sum((fitted.design.part(index, fit.coefficients) for index in slow), np.zeros(rows.n_rows))
    unchecked = _OFFSET * shares @ (slope * (offset - shares @ offset) / (1 - fit.share)) ** 2
    most = float(np.cov(before + residuals, aweights=shares)) if slow else np.inf
    return Change(
        after - before, with_heights - after, residuals, shares, fitted.batches[0], float(unchecked), most
    )

"""Steps 3 and 4: the one-step correction of the fit's effects, and their variance.

With B the design, W the weights times the variance function, r the residuals, e the held-out ones and c
an effect's gradient in the coefficients,

    h = (B'WB + S)^-1 c,    estimate = plug-in + h'B'r,
    variance = sum over batches of (h'B'e)^2 + noise h'Sh.

Bh is the effect's Riesz representer in the span of B (Chernozhukov, Newey and Singh 2022). S says how far off
the fit can be where the rows cannot tell, so the last term is what the data do not identify.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from effectlens._answers.data.sums import EFFECT_BATCHES, PathSums, ResidualSums
from effectlens._data.units import Units
from effectlens._fitting.design import Design
from effectlens._fitting.fit import LEAST_NOISE
from effectlens._fitting.mean_fit import MeanFit
from effectlens._fitting.penalised import penalised_factor, penalised_inverse
from effectlens._fitting.products import ProductDesign
from effectlens._inference.estimates import Estimates
from effectlens._moments import ratio
from effectlens._questions.kinds import cell_values
from effectlens._types import ContrastKind, Floats, Ints

# Prior SDs of the fit's error, in SDs of the fit: what is possible for any coefficient, and what is likely
# for a slope in the tamed value and for a product.
_POSSIBLE, _CURVED, _PRODUCT = 1.5, 0.2, 0.02
# Trees that found something show that the design lacks it, so a product may be off by this share of it too.
_UNHELD = 0.5
# The estimate leans on the fit only where the partners inflate a coefficient's variance more than this.
_INFLATION = 20.0


class Correction:
    """What one output's residuals say about the error of every coefficient."""

    def __init__(self, fit: MeanFit, main: Design, sums: ResidualSums, units: Units) -> None:
        sizes, self._crowding = units.sizes, units.crowding
        design = ProductDesign(main, fit.products)
        gram, information, self._sizes = sums.gram.values, sums.information.values, sizes
        least = max(fit.least_noise, LEAST_NOISE * gram[0, 0] / sums.rows.values)
        noise = max(sums.squares.values / gram[0, 0], least)
        score = sums.score.values
        likely, wide = (noise / prior for prior in _priors(fit, design, gram / noise))
        inverse = penalised_inverse(gram, wide)
        self._step = linalg.cho_solve((penalised_factor(gram, likely), False), score, check_finite=False)
        self._lean = self._step - inverse @ score
        self._from_noise = _deviations(sums.scores.values, information[:, None], sizes) @ inverse
        self._inverse, self._noise, self._prior_root = inverse, noise, np.sqrt(noise * wide)
        # As many rows of equal weight would give the same variance.
        self._rows = float(ratio(sums.scatter.values.prod(), sums.squares.values))
        self._freedom = (
            min(np.count_nonzero(own) for own in np.split(information, np.cumsum(sizes)[:-1])) - 1.0
        )

    def estimates(self, sums: PathSums, coefficients: Ints, kind: ContrastKind) -> Estimates:
        """Of each cell of a path; for ratios, of their logs."""
        sizes = [min(size, EFFECT_BATCHES) for size in self._sizes]
        numerators, denominators = sums.terms.values
        numerator, denominator = sums.terms.values[:, : sizes[0]].sum(axis=1)
        values = cell_values(kind, numerator, denominator)
        scale = np.isfinite(values) * ratio(1.0, denominator if kind == "difference" else numerator)
        gradient = sums.gradients.values[0]
        if kind != "difference":
            gradient = gradient - sums.gradients.values[1] * ratio(numerator, denominator)[:, None]
        gradient = gradient * scale[:, None]
        # Picking all the coefficients would copy the matrices for every path.
        own: Any = slice(None) if np.array_equal(coefficients, np.arange(len(self._step))) else coefficients
        representer = gradient @ self._inverse[own]
        unidentified = (root := representer * self._prior_root) @ root.T
        return Estimates(
            values + gradient @ self._step[own],
            self._from_noise[:, own] @ gradient.T,
            _deviations(numerators, denominators, sizes) * scale / np.sqrt(self._crowding),
            self._noise * representer[:, own] @ gradient.T - unidentified,
            unidentified,
            gradient @ self._lean[own],
            self._freedom,
            self._rows,
        )


def _deviations(sums: Floats, weights: Floats, sizes: Sequence[int]) -> Floats:
    """Each batch's sums less its share of the total, scaled for the freedom that this uses up."""
    parts = []
    for own, shares in zip(*(np.split(part, np.cumsum(sizes)[:-1]) for part in (sums, weights)), strict=True):
        count = max(int(shares.any(axis=1).sum()), 2)
        parts.append(
            (own - ratio(shares, shares.sum(axis=0)) * own.sum(axis=0)) * np.sqrt(count / (count - 1))
        )
    return np.vstack(parts)


def _priors(fit: MeanFit, design: ProductDesign, information: Floats) -> tuple[Floats, Floats]:
    """The variance of the fit's error in each coefficient: as is likely, and as is possible."""
    most = (_POSSIBLE * max(fit.spread, 1.0)) ** 2
    alone = np.diag(information) - information[0] ** 2 / information[0, 0]
    likely = np.minimum(np.maximum(fit.prior, ratio(_INFLATION, alone, np.inf)), most)
    possible = np.full(design.size, most)
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.n_bends:
            bends = slice(span.stop - term.n_bends, span.stop)
            curved, line = bends.start - 1, [0, bends.start - 2]
            likely[curved] = possible[curved] = min(max(fit.prior[curved], (_CURVED * fit.spread) ** 2), most)
            # A curve that was smoothed to a line may still have the one bend that the rows would just show.
            across = information[bends][:, line]
            explained = across @ np.linalg.pinv(information[np.ix_(line, line)], 1e-12) @ across.T
            just_shown = 1 / max(linalg.eigvalsh(information[bends, bends] - explained)[-1], 1 / most)
            likely[bends] = possible[bends] = max(fit.prior[bends.start], just_shown)
    likely[0] = possible[0] = 1e4 * most
    products = slice(design.main.size, None)
    # Where a number is missing its partners take up its effect, so those rows say little about either's own.
    shares = np.maximum(_PRODUCT, fit.products.stand_ins)
    likely[products] = np.maximum(fit.prior[products], (shares * fit.spread) ** 2 + 1e-12)
    possible[products] = likely[products] + (_UNHELD * fit.tree_spread) ** 2
    return likely, possible

"""A penalised additive model, with one smoothing weight per term chosen by restricted likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit, xlogy

from effectlens._analysis.additive.terms import Term
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._types import Bools, Floats

Link: TypeAlias = Literal["identity", "logit", "log"]

# The prior SD of unsmoothed coefficients, in SDs of the target or on the link scale. It matters only where
# the data cannot tell columns apart, and there it makes the band wide.
_PRIOR_SD = {"identity": 10.0, "logit": 5.0, "log": 5.0}
_LEAST_NOISE = 1e-6
_LARGEST_MARGIN = 15.0
_GRAM_ROWS = 2000
_REWEIGHTINGS = 15
_SMOOTHING_ROUNDS = 40


def inverse_link(link: Link, margin: Floats) -> tuple[Floats, Floats]:
    """The mean and its derivative, which for these links is also the variance function."""
    if link == "identity":
        return margin, np.ones_like(margin)
    margin = np.clip(margin, -_LARGEST_MARGIN, _LARGEST_MARGIN)
    mean = expit(margin) if link == "logit" else np.exp(margin)
    return mean, mean * (1 - mean) if link == "logit" else mean


class Design:
    """All terms on a block's rows, after an intercept."""

    def __init__(self, terms: Sequence[Term], block: Block) -> None:
        self.terms = tuple(terms)
        self.block = block
        bases = [term.basis_on(block) for term in terms]
        self.basis = sparse.hstack([sparse.csr_array(np.ones((block.n_rows, 1))), *bases], format="csr")
        self.transform = sparse.block_diag([sparse.eye_array(1), *(term.transform for term in terms)], "csr")
        ends = np.cumsum([1, *(term.size for term in terms)])
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.bends = [
            slice(s.stop - t.n_bends, s.stop) for s, t in zip(self.spans, terms, strict=True) if t.n_bends
        ]
        self.size = int(ends[-1])

    @cached_property
    def bulk(self) -> Bools:
        """The rows without a far outlier, unless they are the minority."""
        numbers = (term for term in self.terms if not isinstance(term.column, CategoryColumn))
        bulk = np.ones(self.block.n_rows, dtype=bool)
        for term in numbers:
            bulk &= ~term.beyond(self.block.points(term.column))
        return bulk if bulk.mean() > 0.5 else np.ones_like(bulk)

    def index_of(self, column: Column) -> int:
        return [term.column.position for term in self.terms].index(column.position)

    def times(self, coefficients: Floats) -> Floats:
        return self.basis @ (self.transform @ coefficients)

    def gram(self, weights: Floats) -> Floats:
        total = np.zeros((self.basis.shape[1],) * 2)
        for start in range(0, len(weights), _GRAM_ROWS):
            rows = slice(start, start + _GRAM_ROWS)
            dense = self.basis[rows].toarray()
            dense *= np.sqrt(weights[rows, None])
            total += dense.T @ dense
        return self.transform.T @ (self.transform.T @ total).T


@dataclass(frozen=True)
class AdditiveFit:
    """Coefficients are for the target divided by `unit`; an identity link also drops its mean."""

    design: Design
    link: Link
    unit: float
    coefficients: Floats
    # The share of the target's variance, or deviance, that the fit explains, adjusted for its freedom.
    explained: float
    # Target minus fitted mean, and the fitted mean, in the target's units but for a constant.
    residuals: Floats
    fitted: Floats
    weights: Floats
    gram: Floats
    penalty: Floats
    noise: float
    freedom: float

    @cached_property
    def margin(self) -> Floats:
        return self.design.times(self.coefficients)

    @cached_property
    def covariances(self) -> tuple[Floats, Floats]:
        """The coefficients' posterior covariance for equal noise, and for the residuals as they are.

        Both use lighter smoothing than the fit: a term smoothed to a straight line is not known to be one.
        """
        inverse, penalty = _invert(self.gram, self.penalty), self.penalty.copy()
        for bends in self.design.bends:
            information = linalg.eigvalsh(inverse[bends, bends])[0] ** -1 - penalty[bends.start]
            penalty[bends] = min(penalty[bends.start], max(information, penalty[0]))
        inverse = _invert(self.gram, penalty)
        inflation = len(self.weights) / max(len(self.weights) - self.freedom, 1)
        scatter = self.design.gram((self.weights * self.residuals / self.unit) ** 2 * inflation)
        return self.noise * inverse, inverse @ (scatter + np.diag(self.noise * penalty)) @ inverse


def _invert(gram: Floats, penalty: Floats) -> Floats:
    # The relative jitter keeps exact duplicates positive definite through rounding.
    factor = linalg.cholesky(gram + np.diag(penalty + 1e-12 * np.diag(gram)), check_finite=False)
    upper = linalg.lapack.dpotri(factor)[0]
    return upper + np.triu(upper, 1).T


def fit_additive(design: Design, target: Floats, link: Link) -> AdditiveFit:
    """Rows with a NaN target or a far outlier get no weight. The target must vary."""
    known = ~np.isnan(target)
    # A term is level beyond its knots, so an outlier's effect would be a residual that swamps all the rest.
    in_bulk = known & design.bulk
    known = in_bulk if in_bulk.any() and np.ptp(target[in_bulk]) else known
    weights = known * (1.0 if design.block.weights is None else design.block.weights)
    weights = weights * weights.sum() / (weights**2).sum()
    target = np.where(known, target, np.average(target[known], weights=weights[known]))
    average = np.average(target, weights=weights)
    if link == "identity":
        target = target - average
    unit = {"identity": np.sqrt(np.average(target**2, weights=weights)), "logit": 1.0, "log": average}[link]
    target, baseline = target / unit, 0.0 if link == "identity" else average / unit
    fixed_noise = 1.0 if link == "logit" and np.isin(target[known], (0, 1)).all() else None

    start = (target + baseline) / 2
    margin = target if link == "identity" else logit(start) if link == "logit" else np.log(start)
    penalty = np.ones(design.size)
    for _ in range(1 if link == "identity" else _REWEIGHTINGS):
        mean, slope = inverse_link(link, margin)
        working, working_weights = margin + (target - mean) / slope, weights * slope
        gram = design.gram(working_weights)
        moment = design.transform.T @ (design.basis.T @ (working_weights * working))
        problem = _LeastSquares(design, gram, moment, working_weights @ working**2, weights.sum())
        coefficients, penalty, noise, freedom = problem.solve(penalty, _PRIOR_SD[link], fixed_noise)
        previous, margin = margin, design.times(coefficients)
        if np.average((margin - previous) ** 2, weights=working_weights) < 1e-4:
            break
    mean = inverse_link(link, margin)[0]
    left = _deviance(link, target, mean, weights) / _deviance(
        link, target, np.full_like(mean, baseline), weights
    )
    explained = 1 - left * (weights.sum() - 1) / max(weights.sum() - freedom, 1)
    residuals = (target - mean) * unit * known
    return AdditiveFit(
        design,
        link,
        unit,
        coefficients,
        max(explained, 0.0),
        residuals,
        mean * unit,
        weights,
        gram,
        penalty,
        noise,
        freedom,
    )


@dataclass(frozen=True)
class _LeastSquares:
    design: Design
    gram: Floats
    moment: Floats
    sum_of_squares: float
    n_rows: float

    def solve(
        self, penalty: Floats, prior_sd: float, fixed_noise: float | None
    ) -> tuple[Floats, Floats, float, float]:
        """Coefficients, penalties, noise variance and degrees of freedom, by Fellner-Schall updates."""
        settled = np.full(len(penalty), np.inf)
        for _ in range(_SMOOTHING_ROUNDS):
            inverse = _invert(self.gram, penalty)
            coefficients = inverse @ self.moment
            # One refinement, since an explicit inverse loses digits when columns nearly coincide.
            coefficients += inverse @ (self.moment - self.gram @ coefficients - penalty * coefficients)
            freedom = 1 - penalty * np.diag(inverse)
            left = self.sum_of_squares - float(coefficients @ (2 * self.moment - self.gram @ coefficients))
            noise = fixed_noise or max(left / max(self.n_rows - float(freedom.sum()), 1), _LEAST_NOISE)
            if np.abs(freedom - settled).sum() < 0.01 * len(self.design.terms):
                break
            settled, penalty = freedom, np.full(len(penalty), noise / prior_sd**2)
            for bends in self.design.bends:
                wiggle = float(coefficients[bends] @ coefficients[bends])
                weight = noise * max(freedom[bends].sum(), 1e-9) / max(wiggle, 1e-30)
                penalty[bends] = np.clip(weight, penalty[0], 1e12)
        return coefficients, penalty, float(noise), float(freedom.sum())


def _deviance(link: Link, target: Floats, mean: Floats, weights: Floats) -> float:
    if link == "identity":
        return float(weights @ (target - mean) ** 2)
    rest = xlogy(1 - target, (1 - target) / (1 - mean)) if link == "logit" else mean - target
    return float(weights @ (xlogy(target, target / mean) + rest))

"""Steps 3 and 4: the one-step correction of the fit's effects, and their variance.

With B the design, W the weights times the variance function, r the residuals, e the held-out ones and c
an effect's gradient in the coefficients,

    h = (B'WB + S)^-1 c,    estimate = plug-in + h'B'r - the bias that nearby rows show,
    variance = sum over batches of (h'B'e)^2 + noise h'Sh + what the kernel's centres miss
        + how far the smooth fit and its rival disagree + how far a sharper kernel would move the estimate.

Bh is the effect's Riesz representer in the span of B (Chernozhukov, Newey and Singh 2022). S says how far off
the fit can be where the rows cannot tell, so the second term is what the data do not identify.
For each feature, B also has its propensities.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import linalg

from effectlens._answers.data.fitted_rows import ResidualSums, deviations
from effectlens._answers.data.plug_in import PlugIn
from effectlens._data.units import Units
from effectlens._fitting.absorbing import with_means
from effectlens._fitting.fit import LEAST_NOISE
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.mean_fit import MeanFit
from effectlens._fitting.penalised import penalised_factor, penalised_inverse, penalised_solve
from effectlens._inference.estimates import Estimates
from effectlens._moments import ratio
from effectlens._types import Floats, Ints

# The estimate leans on the fit only where the partners inflate a coefficient's variance more than this.
_INFLATION = 8.0
# A height that is held fixed may be this many times as variable as its own rows leave it.
_FREE = 200.0
# The likelihood sizes the kernel from a few hundred rows, which cannot show its finest detail. So what the
# centres miss may be this many times as large, but no more than this share of the residuals that hold it.
_ROUGHER, _OF_NOISE = 1.5, 0.4
# The share of a smoothed part that the fit has likely missed: in its own rows, where a step would only undo
# the average with the rival, and in rows that it has not seen.
_LEFT_IN_OWN, _LEFT_IN_OTHERS = 0.001, 0.1
# Propensities and nearby rows show a bias only roughly, so this share of what they removed may be left.
_STILL_CONFOUNDED = 0.5
# The kernel blurs a sharp edge, and a feature that follows the edge takes the credit for the rest. That bias
# falls with a low power of the prior's variance, so it is some times what a looser prior would change.
_SHARPER = 2.5
# A prior variance that keeps a coefficient as it is.
_NONE = 1e-12


class Correction:
    """What one output's residuals say about the error of every coefficient.

    `between` has the terms whose heights count as noise, for a feature that is constant within their levels.
    If the table `is_stacked` groups and no series, the fit's walk is given back to the residuals.
    """

    def __init__(
        self,
        fit: MeanFit,
        design: FullDesign,
        sums: ResidualSums,
        units: Units,
        between: Collection[int],
        *,
        is_stacked: bool = False,
    ) -> None:
        gram, information, sizes = sums.gram.values, sums.information.values, units.sizes
        gram = gram if fit.absorbed is None else with_means(gram, 1)
        least = max(fit.least_noise, LEAST_NOISE * gram[0, 0] / sums.rows.values)
        noise, score = max(sums.squares.values / gram[0, 0], least), sums.score.values
        left = np.interp(fit.nearby.rows / sums.rows.values, [0, 1], [_LEFT_IN_OTHERS, _LEFT_IN_OWN])
        heights = _held_heights(design, between)
        likely, possible = _priors(fit, design, gram / noise, heights, between, float(left))
        given_back = np.zeros(design.size)
        for term, span in zip(design.terms, design.spans, strict=True):
            if is_stacked and term.role == "clock":
                given_back[span], likely[span], possible[span] = fit.coefficients[span], _NONE, _NONE
                score = score + gram @ given_back
        rough = _ROUGHER * float(possible[design.kernel_span].max(initial=0))
        in_residuals = rough * design.kernel.missed * gram[0, 0] / (sums.rows.values * noise)
        self._process = rough / (1 + in_residuals / _OF_NOISE)
        self._inverse = penalised_inverse(gram, noise / possible)
        # A partner that differs far more between sets than within would show what the prior holds back.
        score = score.copy()
        score[heights] += noise / possible[heights] * (self._inverse[heights] @ score)
        self._score, self._scores = score, deviations(sums.scores.values, information[:, None], sizes)
        self._across, self._among, self._sums, scores = np.split(
            sums.of_propensities.values, np.cumsum([design.size, len(fit.propensities), 2]), axis=1
        )
        self._sums = self._sums + np.outer(self._across @ given_back, [1, 0])
        # The step would take either fit toward the rows, and so settles some of their disagreement too.
        sides = np.column_stack([score, sums.disagreement.values, self._across.T])
        self._steps, self._likely_across = np.hsplit(penalised_solve(gram.copy(), noise / likely, sides), [2])
        self._possible_across = self._inverse @ self._across.T
        # The derivative of the coefficients in the log of the prior variance of the kernel and the products.
        pulls = (noise / possible * fit.coefficients)[design.main.size :] / (1 - fit.share)
        self._by_prior = self._inverse[:, design.main.size :] @ pulls
        self._their_scores, self._is_between = (
            deviations(scores.T, information[:, None], sizes),
            bool(between),
        )
        self._nearby, self._information, self._count = fit.nearby, gram[0, 0], sums.rows.values
        self._is_exact = np.array([each.is_exact for _, each in fit.propensities], bool)
        self._noise, self._possible, self._most = noise, possible, max(fit.spread, 1.0) ** 2
        self._rows = float(ratio(sums.scatter.values.prod(), sums.squares.values))
        counts = [np.count_nonzero(kind) for kind in np.split(information, np.cumsum(sizes)[:-1])]
        self._freedom = min(counts + [design.terms[index].size for index in between]) - 1.0

    def _widened(self, solutions: Floats, held: Ints, of_across: Floats, further: Floats) -> Floats:
        """From solutions for the design alone to those with some propensities as further columns."""
        across, ridge = self._across[held], self._noise / self._most * np.eye(len(held))
        beyond = self._among[np.ix_(held, held)] - across @ of_across + ridge
        theirs = np.linalg.solve(beyond, further - across @ solutions)
        return np.vstack([solutions - of_across @ theirs, theirs])

    def estimates(self, effects: PlugIn) -> Estimates:
        """Of each cell of a path; for ratios, of their logs."""
        # Between clusters, the trees would know each cluster's own value.
        count, size = 0 if self._is_between else len(effects.propensities), len(self._score)
        held, by_propensity = effects.propensities[:count], effects.by_propensity[:, :count]
        # Picking all the coefficients would copy the matrix for every path.
        reached = effects.coefficients
        inverse = self._inverse if np.array_equal(reached, np.arange(size)) else self._inverse[reached]
        of_across = self._possible_across[:, held]
        representer = self._widened((effects.gradient @ inverse).T, held, of_across, by_propensity.T).T
        gradient, reached = np.hstack([effects.gradient, by_propensity]), np.r_[reached, size : size + count]

        def steps(used: Ints) -> Floats:
            """With only those of the propensities."""
            across, theirs = self._likely_across[:, held[used]], len(effects.coefficients) + used
            found = self._widened(self._steps, held[used], across, self._sums[held[used]])
            return (effects.gradient @ found[effects.coefficients] + gradient[:, theirs] @ found[size:]).T

        step, settled = steps(np.arange(count))
        # How far the estimates are from those under the prior that the errors assume.
        lean = step - representer @ np.append(self._score, self._sums[held, 0])
        root = representer * (self._noise / np.sqrt(np.append(self._possible, [self._most] * count)))
        unidentified, unseen = root @ root.T, self._process * effects.remainder
        of_noise = Estimates(
            effects.values + step,
            self._scores @ representer[:, :size].T + self._their_scores[:, held] @ representer[:, size:].T,
            effects.from_rows,
            self._noise * representer[:, reached] @ gradient.T - unidentified,
            unidentified,
            unseen,
            self._freedom,
            self._rows,
        )
        clear, likely = self._nearby.bias(
            effects.position,
            np.r_[:size, size + held],
            representer * self._information,
            of_noise.covariance,
            self._count,
            effects.shares,
        )
        removed = step - steps(np.flatnonzero(self._is_exact[held]))[0] - clear
        left = _STILL_CONFOUNDED * removed - (likely - clear)
        blurred = _SHARPER * effects.gradient @ self._by_prior[effects.coefficients]
        doubts = np.array([lean, effects.disagreement - settled, left, blurred])
        return replace(
            of_noise, values=of_noise.values - clear, unidentified=unidentified + unseen + doubts.T @ doubts
        )


def _held_heights(design: FullDesign, between: Collection[int]) -> Ints:
    """With the intercept. Shops or states have heights of their own, whatever they share with others."""
    sets = [span for at, span in enumerate(design.spans) if design.terms[at].marks_sets and at not in between]
    return np.r_[(0, *sets)]


def _priors(
    fit: MeanFit,
    design: FullDesign,
    information: Floats,
    heights: Ints,
    between: Collection[int],
    left: float,
) -> tuple[Floats, Floats]:
    """The variance of the fit's error in each coefficient: as is likely, and as is possible."""
    most = max(fit.spread, 1.0) ** 2
    across = information[heights]
    free = np.maximum(most, ratio(_FREE, np.diag(information)[heights]))
    factor = penalised_factor(across[:, heights], 1 / free)
    alone = np.diag(information) - np.square(linalg.solve_triangular(factor, across, trans="T")).sum(axis=0)
    likely = np.minimum(np.maximum(fit.prior, ratio(_INFLATION, alone.clip(0), np.inf)), most)
    # Slopes, steps and levels could be anything. What is smoothed is as large as the rows showed.
    possible, smoothed = np.full(design.size, most), np.arange(design.size) >= design.main.size
    for index, (term, span) in enumerate(zip(design.terms, design.spans, strict=True)):
        if term.role == "clock" or index in between:
            smoothed[span.start + term.n_slopes : span.stop] = True
        elif term.n_bends and term.role == "column":
            smoothed[span.stop - term.n_bends - 1 : span.stop] = True
    likely[heights] = possible[heights] = free
    shown = fit.prior + 1e-12
    # Where a number is missing its partners take up its effect, so those rows say little about either's own.
    products = slice(design.main.size, design.kernel_span.start)
    shown[products] = np.maximum(shown[products], (fit.products.stand_ins * fit.spread) ** 2)
    likely[smoothed], possible[smoothed] = left * shown[smoothed], shown[smoothed]
    likely[0] = possible[0] = 1e4 * most
    return likely, possible

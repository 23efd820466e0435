"""A penalised regression on a design, with each family's penalty chosen by restricted likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import expit, logit

from effectlens._fitting.crowding import Crowding
from effectlens._fitting.design import Design
from effectlens._fitting.penalised import PenalisedSystem, penalised_inverse
from effectlens._moments import ratio
from effectlens._types import Floats

Link: TypeAlias = Literal["identity", "logit", "log"]

# The prior SD of unsmoothed coefficients, in SDs of the target or on the link scale. It matters only where
# the data cannot tell columns apart.
_PRIOR_SD = {"identity": 10.0, "logit": 5.0, "log": 5.0}
LEAST_NOISE = 1e-6
# A family with this penalty is out of the fit.
MOST_PENALTY = 1e12
_LARGEST_MARGIN = 15.0
_REWEIGHTINGS = 15
_SMOOTHING_ROUNDS = 40
# A Gram matrix serves until the weights have moved by this share, overall or at some level or knot.
_STALE = 0.35
# On the link: the last step of a fit moves no level or knot further.
_SETTLED = 0.05
# Penalties creep toward their values, so a step in the direction of the last one is made this much longer.
_STRETCH = 2.0


def inverse_link(link: Link, margin: Floats) -> tuple[Floats, Floats]:
    """The mean and its derivative, which for these links is also the variance function."""
    if link == "identity":
        return margin, np.ones_like(margin)
    margin = np.clip(margin, -_LARGEST_MARGIN, _LARGEST_MARGIN)
    mean = expit(margin) if link == "logit" else np.exp(margin)
    return mean, mean * (1 - mean) if link == "logit" else mean


@dataclass(frozen=True)
class AdditiveFit:
    """Coefficients are for the target less `offset`, divided by `unit`."""

    design: Design
    target: Floats
    link: Link
    offset: float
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
    # By coefficient: how many times as noisy as on independent rows.
    crowding: Floats

    @cached_property
    def margin(self) -> Floats:
        return self.design.times(self.coefficients)

    @cached_property
    def covariance(self) -> Floats:
        return self.noise * penalised_inverse(self.gram, self.penalty)

    @cached_property
    def information(self) -> Floats:
        """Each row's weight in a least-squares step on the link."""
        return self.weights * inverse_link(self.link, self.margin)[1]

    @property
    def pearson_residuals(self) -> Floats:
        return ratio(self.weights * self.residuals / self.unit, np.sqrt(self.information))


def fit_additive(
    design: Design,
    target: Floats,
    link: Link,
    start: AdditiveFit | None = None,
    guess: Floats | None = None,
    sets: Crowding | None = None,
) -> AdditiveFit:
    """Rows with a NaN target or a far outlier get no weight. The target must vary.

    `start` is a fit of the same target on the first of this design's coefficients. `guess` has the prior
    variance at which the penalties of some others begin, and is NaN for the rest.
    """
    given, known = target, ~np.isnan(target)
    # A term is level beyond its knots, so an outlier's effect would be a residual that swamps all the rest.
    in_bulk = known & design.bulk
    known = in_bulk if in_bulk.any() and np.ptp(target[in_bulk]) else known
    weights = known.astype(float) if design.block.weights is None else design.block.weights * known
    average = float(np.average(target[known], weights=weights[known]))
    target = np.where(known, target, average)
    weights = weights * as_row_counts(weights, target - average)
    offset = average if link == "identity" else 0.0
    deviation = float(np.sqrt(np.average((target - average) ** 2, weights=weights)))
    unit = {"identity": deviation, "logit": 1.0, "log": average}[link]
    target, baseline = (target - offset) / unit, (average - offset) / unit
    fixed_noise = 1.0 if link == "logit" and np.isin(target[known], (0, 1)).all() else None

    penalty, level = np.ones(design.size), np.zeros(design.size)
    level[0] = logit(baseline) if link == "logit" else 0.0
    coefficients = level.copy()
    if start is None:
        middle = (target + baseline) / 2
        margin = target if link == "identity" else logit(middle) if link == "logit" else np.log(middle)
    else:
        margin, penalty = start.margin, penalty * np.sqrt(np.diag(start.gram)[0])
        penalty = penalty if guess is None else np.where(np.isnan(guess), penalty, start.noise / guess)
        penalty[: len(start.penalty)] = start.penalty
        coefficients[: len(start.penalty)] = start.coefficients
    of_gram, drift, crowding = np.zeros(len(weights)), 0.0, np.ones(len(design.pulls))
    for _ in range(_REWEIGHTINGS):
        mean, slope = inverse_link(link, margin)
        working_weights = weights * slope
        if drift > _STALE or np.abs(working_weights - of_gram).sum() > _STALE * working_weights.sum():
            gram = design.gram(working_weights, needed=penalty < MOST_PENALTY)
            if sets and not of_gram.any():
                crowding = sets.by_family(design, working_weights, gram)
            of_gram, gram_margin = working_weights, margin
        # The score is exact, so an old Gram matrix changes the steps but not where they lead.
        of_rows = of_gram * margin + weights * (target - mean)
        squares = weights @ ((target - mean) ** 2 / slope) + margin @ (2 * of_rows - of_gram * margin)
        # A coefficient that the Gram matrix leaves out would be infinite if it kept its moment.
        moment = design.moment(of_rows) * (gram.diagonal() > 0)
        # Amounts scatter more than counts where they are large, and those rows steer the fit.
        pearson = weights * (target - mean) ** 2 / slope
        excess = (
            ratio(pearson @ slope * weights.sum(), pearson.sum() * working_weights.sum())
            if link == "log"
            else 1
        )
        problem = _LeastSquares(
            design, gram, moment, float(squares), weights.sum(), max(float(excess), 1), crowding
        )
        before, previous = penalty, margin
        proposed, penalty, noise, freedom = problem.solve(penalty, _PRIOR_SD[link], fixed_noise)
        if link == "identity":
            coefficients, margin = proposed, design.times(proposed)
            break
        # Under a far larger penalty, any step would look like a gain on the last fit. Shrunk to that penalty,
        # the fit may lose the balance of its terms. The level alone is never far off.
        starts = np.array([coefficients, coefficients * np.sqrt(np.minimum(before / penalty, 1)), level])
        coefficients, margin = _descending(design, link, target, weights, penalty, starts, proposed)
        if not np.allclose(coefficients, proposed):
            # Penalties that ease as if the step had held run away where classes nearly separate.
            proposed, penalty, noise, freedom = problem.solve(
                np.maximum(before, penalty), _PRIOR_SD[link], fixed_noise, 1
            )
            coefficients, margin = _descending(design, link, target, weights, penalty, starts, proposed)
        drift, step = (
            _largest_move(design, of_gram / noise, margin - earlier) for earlier in (gram_margin, previous)
        )
        if step < _SETTLED and np.average((margin - previous) ** 2, weights=working_weights) < 1e-3:
            break
    mean = inverse_link(link, margin)[0]
    left = deviance(link, target, mean, weights) / deviance(
        link, target, np.full_like(mean, baseline), weights
    )
    return AdditiveFit(
        design,
        given,
        link,
        offset,
        unit,
        coefficients,
        explained=max(1 - left * (weights.sum() - 1) / max(weights.sum() - freedom, 1), 0.0),
        residuals=(target - mean) * unit * known,
        fitted=mean * unit,
        weights=weights,
        gram=gram,
        penalty=penalty,
        noise=noise,
        freedom=freedom,
        crowding=crowding[design.family_of],
    )


def _largest_move(design: Design, information: Floats, change: Floats) -> float:
    """The largest mean change at a level or knot, among those above a quarter of their standard error.

    A small level with a low rate has almost none of the weight, so no mean over all rows shows its moves.
    """
    totals, sums = design.hats.moments(np.column_stack([information, information * change])).T
    is_clear = sums**2 > totals / 16
    return float(np.abs(sums[is_clear] / totals[is_clear]).max(initial=0))


def _descending(
    design: Design, link: Link, target: Floats, weights: Floats, penalty: Floats, starts: Floats, end: Floats
) -> tuple[Floats, Floats]:
    """The coefficients and margins after Newton's step, taken from the best of some `starts`.

    It is halved while it raises the loss: one surprising row can throw it off without limit.
    """

    def loss(coefficients: Floats, margin: Floats) -> float:
        if link == "logit":
            misfit = np.logaddexp(0, margin) - target * margin
        else:
            misfit = np.exp(np.minimum(margin, 10 * _LARGEST_MARGIN)) - target * margin
        return float(weights @ misfit + penalty @ coefficients**2 / 2)

    *margins, reached = design.times(np.vstack([starts, end]).T).T
    losses = list(map(loss, starts, margins))
    start, margin = starts[np.argmin(losses)], margins[np.argmin(losses)]
    steps = (
        (start + share * (end - start), margin + share * (reached - margin)) for share in 0.5 ** np.arange(40)
    )
    return next((step for step in steps if loss(*step) <= min(losses)), (start, margin))


def as_row_counts(weights: Floats, deviations: Floats, counts: Floats | None = None) -> float:
    """The factor that makes weights count as many rows as they are worth.

    It is Kish's if they are unrelated to the target, and near 1 if they stand for unsampled non-events.
    """
    squares = (deviations / np.abs(deviations).max()) ** 2
    return float(weights @ squares / (weights**2 @ (squares if counts is None else squares / counts)))


@dataclass(frozen=True)
class _LeastSquares:
    design: Design
    gram: Floats
    moment: Floats
    sum_of_squares: float
    n_rows: float
    # How many times as large the noise is in the rows that weigh most.
    excess: float
    # And by family, how many times as large again.
    crowding: Floats

    def solve(
        self, penalty: Floats, prior_sd: float, fixed_noise: float | None, rounds: int = _SMOOTHING_ROUNDS
    ) -> tuple[Floats, Floats, float, float]:
        """Coefficients, penalties, noise variance and degrees of freedom, by Fellner-Schall updates."""
        settled, last = np.full(len(penalty), np.inf), np.zeros(len(penalty))
        family, pulls = self.design.family_of, self.design.pulls
        for remaining in reversed(range(rounds)):
            system = PenalisedSystem(self.gram, penalty)
            coefficients, freedom = system.solve(self.moment), system.freedom
            left = self.sum_of_squares - float(coefficients @ (2 * self.moment - self.gram @ coefficients))
            noise = fixed_noise or max(
                self.excess * left / max(self.n_rows - float(freedom.sum()), 1), LEAST_NOISE
            )
            if not remaining or np.abs(freedom - settled).sum() < max(
                0.08 * len(pulls), 0.03 * freedom.sum()
            ):
                break
            used, wiggle = (np.bincount(family, part, len(pulls)) for part in (freedom, coefficients**2))
            weight = noise * self.crowding * np.maximum(used + pulls, 1e-9) / np.maximum(wiggle, 1e-30)
            weight[0] = 0
            limits = noise / prior_sd**2, MOST_PENALTY
            step = np.log(weight.clip(*limits)[family] / penalty)
            stretch = np.where((step * last > 0) & (np.abs(step) < 1), _STRETCH, 1.0)
            settled, last, penalty = freedom, step, (penalty * np.exp(stretch * step)).clip(*limits)
        return coefficients, penalty, float(noise), float(freedom.sum())


def deviance(link: Link, target: Floats, mean: Floats, weights: Floats) -> float:
    if link == "identity":
        return float(weights @ (target - mean) ** 2)
    rest = _surprise(1 - target, 1 - mean) if link == "logit" else mean - target
    return float(weights @ (_surprise(target, mean) + rest))


def _surprise(target: Floats, mean: Floats) -> Floats:
    """SciPy's `rel_entr`, which takes several times as long."""
    return target * np.log(target / mean + (target == 0))

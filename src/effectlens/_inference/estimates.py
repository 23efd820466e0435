"""Estimates, and everything that is inferred from them. No other code makes or widens an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from effectlens._moments import ratio
from effectlens._types import Bools, Floats

LEVEL = 0.95
_DRAWS = 2000
# An error of this share of a gap makes an interval reach across it, with room for the errors at its far side.
_OF_GAP = 0.65
# A direction stands out if it has this many times the usual variance, which is among so many of the largest.
_STANDS_OUT, _LEADING = 4.0, 9
_OPEN = ("expected", "unidentified", "detail")


@dataclass(frozen=True)
class Estimates:
    """Some linear readouts of the true mean, with all that their covariance needs."""

    values: Floats
    # Batches x estimates: each batch's part in the error from the noise in y, and from which rows there are.
    from_noise: Floats
    from_rows: Floats
    # Estimates x estimates: the first of those if the noise is as the link implies, and what no rows show.
    expected: Floats
    unidentified: Floats
    # The part of that which is fine detail in the effect itself, and so is 0 if there is none.
    detail: Floats
    freedom: float
    # How many rows of equal weight would give the same variance.
    rows: float
    # For each, the number of independent estimates that it was in effect picked from.
    rivals: Floats | float = 1.0

    def combined(self, weights: Floats) -> "Estimates":
        """`weights` is new estimates x these. One that needs a NaN is NaN."""
        return Estimates(
            weighted_sums(weights, self.values),
            self.from_noise @ weights.T,
            self.from_rows @ weights.T,
            weights @ self.expected @ weights.T,
            weights @ self.unidentified @ weights.T,
            weights @ self.detail @ weights.T,
            self.freedom,
            self.rows,
        )

    def less(self, other: "Estimates") -> "Estimates":
        """The difference from those of other rows, which may share clusters with these."""
        return Estimates(
            self.values - other.values,
            _less(self.from_noise, other.from_noise),
            _less(self.from_rows, other.from_rows),
            self.expected + other.expected,
            self.unidentified + other.unidentified,
            self.detail + other.detail,
            min(self.freedom, other.freedom),
            self.rows + other.rows,
        )

    def mixed(self, other: "Estimates", is_own: Bools) -> "Estimates":
        """These where `is_own`, and elsewhere the other's, whose errors have other sources."""
        own, rest = self.combined(np.diag(is_own * 1.0)), other.combined(np.diag(1.0 - is_own))
        return replace(
            own,
            values=np.where(is_own, self.values, other.values),
            from_noise=np.vstack([own.from_noise, rest.from_noise]),
            from_rows=np.vstack([own.from_rows, rest.from_rows]),
            **{name: getattr(own, name) + getattr(rest, name) for name in _OPEN},
        )

    def or_else(self, other: "Estimates") -> "Estimates":
        """These, widened to hold the other's intervals, since either may be the right one."""
        gaps = np.nan_to_num(other.values - self.values) * _OF_GAP
        added = _beyond(other.covariance, self.covariance) + np.outer(gaps, gaps)
        return replace(self, unidentified=self.unidentified + added)

    def settled(self, noise: float) -> "Estimates | None":
        """With the least certain directions shrunk to a usual variance, or None if none stands out.

        That is no less than a mean's, if each row has this `noise`: below it, smoothing has set the variance.
        """
        variances, directions = np.linalg.eigh(self.covariance)
        variances = variances.clip(0)
        leading = variances[variances >= 1e-12 * variances[-1]][-_LEADING:]
        usual = max(leading[(len(leading) - 1) // 2], float(ratio(noise**2, self.rows)))
        if not variances[-1] > _STANDS_OUT * usual:
            return None
        return self.combined(np.sqrt(usual / np.maximum(variances, usual))[:, None] * directions.T)

    @cached_property
    def covariance(self) -> Floats:
        seen = self.from_noise.T @ self.from_noise
        # The residuals' own scatter is the better guide, but it is too small where few rows set it.
        return seen + _beyond(self.expected, seen) + self.from_rows.T @ self.from_rows + self.unidentified

    @property
    def std_errors(self) -> Floats:
        return np.where(np.isnan(self.values), np.nan, np.sqrt(np.maximum(np.diag(self.covariance), 0)))

    @cached_property
    def _freedoms(self) -> Floats:
        """Satterthwaite's: a variance that a few batches make up is itself uncertain."""
        parts = ratio(self.from_noise**2, np.diag(self.covariance))
        unevenness = np.square(parts - parts.sum(axis=0) / (self.freedom + 1))[self.from_noise.any(axis=1)]
        return np.minimum(ratio(2.0, unevenness.sum(axis=0), np.inf), self.freedom).clip(1)

    def interval(self, level: float = LEVEL) -> tuple[Floats, Floats]:
        reach = errors_within(level ** (1 / self.rivals), self._freedoms) * self.std_errors
        return self.values - reach, self.values + reach

    def bounded(self, level: float, bound: float) -> tuple[Floats, Floats, Floats]:
        """Values and intervals, where no size past `bound` is possible.

        A value past it gives way to the middle of what its interval would allow if it lay at the bound.
        """
        reach = self.interval(level)[1] - self.values
        is_past, values = np.abs(self.values) >= bound, self.values.clip(-bound, bound)
        lower, upper = (values - reach).clip(-bound), (values + reach).clip(max=bound)
        return np.where(is_past, (lower + upper) / 2, values), lower, upper

    @property
    def p_values(self) -> Floats:
        alone = 2 * stdtr(self._freedoms, -np.abs(self.values) / np.maximum(self.std_errors, 1e-300))
        return -np.expm1(self.rivals * np.log1p(-np.minimum(alone, 1 - 1e-16)))

    @property
    def normal_covariance(self) -> Floats:
        factors = np.sqrt(widening(self._freedoms))
        return self.covariance * np.outer(factors, factors)

    def band(self) -> tuple[Floats, Floats]:
        """It holds all of them at once (the sup-t band)."""
        return replace(self, rivals=self._worth(np.eye(len(self.values)))).interval()

    def rivals_among(self, candidates: Floats, picked: Floats) -> tuple[float, Bools]:
        """What a readout pays for having been picked from these for its size, and which could have been.

        Only those count that could have taken its place (Zrnic and Fithian 2024).
        """
        readouts = np.vstack([candidates, picked])
        errors = np.sqrt(np.maximum(((readouts @ self.covariance) * readouts).sum(axis=1), 0))
        sizes, reach = np.abs(weighted_sums(readouts, self.values)), errors_within(LEVEL, np.inf) * errors
        could_lead = (sizes + reach)[:-1] >= sizes[-1] - reach[-1]
        return self._worth(candidates[could_lead]), could_lead

    def draws(self) -> Floats:
        """Draws x estimates: errors as they could be. They are the same in every call."""
        errors = np.nan_to_num(self.std_errors)
        variances, directions = np.linalg.eigh(ratio(self.covariance, np.outer(errors, errors)))
        # The symmetric root does not depend on the signs that the solver gives its vectors.
        root = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
        return _normal_draws(len(root)) @ root * errors

    def _worth(self, readouts: Floats) -> float:
        """How many independent estimates have a largest error like that of these readouts."""
        if len(readouts) < 2:
            return 1.0
        draws = self.draws()
        spreads = np.sqrt(np.maximum((readouts @ np.atleast_2d(np.cov(draws.T)) * readouts).sum(axis=1), 0))
        largest = np.quantile(np.abs(ratio(readouts, spreads[:, None]) @ draws.T).max(axis=0), LEVEL)
        return float(
            np.clip(ratio(-np.log(LEVEL), -np.log1p(-2 * ndtr(-largest) * (largest > 1))), 1, len(readouts))
        )

    @property
    def robustness(self) -> Floats:
        """Cinelli and Hazlett's (2020) robustness value, with the representer for the feature's residual.

        The estimate is f = |estimate| / sqrt(noise x sum of the squared representer x rows) in their units.
        """
        squared = self.values**2 / np.maximum(self.rows * np.diag(self.expected + self.unidentified), 1e-300)
        return 2 * np.sqrt(squared) / (np.sqrt(squared + 4) + np.sqrt(squared))


def errors_within(level: Floats | float, freedom: Floats | float) -> Floats:
    """How many standard errors an interval reaches to either side."""
    return np.where(np.isinf(freedom), ndtri((1 + level) / 2), stdtrit(freedom, (1 + level) / 2))


def widening(freedom: Floats | float) -> Floats:
    """What a variance is multiplied by, so that 1.96 standard errors reach as far as Student's t does."""
    return (errors_within(LEVEL, np.maximum(freedom, 1)) / errors_within(LEVEL, np.inf)) ** 2


def of_found_groups(groups: Sequence[Estimates], recurring: float) -> list[Estimates]:
    """What did not recur on other rows was the luck of the search for them, and may be in these too."""
    middle = np.mean([each.values for each in groups], axis=0)
    lucks = (
        np.nan_to_num(each.values - middle) * (1 - recurring) / errors_within(LEVEL, np.inf)
        for each in groups
    )
    return [
        replace(each, unidentified=each.unidentified + np.outer(luck, luck))
        for each, luck in zip(groups, lucks, strict=True)
    ]


def adding_to_zero(classes: Sequence[Estimates]) -> list[Estimates]:
    """The changes in every class's chance. The least certain gives way most."""
    variances = np.array([np.maximum(np.diag(each.covariance), 0) for each in classes])
    shares = ratio(variances, variances.sum(axis=0), 1 / len(classes))
    excess, noise = (sum(getattr(each, name) for each in classes) for name in ("values", "from_noise"))
    lefts = np.sqrt((1 - shares) / (1 - 1 / len(classes))).clip(max=1)
    return [
        replace(
            each,
            values=each.values - share * excess,
            from_noise=each.from_noise - share * noise,
            # What is open of one class, the others partly settle.
            **{name: getattr(each, name) * np.outer(left, left) for name in _OPEN},
        )
        for each, share, left in zip(classes, shares, lefts, strict=True)
    ]


def balanced(values: Floats, lower: Floats, upper: Floats) -> Floats:
    """Every class's change, adding up to 0 again after one was bounded. Each moves as its interval allows."""
    room = values - (lower if values.sum() > 0 else upper)
    return values - room * np.minimum(ratio(abs(values.sum()), abs(room.sum())), 1)


def weighted_sums(weights: Floats, values: Floats) -> Floats:
    """NaN only where a value that is needed is."""
    if np.isfinite(values).all():
        return weights @ values
    return np.where((weights[:, np.isnan(values)] != 0).any(axis=1), np.nan, weights @ np.nan_to_num(values))


def _beyond(wanted: Floats, covariance: Floats) -> Floats:
    """What a covariance lacks for no variance to be below the wanted one."""
    missing = np.sqrt(np.clip(1 - ratio(np.diag(covariance), np.diag(wanted), 1.0), 0, 1))
    return wanted * np.outer(missing, missing)


def _less(parts: Floats, others: Floats) -> Floats:
    """Mixed estimates have batches that the others lack."""
    difference = np.zeros((max(len(parts), len(others)), parts.shape[1]))
    difference[: len(parts)] = parts
    difference[: len(others)] -= others
    return difference


@lru_cache(4)
def _normal_draws(points: int) -> Floats:
    return np.random.default_rng(0).standard_normal((_DRAWS, points))

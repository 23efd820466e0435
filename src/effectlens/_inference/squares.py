"""The size of a whole effect: a sum of squares, freed of the noise that makes many estimates look large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammainc, gammaincc, stdtr

from effectlens._inference.estimates import Estimates, errors_within
from effectlens._moments import ratio
from effectlens._types import Floats

_CANDIDATES = 400
# Of a test's level, the share that goes to the first of two parts.
_FIRST_SHARE = 0.8


@dataclass(frozen=True)
class Square:
    """`value` is unbiased, so it can be below 0. The test is of a true 0."""

    value: float
    lower: float
    upper: float
    p_value: float
    # What a further part may add beyond its limit. That is a bias, and no error that others could offset.
    hidden: float = 0.0

    @classmethod
    def of_estimates(cls, readouts: Estimates, level: float, relative_error: float) -> "Square":
        """Of the sum of the squared readouts. Other rows would change it by the share `relative_error`.

        The interval has the sizes under which the sum that was seen is not surprising.
        """
        values, covariance = readouts.values, readouts.normal_covariance
        seen, total = float(values @ values), float(np.trace(covariance))
        if not total > 0:
            return cls(seen, seen, seen, float(seen == 0))
        noise = float(np.square(readouts.from_noise).sum() + np.square(readouts.from_rows).sum())
        along = values @ covariance @ values / seen if seen else total
        squares = np.linspace(0, np.sqrt(seen) + 8 * np.sqrt(total), _CANDIDATES) ** 2
        squares = np.union1d(squares, (np.sqrt(seen) + np.linspace(-5, 5, _CANDIDATES) * np.sqrt(total)) ** 2)
        squares = np.union1d(squares, seen * np.exp(np.linspace(-5, 5, _CANDIDATES) * min(relative_error, 1)))
        # A smaller effect has less detail to miss.
        detail, less = readouts.detail, 1 - ratio(squares, seen, 1.0).clip(max=1)
        along = along - less * ratio(values @ detail @ values, seen)
        spread = np.square(covariance).sum() - less * (
            2 * np.vdot(covariance, detail) - less * np.square(detail).sum()
        )
        variances = np.maximum(
            4 * squares * along + 2 * spread + (relative_error * squares) ** 2, 1e-12 * total**2
        )

        def gamma(offset: Floats | float) -> tuple[Floats, Floats]:
            means = np.maximum(squares + offset, 1e-300)
            return means**2 / variances, seen * means / variances

        above, tail = gammaincc(*gamma(total - less * np.trace(detail))), (1 - level) / 2
        upper = squares[gammainc(*gamma(noise)) >= tail].max(initial=0)
        # A sum that is small by chance rules out no more than the least certain direction does.
        upper = max(upper, np.linalg.eigvalsh(covariance)[-1]) + np.trace(readouts.unidentified)
        # Near 0 the upper limit cannot miss, so the lower one may take more, and agree with the test.
        allowed = tail * (1 + (2 * _FIRST_SHARE - 1) * np.exp(-squares / total))
        lower = min(squares[np.argmax(above >= allowed)], max(seen - noise, 0))
        return cls(seen - noise, float(lower), float(max(upper, seen - noise)), float(above[0]))

    @classmethod
    def of_mean(cls, mean: float, error: float, freedom: float, level: float) -> "Square":
        reach = float(errors_within(level, freedom)) * error
        return cls(mean, mean - reach, mean + reach, float(stdtr(freedom, -mean / error)) if error else 1.0)

    def tempered(self, readouts: Estimates, plausible: float) -> "Square":
        """What the rows leave open counts as far as a prior of that size would believe it."""
        variances, directions = np.linalg.eigh(readouts.unidentified - readouts.detail)
        variances = variances.clip(0)
        doubts = ratio(variances, variances + max(plausible**2, self.lower))
        noise = sum(
            np.square(part @ directions).sum(axis=0) for part in (readouts.from_noise, readouts.from_rows)
        )
        doubted = max(float(doubts @ ((readouts.values @ directions) ** 2 - noise)), 0)
        return replace(self, value=max(self.value - doubted, min(self.lower, self.value)))

    def at_least(self, smaller: Estimates, level: float, relative_error: float) -> "Square":
        """Given readouts whose sum is no larger. A level or a few far rows can leave only those certain."""
        part = Square.of_estimates(smaller, 1 - (1 - level) * (1 - _FIRST_SHARE), relative_error)
        chance = min(self.p_value, part.p_value * _FIRST_SHARE / (1 - _FIRST_SHARE))
        if not part.lower > self.lower:
            return replace(self, p_value=chance)
        value = max(self.value, part.value)
        return Square(value, part.lower, max(self.upper, value), chance)

    def at_most(self, bound: float) -> "Square":
        """For a bound on the root. The further past it, the less a size is believed."""
        if self.value <= bound**2:
            return replace(self, upper=min(self.upper, bound**2))
        lower = max(bound - math.sqrt(self.value) + math.sqrt(max(self.lower, 0)), 0)
        if not lower:
            return Square(0.0, 0.0, bound**2, 1.0)
        return Square(max(bound**4 / self.value, lower**2), lower**2, bound**2, self.p_value)

    def plus(self, lesser: "Square") -> "Square":
        """With a further, independent part (Zou and Donner's limits)."""
        parts = [(max(s.value, 0), max(s.lower, 0), max(s.upper, 0)) for s in (self, lesser)]
        total = sum(value for value, _, _ in parts)
        below, above = (math.hypot(*(part[0] - part[side] for part in parts)) for side in (1, 2))
        chance = min(self.p_value / _FIRST_SHARE, lesser.p_value / (1 - _FIRST_SHARE), 1)
        return Square(total, total - below, total + above + lesser.hidden, chance)


def weighted_total(squares: Sequence[Square], weights: Sequence[float], level: float) -> Square:
    """Its limits and its test hold however the parts depend on each other."""
    ends = np.array([(square.value, square.lower, square.upper) for square in squares]).clip(0)
    chance = min(len(squares) * min(square.p_value for square in squares), 1)
    value, lower, upper = (np.array(weights) @ ends).tolist()
    return Square(value, lower * (chance < 1 - level), upper, chance)

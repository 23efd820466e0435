"""From raw scores to predictions. Outputs are on the last axis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from effectlens._types import Floats


def logistic(raw: Floats) -> Floats:
    odds_against = np.negative(raw)
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def softmax(raw: Floats) -> Floats:
    odds = raw - raw.max(axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def exponential(raw: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(raw)


def softplus(raw: Floats) -> Floats:
    return np.log1p(exponential(raw))


def signed_square(raw: Floats) -> Floats:
    return raw * np.abs(raw)


def mean_and_variance(raw: Floats) -> Floats:
    """From a mean and the log of a standard deviation."""
    return np.stack([raw[..., 0], exponential(2 * raw[..., 1])], axis=-1)


@dataclass(frozen=True)
class Link:
    # None is the identity.
    function: Callable[[Floats], Floats] | None = None
    # Multiplies the raw scores first.
    steepness: float = 1.0
    # Set for a function of other code that needs all the outputs.
    joins_outputs: bool = False

    @property
    def mixes_outputs(self) -> bool:
        return self.joins_outputs or self.function in (softmax, mean_and_variance)

    def __call__(self, raw: Floats) -> Floats:
        if self.function is None:
            return raw
        return self.function(raw if self.steepness == 1 else raw * self.steepness)

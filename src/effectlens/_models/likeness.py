"""Refusing a refit that is plainly another model than the user's."""

from typing import Any

import numpy as np

from effectlens._models.cloning import RefitRefused
from effectlens._models.fit_settings import boosters_in, lost_its_settings, rounds_used
from effectlens._models.wrappers import unwrap
from effectlens._types import Bools, Floats
from effectlens._yardsticks import CLEAR_OF_NOISE

_SIZE_FACTOR = 2
# A gap in squared error is plain above this share of y's variance, if it is clear of noise too.
_PLAIN_GAP = 0.15


def require_same_size(model: Any, refit: Any) -> None:
    rounds, other = ([rounds_used(part) or 0 for part in boosters_in(unwrap(m))] for m in (model, refit))
    if (
        rounds
        and other
        and max(np.mean(rounds), np.mean(other)) > _SIZE_FACTOR * min(np.mean(rounds), np.mean(other))
    ):
        raise RefitRefused.because("size", refit=round(np.mean(other)), model=round(np.mean(rounds)))


def require_same_fit(
    model: Any, y: Floats, predicted: Floats, refitted: Floats, trained: Bools, weights: Floats | None
) -> None:
    """`predicted` and `refitted` predict y, as rows x outputs. `trained` marks the rows that the refit saw.

    The model may have seen all of these rows or none. Either way a true refit does about as well or better on
    its training rows, and no better on the others.
    """
    weights = np.ones(len(y)) if weights is None else weights
    variance = np.average(((y - np.average(y, axis=0, weights=weights)) ** 2).sum(axis=1), weights=weights)
    excess = ((y - refitted) ** 2 - (y - predicted) ** 2).sum(axis=1)

    def is_plain(gaps: Floats, rows: Bools) -> bool:
        if rows.sum() < 2 or not variance:
            return False
        shares = weights[rows] / weights[rows].sum()
        mean = shares @ gaps[rows]
        error = np.linalg.norm(shares * (gaps[rows] - mean))
        return bool(mean > max(_PLAIN_GAP * variance, CLEAR_OF_NOISE * error))

    if is_plain(excess, trained):
        raise RefitRefused.because("fits_worse")
    if is_plain(-excess, ~trained):
        raise RefitRefused.because("fits_better")
    if is_plain(-excess, trained) and any(map(lost_its_settings, boosters_in(unwrap(model)))):
        raise RefitRefused.because("settings_lost")

"""Each kind of contrast as a ratio of two sums over a cell's rows.

A difference is the sum of the changes over the sum of the weights. A ratio sets the mean after the move
against the mean before it. An odds ratio is Mantel and Haenszel's, which equals a logistic model's and stays
finite when a prediction is 0 or 1. Ratios are accumulated as logs.
"""

from typing import Any

import numpy as np

from effectlens._moments import ratio
from effectlens._types import ContrastKind, Floats


def terms_of(kind: ContrastKind, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Each row's term in the numerator, and in the denominator."""
    if kind == "difference":
        return after - before, np.ones_like(after)
    return (after, before) if kind == "ratio" else (after * (1 - before), before * (1 - after))


def derivatives_of(kind: ContrastKind, before: Floats, after: Floats) -> list[tuple[Any, Any]]:
    """Of the numerator's term and, unless it is constant, the denominator's: in `before`, and in `after`."""
    if kind == "difference":
        return [(-1.0, 1.0)]
    return [(0.0, 1.0), (1.0, 0.0)] if kind == "ratio" else [(-after, 1 - before), (1 - after, -before)]


def cell_values(kind: ContrastKind, numerator: Floats, denominator: Floats) -> Floats:
    """NaN where a cell has no rows, or a ratio no positive terms."""
    values = ratio(numerator, denominator, np.nan)
    return values if kind == "difference" else np.log(np.where(values > 0, values, np.nan))

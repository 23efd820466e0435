"""A number's contrast per round step, and whether that is the same all along."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np

from effectlens._judgement.thresholds import STEEPER
from effectlens._results.contrasts import Contrast
from effectlens._results.curve import Curve
from effectlens._yardsticks import BEYOND_NOISE

_NUMBERS = ("model", "estimate", "std_error", "lower", "upper")


def per_step(contrast: Contrast, curve: Curve | None) -> Contrast | None:
    """The contrast shared out over 2 to 20 steps, so that it and its interval add up to the whole.

    `curve` tells whether the feature has whole values only.
    """
    is_number = isinstance(contrast.start, Real) and not isinstance(contrast.start, bool)
    if contrast.move not in ("range", "leg") or contrast.kind != "difference" or not is_number:
        return None
    span = float(contrast.end) - float(contrast.start)
    if not 0 < span < math.inf:
        return None
    step = 10.0 ** math.floor(math.log10(span / 2) + 1e-9)
    if not (np.array([contrast.start, contrast.end] if curve is None else curve.x, dtype=float) % 1).any():
        step = max(step, 1.0)
    if step >= span:
        return None
    shared = {
        name: whole * step / span for name in _NUMBERS if (whole := getattr(contrast, name)) is not None
    }
    return replace(contrast, move="step", step=step, **shared)


def uneven_halves(stepped: Contrast, reference: Curve) -> tuple[float, float, float] | None:
    """The middle, with the change per step below it and above it, if one is surely much the steeper."""
    x, start, end = reference.x.astype(float), float(stepped.start), float(stepped.end)
    middle = float(x[np.abs(x - (start + end) / 2).argmin()])
    if reference.std_error is None or not 0.2 <= (middle - start) / (end - start) <= 0.8:
        return None
    marks = np.array([start, middle, end])
    heights, errors = (np.interp(marks, x, values) for values in (reference.estimate, reference.std_error))
    below, above = np.diff(heights) / np.diff(marks)
    # This bound holds however the heights' errors are correlated.
    noise = ((errors[:-1] + errors[1:]) / np.diff(marks)).sum()
    flatter, steeper = sorted(map(abs, (below, above)))
    if abs(above - below) > BEYOND_NOISE * noise and steeper > STEEPER * flatter:
        return middle, float(below * stepped.step), float(above * stepped.step)
    return None

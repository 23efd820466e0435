"""What contrasts say by themselves: whether the data show an effect, and how near the model's number is."""

import math
from collections.abc import Sequence

from effectlens._judgement.thresholds import DIFFERENCE, FRACTION, NEAR
from effectlens._results.contrasts import Contrast, settled_size
from effectlens._results.diagnosis import Agreement


def signed(contrast: Contrast, value: float | None) -> float:
    """One of its numbers, on a scale where no effect is 0."""
    if value is None:
        return 0.0
    return value if contrast.kind == "difference" else math.log(max(value, 1e-300))


def is_clear(contrast: Contrast | None) -> bool:
    """Whether the data's interval leaves out no effect."""
    return contrast is not None and contrast.estimate is not None and settled_size(contrast) > 0


def show_effect(contrasts: Sequence[Contrast], least: float) -> bool:
    """Whether an interval stays `least` from zero, allowing that one of many does so by chance."""
    return any(
        contrast.p_value is not None
        and contrast.p_value < 0.05 / len(contrasts)
        and settled_size(contrast) > least
        for contrast in contrasts
    )


def is_inside(contrast: Contrast) -> bool:
    if contrast.model is None or contrast.lower is None or contrast.upper is None:
        return False
    return contrast.lower <= contrast.model <= contrast.upper


def agreement_on(contrast: Contrast | None, tolerance: float) -> Agreement:
    """It agrees inside the interval, or near the estimate: many rows make any interval narrow."""
    if contrast is None or contrast.model is None or contrast.estimate is None:
        return "unknown"
    model, data = signed(contrast, contrast.model), signed(contrast, contrast.estimate)
    if is_inside(contrast) or abs(model - data) <= NEAR * tolerance * abs(data):
        return "agrees"
    return "same_direction" if model * data > FRACTION * data**2 else "differs"


def is_reversed(contrast: Contrast) -> bool:
    """Whether the rows plainly differ the other way from the data's clear estimate."""
    raw, estimate = signed(contrast, contrast.raw), signed(contrast, contrast.estimate)
    return is_clear(contrast) and raw * estimate < -DIFFERENCE * estimate**2

"""A model's curve as a share of the true one, from a reference that is noisy.

Regressing the curve m on the reference r reads low, because of r's noise. The slope b of r on m is linear in
r, so it is unbiased and its error is known. With `misfit` the square of what r has beyond b m and its noise,

    size = <m, truth> / <truth, truth> = b <m, m> / (b^2 <m, m> + misfit),

which is 1 / b for a curve of the right shape.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from effectlens._answers.curves import ReferenceCurve
from effectlens._judgement.point_weights import PointWeights
from effectlens._moments import ratio
from effectlens._types import Floats
from effectlens._yardsticks import BEYOND_NOISE

_NORMAL_SCORES = ndtri((np.arange(1000) + 0.5) / 1000)


@dataclass(frozen=True)
class Size:
    estimate: float
    # Equally likely sizes.
    plausible: Floats
    # The curve's correlation with the truth, as high as the reference's noise allows.
    likeness: float
    # Whether the noise leaves room for the curve to be the truth.
    could_be_true: bool

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.plausible, [0.025, 0.975]).tolist()
        return low, high

    def chance_within(self, tolerance: float) -> float:
        return float(np.mean(np.abs(self.plausible - 1) <= tolerance))


def size_of(
    curve: Floats,
    reference: ReferenceCurve,
    weighting: PointWeights,
    sampling: float = 0.0,
    least: float = 0.0,
) -> Size:
    """`sampling` is the curve's own error, where it comes from a sample of the rows.

    The gap to a true curve with less than the `least` amplitude counts as a share of that.
    """
    root = np.sqrt(weighting.weights)
    model, data = (weighting.centred(values) * root for values in (curve, reference.estimate))
    length = float(np.linalg.norm(model))
    direction, errors = ratio(model, length), weighting.weighted(reference.covariance)
    along, error = direction @ data, np.sqrt(np.maximum(direction @ errors @ direction, 0))
    error = np.hypot(error, along * ratio(sampling, length))
    across = np.eye(len(model)) - np.outer(direction, direction)
    noise = across @ errors @ across
    beyond = data @ across @ data - np.trace(noise)
    misfit = max(beyond - BEYOND_NOISE * np.sqrt(2 * (noise**2).sum()), 0)

    def size(projection: Floats) -> Floats:
        square = projection**2 + misfit
        gap = ratio(projection * length, square) - 1
        return 1 + gap * ratio(np.sqrt(square), least, 1.0).clip(max=1)

    likeness = float(ratio(along, np.sqrt(along**2 + misfit)))
    could_be_true = bool(not misfit and abs(along - length) < BEYOND_NOISE * error)
    return Size(
        float(size(along)),
        size(along + error * _NORMAL_SCORES),
        likeness,
        could_be_true,
    )

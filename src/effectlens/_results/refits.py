"""What models refitted on resampled rows show of one feature."""

from collections.abc import Mapping
from dataclasses import dataclass

from effectlens._results.curve import Curve
from effectlens._results.frozen import Frozen
from effectlens._types import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class LossChange(Frozen):
    """How much the held-out loss of a refit rises when a feature is taken away."""

    # "squared_error" or "log_loss".
    metric: str
    baseline: float
    change: float
    std_error: float

    @property
    def relative(self) -> float:
        return self.change / self.baseline if self.baseline > 0 else float("nan")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Refits(Frozen):
    """One feature's curves from models refitted on resampled rows. Each mapping is by method, "pd" and "ale".

    Attributes
    ----------
    curves : mapping of tuples of Curve
        One per refit, all on the same rows and points.
    slopes, slope_range, slope_interval : mappings
        Each refit's slope, their lowest and highest, and a 95% interval corrected for the overlap between
        the samples. Empty for categories.
    lower, upper : mappings of ndarray of shape (points,)
        That interval for the centred curve.
    """

    curves: Mapping[str, tuple[Curve, ...]]
    slopes: Mapping[str, Floats]
    slope_range: Mapping[str, tuple[float, float]]
    slope_interval: Mapping[str, tuple[float, float]]
    lower: Mapping[str, Floats]
    upper: Mapping[str, Floats]

    def __repr__(self) -> str:
        return f"Refits({len(self.curves['ale'])} models, slope_range={dict(self.slope_range)})"

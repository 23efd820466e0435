"""Everything that was measured for one feature and output, and the quantities that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectlens._analysis.additive.curves import TermCurve
from effectlens._analysis.dependence.search import Dependence
from effectlens._analysis.diagnosis import thresholds
from effectlens._analysis.diagnosis.point_weights import PointWeights, at_points_of, central_weights
from effectlens._messages import Message
from effectlens._moments import ratio
from effectlens._results.curve import Curve, central_points
from effectlens._types import Floats

_DRAWS = 1000


def is_clear(score: float, amplitude: float) -> bool:
    """Whether a fitted effect is real: well beyond chance or, as a tiny share of the scale, beyond doubt."""
    return score > (
        thresholds.BEYOND_DOUBT if amplitude < thresholds.WORTH_TESTING else thresholds.CLEAR_OF_NOISE
    )


@dataclass(frozen=True)
class Measurements:
    """Arrays are at ALE's points."""

    # By method, as the user gets them.
    curves: Mapping[str, Curve]
    # PD and ICE computed at ALE's points, since interpolating would blur steps.
    ice_at_edges: Curve
    # ALE with half and with twice the bins, where that gives other edges.
    other_bins: tuple[Curve, ...]
    # Weights for all the rows.
    everywhere: PointWeights
    # The standard deviation of the predictions, against which an effect is large or small.
    scale: float
    dependence: Dependence | None
    additive: TermCurve | None
    reference: TermCurve | None
    # Why there is no reference.
    obstacle: Message | None
    # How much higher the target is when the number is missing, and the standard error of that.
    missing_in_data: tuple[float, float] | None
    # Whether the target shows interactions, between any of the columns.
    data_interact: bool
    # Whether this feature is in one that the model has missed.
    in_missed_interaction: bool
    seed: int
    # By method, a curve per refit.
    refits: Mapping[str, tuple[Curve, ...]] | None = None

    @property
    def ale(self) -> Curve:
        return self.curves["ale"]

    @property
    def varies(self) -> bool:
        return len(self.ale.x) > 1

    @cached_property
    def central(self) -> PointWeights:
        return central_weights(self.ale, self.everywhere)

    def values(self, method: str) -> Floats:
        if method == "pd":
            return self.ice_at_edges.estimate
        return at_points_of(self.ale, self.curves[method])

    @cached_property
    def _amplitudes(self) -> dict[str, float]:
        return {method: self.central.amplitude(self.values(method)) for method in ("pd", "ale")}

    def amplitude(self, method: str) -> float:
        return self._amplitudes[method]

    def sampling_error(self, method: str) -> float:
        curve = self.curves[method]
        error = curve.std_error if curve.centered_error is None else curve.centered_error
        return self.central.rms(at_points_of(self.ale, curve, error))

    def share_of_scale(self, amount: float) -> float:
        return float(ratio(amount, self.scale))

    @property
    def strength(self) -> float:
        return 0.0 if self.dependence is None else self.dependence.strength

    @cached_property
    def extrapolation(self) -> float | None:
        central = central_points(self.curves["pd"])
        return (
            None
            if self.dependence is None or not central.any()
            else float(self.dependence.off_data[central].mean())
        )

    @cached_property
    def pd_ale_distance(self) -> float:
        """As a share of the larger of the two."""
        gap = self.central.amplitude(self.values("pd") - self.values("ale"))
        return float(ratio(gap, max(self.amplitude("pd"), self.amplitude("ale"))))

    @cached_property
    def recommended(self) -> str:
        """PD is the less noisy, and is what ALE estimates when the feature is independent."""
        off_data = (self.extrapolation or 0) > thresholds.EXTRAPOLATION
        differs = (
            self.strength > thresholds.DEPENDENCE and self.pd_ale_distance > thresholds.SLIGHT_DIFFERENCE
        )
        # PD's grid stops short of the tails.
        in_tails = self.central is self.everywhere and self.amplitude("ale") > 2 * self.central.amplitude(
            at_points_of(self.ale, self.curves["pd"])
        )
        if off_data or in_tails:
            return "ale"
        if not differs:
            return "pd"
        # Both stay on the data, and ALE also sums up the bumps of an overfitted model. The data decide.
        of_pd, of_ale = (self.size(self.values(method)) for method in ("pd", "ale"))
        closer = of_pd is not None and of_ale is not None and abs(of_pd - 1) < abs(of_ale - 1)
        return "pd" if closer else "ale"

    @property
    def curve(self) -> Floats:
        return self.values(self.recommended)

    @cached_property
    def missing_shift(self) -> float:
        """How much higher the predictions are when the number is missing."""
        curve = self.curves["pd"]
        if curve.missing is None or curve.kind == "category" or not len(curve.x):
            return 0.0
        return float(curve.missing - self.everywhere.weights @ at_points_of(self.ale, curve))

    def missing_importance(self, shift: float) -> float:
        """The standard deviation over the rows of a shift in those that lack the number."""
        share = self.curves["pd"].n_missing / self.curves["pd"].n_rows
        return float(abs(shift) * np.sqrt(share * (1 - share)))

    @cached_property
    def curve_importance(self) -> float:
        present = 1.0 if self.ale.kind == "category" else 1 - self.ale.n_missing / self.ale.n_rows
        return self.everywhere.amplitude(self.curve) * float(np.sqrt(present))

    @property
    def importance(self) -> float:
        return float(np.hypot(self.curve_importance, self.missing_importance(self.missing_shift)))

    @cached_property
    def row_spread(self) -> float:
        individual = self.ice_at_edges.individual
        assert individual is not None
        return self.central.amplitude(individual - individual.mean(axis=0))

    @cached_property
    def refit_values(self) -> Floats:
        """Refits x points: the recommended curve."""
        assert self.refits is not None
        return np.array([at_points_of(self.ale, curve) for curve in self.refits[self.recommended]])

    @cached_property
    def refit_variation(self) -> float | None:
        if self.refits is None:
            return None
        return self.central.rms(self.central.centred(self.refit_values).std(axis=0, ddof=1))

    @cached_property
    def reference_noise(self) -> float:
        assert self.reference is not None and self.reference.covariance is not None
        return self.central.noise(self.reference.covariance)

    @cached_property
    def reference_score(self) -> float:
        """How far the reference is from flat, in standard errors."""
        if self.reference is None or self.reference.covariance is None:
            return 0.0
        estimate, covariance = self.reference.estimate, self.reference.covariance
        return max(
            weighting.standard_errors(estimate, covariance) for weighting in (self.central, self.everywhere)
        )

    @cached_property
    def data_show_effect(self) -> bool:
        return self.reference is not None and is_clear(
            self.reference_score, self.share_of_scale(self.everywhere.amplitude(self.reference.estimate))
        )

    @cached_property
    def largest_effect(self) -> float:
        """The largest amplitude that the data allow, as a share of the scale."""
        assert self.reference is not None
        amplitude = self.central.amplitude(self.reference.estimate)
        return self.share_of_scale(amplitude + thresholds.BEYOND_NOISE * self.reference_noise)

    @cached_property
    def flat_below(self) -> float:
        """Below this amplitude a curve is too small to matter, or only a model's fit to noise."""
        if self.data_show_effect:
            return thresholds.NEGLIGIBLE * self.scale
        # A curve that noise has shaped is smaller than the scatter of the rows around it.
        scatter = self.share_of_scale(self.row_spread)
        if self.reference is None:
            return float(np.clip(scatter, thresholds.SMALL, thresholds.NOTICEABLE)) * self.scale
        hinted = self.reference_score > thresholds.BEYOND_NOISE
        most = (
            thresholds.NOTICEABLE if hinted else np.clip(scatter, thresholds.NOTICEABLE, thresholds.MATERIAL)
        )
        noise = thresholds.FITTED_NOISE * self.share_of_scale(self.reference_noise)
        return float(np.clip(noise, thresholds.SMALL, most)) * self.scale

    @cached_property
    def plausible_sizes(self) -> Floats:
        """The recommended curve's size against many curves that the data support."""
        assert self.reference is not None and self.reference.covariance is not None
        variances, directions = np.linalg.eigh(self.reference.covariance)
        # The symmetric root does not depend on the signs that the solver gives its vectors.
        root = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
        draws = np.random.default_rng(self.seed).standard_normal((_DRAWS, len(variances))) @ root
        return self.central.size(self.curve, self.reference.estimate + draws)

    @cached_property
    def size_interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.plausible_sizes, [0.025, 0.975]).tolist()
        return low, high

    def size(self, values: Floats) -> float | None:
        """As a share of the reference, if that is clear of zero."""
        if self.reference is None or not self.data_show_effect:
            return None
        return float(self.central.size(values, self.reference.estimate))

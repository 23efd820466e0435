"""Everything that was measured for one feature and output, and the quantities that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectlens._answers.curves import ReferenceCurve
from effectlens._dependence.partners import DEPENDENT
from effectlens._dependence.search import Dependence
from effectlens._judgement import thresholds
from effectlens._judgement.numbers import show_effect
from effectlens._judgement.point_weights import PointWeights, at_points_of, central_weights
from effectlens._judgement.size import Size, size_of
from effectlens._messages import Message
from effectlens._moments import ratio
from effectlens._results.contrasts import Contrast, leading, settled_size
from effectlens._results.curve import Curve, central_points
from effectlens._results.diagnosis import Finding
from effectlens._types import Floats, Ints, Label
from effectlens._yardsticks import BEYOND_DOUBT, BEYOND_NOISE, CLEAR_OF_NOISE

# PD and ALE that are closer than this share of their size are one curve.
_SAME_CURVE = 0.03


def is_clear(score: float, amplitude: float) -> bool:
    """Whether a fitted effect is real: well beyond chance or, as a tiny share of the scale, beyond doubt."""
    return score > (BEYOND_DOUBT if amplitude < thresholds.SMALL else CLEAR_OF_NOISE)


@dataclass(frozen=True)
class Measurements:
    """Arrays are at ALE's points."""

    # By method, as the user gets them.
    curves: Mapping[str, Curve]
    # ALE with half and with twice the bins, where that gives other edges.
    other_bins: tuple[Curve, ...]
    # Weights for all the rows.
    everywhere: PointWeights
    # The standard deviation of the predictions, against which an effect is large or small.
    scale: float
    # The same without what the model has overfitted: against it, an effect is ruled out.
    true_scale: float
    dependence: Dependence | None
    reference: ReferenceCurve | None
    # Why the data give no answer.
    obstacle: Message | None
    contrasts: tuple[Contrast, ...]
    # The SD of the feature's interactions in the data.
    interaction: float
    independence: Finding
    # The columns without which it never moves.
    tied_to: tuple[Label, ...]
    # Whether it is computed from the target.
    is_leak: bool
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
        curve = self.curves[method]
        if method != "pd" or curve.kind == "category" or np.isin(self.ale.x, curve.x).all():
            return at_points_of(self.ale, curve)
        # Between and beyond PD's points, ALE knows where the steps are.
        gap = curve.estimate - at_points_of(curve, self.ale)
        return self.ale.estimate + at_points_of(self.ale, curve, gap)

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
        curve = self.curves["pd"]
        central = central_points(curve)
        if self.dependence is None or not central.any():
            return None
        return float(self.dependence.off_data[central].mean())

    @cached_property
    def pd_ale_gap(self) -> float:
        return self.central.amplitude(self.values("pd") - self.values("ale"))

    @cached_property
    def pd_ale_noise(self) -> float:
        """The gap that sampling alone would give."""
        return float(np.hypot(self.sampling_error("ale"), self.sampling_error("pd")))

    @cached_property
    def pd_ale_distance(self) -> float:
        """The gap as a share of the larger of the two."""
        return float(ratio(self.pd_ale_gap, max(self.amplitude("pd"), self.amplitude("ale"))))

    @cached_property
    def recommended(self) -> str:
        """PD is the less noisy, and is what ALE estimates when the feature is independent."""
        off_data = (self.extrapolation or 0) > thresholds.EXTRAPOLATION
        beyond_noise = self.pd_ale_gap > BEYOND_NOISE * self.pd_ale_noise
        by_dependence = self.strength > DEPENDENT or beyond_noise
        differs = by_dependence and self.pd_ale_distance > _SAME_CURVE
        # PD's points stop short of the tails.
        in_tails = self.central is self.everywhere and self.amplitude("ale") > 2 * self.central.amplitude(
            at_points_of(self.ale, self.curves["pd"])
        )
        return "ale" if off_data or differs or in_tails else "pd"

    @property
    def curve(self) -> Floats:
        return self.values(self.recommended)

    @cached_property
    def missing_importance(self) -> float:
        """The standard deviation over the rows of the shift in those that lack the number."""
        curve = self.curves["pd"]
        if curve.missing is None or curve.kind == "category" or not len(curve.x):
            return 0.0
        shift, share = (
            curve.missing - self.everywhere.weights @ self.values("pd"),
            curve.n_missing / curve.n_rows,
        )
        return float(abs(shift) * np.sqrt(share * (1 - share)))

    @cached_property
    def curve_importance(self) -> float:
        present = 1.0 if self.ale.kind == "category" else 1 - self.ale.n_missing / self.ale.n_rows
        return self.everywhere.amplitude(self.curve) * float(np.sqrt(present))

    @property
    def importance(self) -> float:
        return float(np.hypot(self.curve_importance, self.missing_importance))

    @cached_property
    def row_spread(self) -> float:
        ice = self.curves["ice"]
        assert ice.individual is not None
        deviations = ice.individual - ice.individual.mean(axis=0)
        if ice.kind != "category" and len(ice.x):
            deviations = deviations @ np.array(
                [at_points_of(self.ale, ice, unit) for unit in np.eye(len(ice.x))]
            )
        return self.central.amplitude(deviations)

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
    def of_values(self) -> tuple[Contrast, ...]:
        return tuple(contrast for contrast in self.contrasts if contrast.move != "missing")

    @cached_property
    def of_missing(self) -> Contrast | None:
        return next((contrast for contrast in self.contrasts if contrast.move == "missing"), None)

    def matters(self, contrast: Contrast) -> bool:
        """Whether its interval, or without one the model's number, is clear of zero by a margin."""
        return self.share_of_scale(settled_size(contrast)) > thresholds.SMALL

    @cached_property
    def contrast(self) -> Contrast | None:
        return leading(self.contrasts) if self.contrasts else None

    @cached_property
    def reference_noise(self) -> float:
        assert self.reference is not None
        return self.central.noise(self.reference.covariance)

    @cached_property
    def data_show_effect(self) -> bool:
        """By the curve as a whole, or by a contrast that matters."""
        if self.reference is None:
            return False
        estimate, covariance = self.reference.estimate, self.reference.covariance
        score = max(
            weights.standard_errors(estimate, covariance) for weights in (self.central, self.everywhere)
        )
        amplitude = self.share_of_scale(self.everywhere.amplitude(estimate))
        by_curve = amplitude > thresholds.NEGLIGIBLE and is_clear(score, amplitude)
        # A rare level adds little to the amplitude, however far it moves its own rows.
        clear = max((abs(c.estimate) for c in self.of_values if c.estimate and settled_size(c)), default=0)
        chance = min(
            (c.p_value * len(self.of_values) for c in self.of_values if c.p_value is not None), default=1
        )
        is_sure = score > CLEAR_OF_NOISE or chance < 1 - thresholds.SURE
        by_curve |= self.share_of_scale(clear) > thresholds.NOTICEABLE and is_sure
        return by_curve or show_effect(self.of_values, thresholds.SMALL * self.scale)

    @property
    def interacts(self) -> bool:
        return self.share_of_scale(self.interaction) > thresholds.MATERIAL

    @property
    def rules_out_effect(self) -> bool:
        # A column with one value and gaps has no curve that could.
        is_possible = self.reference is None or (
            self.largest_effect > thresholds.MATERIAL or self.possible_rise(1) > thresholds.RULED_OUT
        )
        first = leading(self.of_values) if self.of_values else None
        shown = abs(first.estimate or 0) if first and settled_size(first) > 0 else 0.0
        is_shown = self.share_of_scale(shown) > thresholds.MATERIAL
        return not (is_possible or is_shown or any(map(self.matters, self.of_values)))

    @cached_property
    def largest_effect(self) -> float:
        """The largest amplitude that the data allow, as a share of the scale."""
        assert self.reference is not None
        amplitude = self.central.amplitude(self.reference.estimate)
        return self.share_of_scale(amplitude + self.reference_noise)

    @cached_property
    def _middle(self) -> Ints:
        """The points that span the middle 80% of the rows: in order, or for levels by their effect."""
        assert self.reference is not None
        estimate = self.reference.estimate
        order = np.argsort(estimate) if self.ale.kind == "category" else np.arange(len(estimate))
        first, last = self.everywhere.weights[order].cumsum().searchsorted([0.1, 0.9])
        return order[first : last + 1] if first < last else order

    def possible_rise(self, errors: float) -> float:
        """Over the middle or to the best known level, plus some standard errors, over the true scale."""
        assert self.reference is not None
        known = [(c.std_error, c.estimate) for c in self.of_values if c.std_error and c.estimate]
        if self.ale.kind == "category" and known:
            error, rise = min(known)
        else:
            ends, signs = self._middle[[0, -1]], np.array([-1, 1])
            rise = signs @ self.reference.estimate[ends]
            error = np.sqrt(max(signs @ self.reference.covariance[np.ix_(ends, ends)] @ signs, 0))
        return float(ratio(abs(rise) + errors * error, self.true_scale))

    @cached_property
    def flat_below(self) -> float:
        """Below this amplitude a curve is too small to matter, or only a model's fit to noise."""
        if self.data_show_effect:
            return thresholds.NEGLIGIBLE * self.scale
        # A curve that noise has shaped is smaller than the scatter of the rows around it.
        scatter = self.share_of_scale(self.row_spread)
        least, most = thresholds.SMALL, thresholds.NOTICEABLE
        if self.reference is not None:
            noise = CLEAR_OF_NOISE * self.share_of_scale(self.reference_noise)
            scatter, most = max(scatter, noise), thresholds.MATERIAL
        return float(np.clip(scatter, least, most)) * self.scale

    @property
    def is_flat(self) -> bool:
        """Of the model's curve."""
        # A rare flag adds little to the variance, however far it moves its own rows.
        steep = self.reference is None and any(
            abs(c.model or 0) > thresholds.LARGE * self.scale for c in self.of_values
        )
        return not steep and self.curve_importance <= self.flat_below

    def size_of(
        self, values: Floats, weighting: PointWeights | None = None, least: float = 0.0
    ) -> Size | None:
        """Against the data, if they show an effect."""
        if self.reference is None or not self.data_show_effect:
            return None
        curve = self.curves[self.recommended]
        sampling = (
            0.0
            if curve.budget_error is None
            else self.central.rms(at_points_of(self.ale, curve, curve.budget_error))
        )
        return size_of(values, self.reference, weighting or self.central, sampling, least)

    @cached_property
    def size(self) -> Size | None:
        return self.size_of(self.curve)

    @cached_property
    def size_of_rise(self) -> Size | None:
        """Of the rise over the middle 80% of the rows, which a reader quotes.

        Where the curve turns back, little rise is left, and its error is a share of half the curve's height.
        """
        if self.reference is None:
            return None
        ends = np.bincount(self._middle[[0, -1]], minlength=len(self.curve)) / 2
        # An amplitude is half of a rise.
        least = np.ptp(self.reference.estimate[self._middle]) / 4
        return self.size_of(self.curve, PointWeights(ends), least)

"""The checks. Each turns the measurements of one feature into a finding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from effectlens._dependence.partners import DEPENDENT
from effectlens._judgement import thresholds
from effectlens._judgement.measurements import Measurements
from effectlens._judgement.point_weights import PointWeights, at_points_of
from effectlens._messages import Message, message
from effectlens._moments import ratio
from effectlens._results.curve import as_positions
from effectlens._results.diagnosis import CODES, Finding
from effectlens._results.together import NEAR_DUPLICATE
from effectlens._types import Label
from effectlens._yardsticks import BEYOND_NOISE, CLEAR_OF_NOISE, ROWS_FOR_MEAN


def run_checks(measured: Measurements, peers: Sequence[Measurements], group_by: Label) -> tuple[Finding, ...]:
    """In the order of `CODES`, but for the last. `peers` are all the features of the same output."""
    if not measured.varies:
        return tuple(_skipped(code, message("findings.constant")) for code in CODES[:-1])
    return (
        dependent(measured),
        extrapolation(measured),
        pd_ale_disagree(measured),
        model_data_disagree(measured),
        association_reversed(measured),
        heterogeneous(measured, group_by),
        bin_sensitive(measured),
        unstable(measured),
        rank_swap(measured, peers),
        measured.independence,
    )


def _skipped(code: str, reason: Message | None) -> Finding:
    sentence = message("findings.skipped", reason=reason)
    return Finding(code=code, status="skipped", value=None, threshold=None, message=sentence)


def _judged(
    code: str, value: float, threshold: float, *, fired: bool | None = None, wording: str = "", **details: Any
) -> Finding:
    """By default a check fires when its value is above its threshold."""
    fired = value > threshold if fired is None else fired
    key = f"findings.{wording or code}" if fired else f"findings.{code}_ok"
    sentence = message(key, value=float(value), **details)
    status: Any = "warning" if fired else "ok"
    return Finding(code=code, status=status, value=float(value), threshold=float(threshold), message=sentence)


def _difference(measured: Measurements, gap: float, larger: float, noise: float) -> tuple[float, float]:
    """A gap as a share of the larger curve, and the share at which it is both material and beyond noise."""
    least = max(thresholds.DIFFERENCE * larger, BEYOND_NOISE * noise, measured.flat_below)
    return float(ratio(gap, larger)), float(ratio(least, larger, thresholds.DIFFERENCE))


def dependent(measured: Measurements) -> Finding:
    if measured.dependence is None:
        return _skipped("dependent", message("findings.few_rows"))
    partners = tuple(column.name for column in measured.dependence.partners)
    return _judged("dependent", measured.strength, DEPENDENT, partners=partners)


def extrapolation(measured: Measurements) -> Finding:
    if measured.extrapolation is None:
        return _skipped("extrapolation", message("findings.few_rows"))
    return _judged("extrapolation", measured.extrapolation, thresholds.EXTRAPOLATION)


def pd_ale_disagree(measured: Measurements) -> Finding:
    larger = max(measured.amplitude("pd"), measured.amplitude("ale"))
    value, threshold = _difference(measured, measured.pd_ale_gap, larger, measured.pd_ale_noise)
    return _judged("pd_ale_disagree", value, threshold, method=measured.recommended.upper())


def model_data_disagree(measured: Measurements) -> Finding:
    if measured.reference is None:
        return _skipped("model_data_disagree", measured.obstacle)
    if cannot_separate(measured):
        return _skipped("model_data_disagree", message("findings.inseparable"))
    weighting, reference = measured.central, measured.reference.estimate
    larger = max(weighting.amplitude(measured.curve), weighting.amplitude(reference))
    noise = np.hypot(measured.reference_noise, measured.sampling_error(measured.recommended))
    gap = measured.curve - reference
    # Every tree model's curve has bumps that a smooth reference lacks. They are not a disagreement.
    gap = gap if measured.ale.kind == "category" else weighting.trend(gap)
    # Nor may smoothing hide a real effect with many turns, of which the model has too little or too much.
    size = measured.size
    in_size = 0.0 if size is None else abs(1 - size.estimate) * weighting.amplitude(reference)
    value, threshold = _difference(measured, max(weighting.amplitude(gap), in_size), larger, noise)
    return _judged("model_data_disagree", value, threshold, method=measured.recommended.upper())


def cannot_separate(measured: Measurements) -> bool:
    """Whether the feature's partners leave its reference too uncertain to say anything."""
    if measured.reference is None or measured.strength <= NEAR_DUPLICATE or measured.data_show_effect:
        return False
    return measured.largest_effect > thresholds.MATERIAL


def association_reversed(measured: Measurements) -> Finding:
    weighting, marginal = measured.central, measured.values("marginal")
    amplitude = weighting.amplitude(measured.curve)
    value = float(weighting.size(marginal, measured.curve))
    # Each bin's mean has an error of its own, so they average out over the curve.
    noise = measured.sampling_error("marginal") * np.sqrt(weighting.weights.max())
    threshold = -max(thresholds.FRACTION, float(ratio(CLEAR_OF_NOISE * noise, amplitude)))
    opposed = weighting.correlation(marginal, measured.curve) < -thresholds.SAME_DIRECTION
    fired = value < threshold and opposed and amplitude > measured.flat_below
    return _judged("association_reversed", value, threshold, fired=fired)


def heterogeneity(measured: Measurements, *, explained: bool = True) -> tuple[float, float]:
    """The share of the rows' effects that the mean leaves unexplained, and where that matters."""
    mean = max(measured.amplitude("pd"), measured.amplitude("ale")) ** 2

    def share(spread: float, otherwise: float = 1.0) -> float:
        return float(ratio(spread**2, spread**2 + mean, otherwise))

    # A model's fit to noise scatters ICE too, so a spread that no column explains has to be larger.
    # One that is as large and is explained matters beside any mean.
    material, large = (share(floor * measured.scale) for floor in (thresholds.MATERIAL, thresholds.LARGE))
    threshold = (
        np.clip(thresholds.HETEROGENEITY, material, large)
        if explained
        else max(thresholds.HETEROGENEITY, large)
    )
    return share(measured.row_spread, 0.0), float(threshold)


def heterogeneous(measured: Measurements, group_by: Label) -> Finding:
    wording = "heterogeneous" if group_by is None else "heterogeneous_by"
    return _judged(
        "heterogeneous",
        *heterogeneity(measured, explained=group_by is not None),
        wording=wording,
        column=group_by,
    )


def bin_change(measured: Measurements) -> tuple[float, float]:
    """How much ALE moves with other numbers of bins, and how much it may."""
    ale, outcomes = measured.ale, [(0.0, thresholds.DIFFERENCE)]
    for other in measured.other_bins:
        # Only at shared edges: between them, fewer bins merely draw a coarser line.
        weights = measured.central.weights * np.isin(as_positions(ale.x), as_positions(other.x))
        weighting, values = PointWeights(ratio(weights, weights.sum())), at_points_of(ale, other)
        larger = max(weighting.amplitude(ale.estimate), weighting.amplitude(values))
        errors = [
            weighting.rms(at_points_of(ale, c, c.budget_error))
            for c in (ale, other)
            if c.budget_error is not None
        ]
        gap = weighting.amplitude(values - ale.estimate)
        outcomes.append(_difference(measured, gap, larger, float(np.linalg.norm(errors))))
    return max(outcomes, key=lambda outcome: outcome[0] / outcome[1])


def bin_sensitive(measured: Measurements) -> Finding:
    ale, (value, threshold) = measured.ale, bin_change(measured)
    rows = int(ale.count.min() if ale.kind == "category" else np.median(ale.count[1:]))
    if value <= threshold and rows < ROWS_FOR_MEAN:
        wording = "thin_levels" if ale.kind == "category" else "thin_bins"
        return _judged("bin_sensitive", rows, ROWS_FOR_MEAN, fired=True, wording=wording)
    return _judged("bin_sensitive", value, threshold)


def unstable(measured: Measurements) -> Finding:
    if measured.refit_variation is None:
        return _skipped("unstable", message("findings.needs_refits"))
    variation = measured.refit_variation * thresholds.FRESH_SAMPLES
    larger = max(measured.central.amplitude(measured.curve), variation)
    return _judged("unstable", *_difference(measured, variation, larger, 0.0))


def rank_swap(measured: Measurements, peers: Sequence[Measurements]) -> Finding:
    if len(peers) < 2:
        return _skipped("rank_swap", message("findings.needs_peers"))

    def clearly_above(upper: Measurements, lower: Measurements, method: str) -> bool:
        high, low = upper.amplitude(method), lower.amplitude(method)
        if high <= max((1 + thresholds.DIFFERENCE) * low, low + least):
            return False
        return high - low > BEYOND_NOISE * np.hypot(
            upper.sampling_error(method), lower.sampling_error(method)
        )

    # Only a feature with an effect worth ranking can be clearly above another.
    least = thresholds.SMALL * measured.scale
    ranked = max(measured.amplitude("pd"), measured.amplitude("ale")) > least
    swapped = tuple(
        peer.ale.feature
        for peer in (peers if ranked else ())
        for first, second in ((measured, peer), (peer, measured))
        if clearly_above(first, second, "pd") and clearly_above(second, first, "ale")
    )
    return _judged("rank_swap", len(swapped), 0, others=swapped)

"""The checks. Each turns the evidence on one feature into a finding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from effectlens._analysis.diagnosis import limits
from effectlens._analysis.diagnosis.evidence import Evidence
from effectlens._analysis.diagnosis.yardstick import Yardstick, at_points_of
from effectlens._messages import Message, message
from effectlens._moments import ratio
from effectlens._results.curve import as_positions
from effectlens._results.diagnosis import CODES, Finding
from effectlens._types import Label


def run_checks(evidence: Evidence, peers: Sequence[Evidence], group_by: Label) -> tuple[Finding, ...]:
    """In the order of `CODES`. `peers` are all the features of the same output."""
    if not evidence.varies:
        return tuple(_skipped(code, message("findings.constant")) for code in CODES)
    return (
        dependent(evidence),
        extrapolation(evidence),
        pd_ale_disagree(evidence),
        model_data_disagree(evidence),
        association_reversed(evidence),
        heterogeneous(evidence, group_by),
        bin_sensitive(evidence),
        unstable(evidence),
        rank_swap(evidence, peers),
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


def _difference(evidence: Evidence, gap: float, larger: float, noise: float) -> tuple[float, float]:
    """A gap as a share of the larger curve, and the share at which it is both material and beyond noise."""
    least = max(limits.DIFFERENCE * larger, limits.BEYOND_NOISE * noise, evidence.flat_below)
    return float(ratio(gap, larger)), float(ratio(least, larger, limits.DIFFERENCE))


def dependent(evidence: Evidence) -> Finding:
    if evidence.dependence is None:
        return _skipped("dependent", message("findings.few_rows"))
    partners = tuple(column.name for column in evidence.dependence.partners)
    return _judged("dependent", evidence.strength, limits.DEPENDENCE, partners=partners)


def extrapolation(evidence: Evidence) -> Finding:
    if evidence.extrapolation is None:
        return _skipped("extrapolation", message("findings.few_rows"))
    return _judged("extrapolation", evidence.extrapolation, limits.EXTRAPOLATION)


def pd_ale_disagree(evidence: Evidence) -> Finding:
    larger = max(evidence.amplitude("pd"), evidence.amplitude("ale"))
    assert evidence.ice_at_edges.centered_error is not None
    noise = np.hypot(
        evidence.sampling_error("ale"), evidence.yardstick.rms(evidence.ice_at_edges.centered_error)
    )
    value, threshold = _difference(evidence, evidence.pd_ale_distance * larger, larger, noise)
    return _judged("pd_ale_disagree", value, threshold, method=evidence.recommended.upper())


def model_data_disagree(evidence: Evidence) -> Finding:
    if evidence.reference is None:
        return _skipped("model_data_disagree", evidence.obstacle)
    if cannot_separate(evidence):
        return _skipped("model_data_disagree", message("findings.inseparable"))
    stick, reference = evidence.yardstick, evidence.reference.estimate
    larger = max(stick.amplitude(evidence.curve), stick.amplitude(reference))
    noise = np.hypot(evidence.reference_noise, evidence.sampling_error(evidence.recommended))
    gap = evidence.curve - reference
    # Every tree model's curve has bumps that a smooth reference lacks. They are not a disagreement.
    gap = gap if evidence.ale.kind == "category" else stick.trend(gap)
    # Nor may smoothing hide a real effect with many turns, of which the model has too little or too much.
    size = evidence.size(evidence.curve)
    in_size = 0.0 if size is None else abs(1 - size) * stick.amplitude(reference)
    value, threshold = _difference(evidence, max(stick.amplitude(gap), in_size), larger, noise)
    return _judged("model_data_disagree", value, threshold, method=evidence.recommended.upper())


def cannot_separate(evidence: Evidence) -> bool:
    """Whether the feature's partners leave its reference too uncertain to say anything."""
    if evidence.reference is None or evidence.strength <= limits.NEAR_DUPLICATE or evidence.data_show_effect:
        return False
    return evidence.largest_effect > limits.MATERIAL


def association_reversed(evidence: Evidence) -> Finding:
    stick, marginal = evidence.yardstick, evidence.values("marginal")
    amplitude = stick.amplitude(evidence.curve)
    value = float(stick.size(marginal, evidence.curve))
    # Each bin's mean has an error of its own, so they average out over the curve.
    noise = evidence.sampling_error("marginal") * np.sqrt(stick.weights.max())
    threshold = -max(limits.REVERSAL, float(ratio(limits.CLEAR_OF_NOISE * noise, amplitude)))
    opposed = stick.correlation(marginal, evidence.curve) < -limits.SAME_DIRECTION
    fired = value < threshold and opposed and amplitude > evidence.flat_below
    return _judged("association_reversed", value, threshold, fired=fired)


def heterogeneity(evidence: Evidence, *, explained: bool = True) -> tuple[float, float]:
    """The share of the rows' effects that the mean leaves unexplained, and where that matters."""
    mean = max(evidence.amplitude("pd"), evidence.amplitude("ale")) ** 2

    def share(spread: float, otherwise: float = 1.0) -> float:
        return float(ratio(spread**2, spread**2 + mean, otherwise))

    # A model's fit to noise scatters ICE too, so a spread that no column explains has to be larger.
    # One that is as large and is explained matters beside any mean.
    material, large = (share(floor * evidence.scale) for floor in (limits.MATERIAL, limits.LARGE))
    threshold = (
        np.clip(limits.HETEROGENEITY, material, large) if explained else max(limits.HETEROGENEITY, large)
    )
    return share(evidence.row_spread, 0.0), float(threshold)


def heterogeneous(evidence: Evidence, group_by: Label) -> Finding:
    wording = "heterogeneous" if group_by is None else "heterogeneous_by"
    return _judged(
        "heterogeneous",
        *heterogeneity(evidence, explained=group_by is not None),
        wording=wording,
        column=group_by,
    )


def bin_change(evidence: Evidence) -> tuple[float, float]:
    """How much ALE moves with other numbers of bins, and how much it may."""
    ale, outcomes = evidence.ale, [(0.0, limits.DIFFERENCE)]
    for other in evidence.other_bins:
        # Only at shared edges: between them, fewer bins merely draw a coarser line.
        weights = evidence.yardstick.weights * np.isin(as_positions(ale.x), as_positions(other.x))
        stick, values = Yardstick(ratio(weights, weights.sum())), at_points_of(ale, other)
        larger = max(stick.amplitude(ale.estimate), stick.amplitude(values))
        outcomes.append(_difference(evidence, stick.amplitude(values - ale.estimate), larger, 0.0))
    return max(outcomes, key=lambda outcome: outcome[0] / outcome[1])


def bin_sensitive(evidence: Evidence) -> Finding:
    ale, (value, threshold) = evidence.ale, bin_change(evidence)
    rows = int(ale.count.min() if ale.kind == "category" else np.median(ale.count[1:]))
    if value <= threshold and rows < limits.ROWS_PER_BIN:
        wording = "thin_levels" if ale.kind == "category" else "thin_bins"
        return _judged("bin_sensitive", rows, limits.ROWS_PER_BIN, fired=True, wording=wording)
    return _judged("bin_sensitive", value, threshold)


def unstable(evidence: Evidence) -> Finding:
    if evidence.refit_variation is None:
        return _skipped("unstable", message("findings.needs_refits"))
    variation = evidence.refit_variation * limits.FRESH_SAMPLES
    larger = max(evidence.yardstick.amplitude(evidence.curve), variation)
    return _judged("unstable", *_difference(evidence, variation, larger, 0.0))


def rank_swap(evidence: Evidence, peers: Sequence[Evidence]) -> Finding:
    if len(peers) < 2:
        return _skipped("rank_swap", message("findings.needs_peers"))

    def clearly_above(upper: Evidence, lower: Evidence, method: str) -> bool:
        high, low = upper.amplitude(method), lower.amplitude(method)
        if high <= max(limits.RANK_MARGIN * low, low + least):
            return False
        return high - low > limits.BEYOND_NOISE * np.hypot(
            upper.sampling_error(method), lower.sampling_error(method)
        )

    # Only a feature with an effect worth ranking can be clearly above another.
    least = limits.SMALL * evidence.scale
    ranked = max(evidence.amplitude("pd"), evidence.amplitude("ale")) > least
    swapped = tuple(
        peer.ale.feature
        for peer in (peers if ranked else ())
        for first, second in ((evidence, peer), (peer, evidence))
        if clearly_above(first, second, "pd") and clearly_above(second, first, "ale")
    )
    return _judged("rank_swap", len(swapped), 0, others=swapped)

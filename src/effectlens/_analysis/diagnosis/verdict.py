"""From the measurements of a feature to one word, and the sentence behind it."""

from typing import Any

import numpy as np

from effectlens._analysis.diagnosis import thresholds
from effectlens._analysis.diagnosis.checks import bin_change, cannot_separate, heterogeneity
from effectlens._analysis.diagnosis.measurements import Measurements
from effectlens._messages import Message, message
from effectlens._results.diagnosis import Verdict

# With so few values, each is read on its own, however rare it is.
_FEW_VALUES = 6


def decide(measured: Measurements, warnings: frozenset[str]) -> tuple[Verdict, Message]:
    verdict, key = _decide(measured, warnings)
    # The additive reference cannot see an effect that cancels in the mean.
    if measured.in_missed_interaction and key in ("flat", "not_ruled_out", "not_in_data"):
        verdict, key = "unreliable", "missed_interaction"
    details: dict[str, Any] = {"method": measured.recommended.upper()}
    if measured.varies and measured.reference is not None:
        low, high = measured.size_interval
        size = measured.size(measured.curve) or float(np.median(measured.plausible_sizes))
        details |= {"size": size, "low": low, "high": high, "largest": measured.largest_effect}
    reason = message(f"verdicts.{key}", **details)
    if measured.varies and measured.reference is None:
        reason = message("verdicts.model_only", reason=reason, obstacle=measured.obstacle)
    return verdict, reason


def _decide(measured: Measurements, warnings: frozenset[str]) -> tuple[Verdict, str]:
    # Where the data show neither an effect nor interactions, the rows differ because the model fitted noise.
    in_data = measured.reference is None or measured.data_interact or measured.data_show_effect
    cancelling = "cancels_out" if in_data else "not_in_data"
    if "heterogeneous" in warnings and heterogeneity(measured)[0] > thresholds.FLAT_MEAN:
        return "unreliable", cancelling
    if not measured.varies or _is_flat(measured):
        if (of_missing := _by_missingness(measured)) is not None:
            return of_missing
        if "heterogeneous" in warnings:
            return "unreliable", cancelling
        if cannot_separate(measured):
            return "unreliable", "inseparable"
        if not measured.varies:
            return "no_effect", "constant"
        possible = measured.reference is not None and measured.largest_effect > thresholds.NOTICEABLE
        return "no_effect", "not_ruled_out" if possible else "flat"
    verdict, key = _by_model_alone(measured) if measured.reference is None else _against_data(measured)
    if verdict == "unreliable":
        return verdict, key
    if "unstable" in warnings:
        # Bumps that come and go leave the size alone.
        sizes = measured.central.size(measured.refit_values, measured.refit_values.mean(axis=0))
        if (sizes <= 0).any() or measured.central.size(
            measured.refit_values.mean(axis=0), measured.curve
        ) <= 0:
            return "unreliable", "refits_disagree"
        if (
            verdict == "reliable"
            and sizes.std(ddof=1) * thresholds.FRESH_SAMPLES > thresholds.SIZE_TOLERANCE / 2
        ):
            return "direction_only", "refits_vary"
    if verdict == "reliable" and "model_data_disagree" in warnings:
        return "direction_only", "rough"
    change, allowed = bin_change(measured)
    if verdict == "reliable" and measured.recommended == "ale" and change > allowed:
        return "direction_only", "bins_matter"
    return verdict, key


def _by_missingness(measured: Measurements) -> tuple[Verdict, str] | None:
    """For a number whose value does not matter. None if being missing does not either."""
    in_model = measured.share_of_scale(measured.missing_importance(measured.missing_shift))
    if measured.missing_in_data is None:
        return ("direction_only", "only_missing") if in_model > thresholds.SMALL else None
    shift, error = measured.missing_in_data
    if abs(shift) <= thresholds.CLEAR_OF_NOISE * error:
        return ("unreliable", "not_in_data") if in_model > thresholds.NOTICEABLE else None
    if in_model > thresholds.SMALL and shift * measured.missing_shift > 0:
        return "direction_only", "only_missing"
    in_data = measured.share_of_scale(measured.missing_importance(shift))
    return ("unreliable", "missing_mislearned") if max(in_model, in_data) > thresholds.NOTICEABLE else None


def _is_flat(measured: Measurements) -> bool:
    # A rare flag adds little to the variance, however far it moves its own rows.
    steep = len(measured.curve) <= _FEW_VALUES and np.ptp(measured.curve) > thresholds.LARGE * measured.scale
    if steep and (measured.reference is None or measured.data_show_effect):
        return False
    in_data = 0.0
    if measured.reference is not None and measured.data_show_effect:
        in_data = measured.everywhere.amplitude(measured.reference.estimate)
    return max(measured.curve_importance, in_data) <= measured.flat_below


def _against_data(measured: Measurements) -> tuple[Verdict, str]:
    assert measured.reference is not None
    if not measured.data_show_effect:
        return "unreliable", "inseparable" if cannot_separate(measured) else "not_in_data"
    sizes = measured.plausible_sizes
    likeness = measured.central.correlation(measured.curve, measured.reference.estimate)
    if np.mean(np.abs(sizes - 1) <= thresholds.SIZE_TOLERANCE) >= thresholds.SIZE_CONFIDENCE:
        if likeness >= thresholds.SAME_SHAPE:
            return "reliable", "size_confirmed" if likeness >= thresholds.SMOOTH_MATCH else "trend_confirmed"
        return (
            ("direction_only", "rough")
            if likeness >= thresholds.SAME_DIRECTION
            else ("unreliable", "other_shape")
        )
    if np.median(np.abs(sizes)) < thresholds.SIZE_TOLERANCE / 2:
        return "unreliable", "missed"
    if np.mean(sizes > 0) >= thresholds.DIRECTION_CONFIDENCE and likeness >= thresholds.SAME_DIRECTION:
        low, high = np.quantile(sizes, [0.25, 0.75])
        return "direction_only", "size_uncertain" if low <= 1 <= high else "size_unconfirmed"
    return "unreliable", "other_shape"


def _by_model_alone(measured: Measurements) -> tuple[Verdict, str]:
    """Without a reference, PD and ALE are each other's only witness."""
    weighting = measured.central
    amplitude, error = weighting.amplitude(measured.curve), measured.sampling_error(measured.recommended)
    if amplitude < thresholds.BEYOND_NOISE * error:
        return "unreliable", "few_rows"
    if measured.ale.n_rows < thresholds.FEWEST_ROWS:
        return "direction_only", "tiny_table"
    independent = measured.dependence is not None and measured.strength <= thresholds.DEPENDENCE
    if measured.pd_ale_distance <= thresholds.DIFFERENCE or (independent and measured.recommended == "pd"):
        precise = thresholds.BEYOND_NOISE * error <= thresholds.SIZE_TOLERANCE * amplitude
        return ("reliable", "methods_agree") if precise else ("direction_only", "imprecise")
    if weighting.correlation(measured.values("pd"), measured.values("ale")) >= thresholds.SAME_DIRECTION:
        return "direction_only", "methods_differ"
    return "unreliable", "methods_conflict"

"""From the evidence on a feature to one word, and the sentence behind it."""

from typing import Any

import numpy as np

from effectlens._analysis.diagnosis import limits
from effectlens._analysis.diagnosis.checks import bin_change, cannot_separate, heterogeneity
from effectlens._analysis.diagnosis.evidence import Evidence
from effectlens._messages import Message, message
from effectlens._results.diagnosis import Verdict

# With so few values, each is read on its own, however rare it is.
_FEW_VALUES = 6


def decide(evidence: Evidence, warnings: frozenset[str]) -> tuple[Verdict, Message]:
    verdict, key = _decide(evidence, warnings)
    # The additive reference cannot see an effect that cancels in the mean.
    if evidence.in_missed_interaction and key in ("flat", "not_ruled_out", "not_in_data"):
        verdict, key = "unreliable", "missed_interaction"
    details: dict[str, Any] = {"method": evidence.recommended.upper()}
    if evidence.varies and evidence.reference is not None:
        low, high = evidence.size_interval
        size = evidence.size(evidence.curve) or float(np.median(evidence.plausible_sizes))
        details |= {"size": size, "low": low, "high": high, "largest": evidence.largest_effect}
    reason = message(f"verdicts.{key}", **details)
    if evidence.varies and evidence.reference is None:
        reason = message("verdicts.model_only", reason=reason, obstacle=evidence.obstacle)
    return verdict, reason


def _decide(evidence: Evidence, warnings: frozenset[str]) -> tuple[Verdict, str]:
    # Where the data show neither an effect nor interactions, the rows differ because the model fitted noise.
    in_data = evidence.reference is None or evidence.data_interact or evidence.data_show_effect
    cancelling = "cancels_out" if in_data else "not_in_data"
    if "heterogeneous" in warnings and heterogeneity(evidence)[0] > limits.FLAT_MEAN:
        return "unreliable", cancelling
    if not evidence.varies or _is_flat(evidence):
        if (of_missing := _by_missingness(evidence)) is not None:
            return of_missing
        if "heterogeneous" in warnings:
            return "unreliable", cancelling
        if cannot_separate(evidence):
            return "unreliable", "inseparable"
        if not evidence.varies:
            return "no_effect", "constant"
        possible = evidence.reference is not None and evidence.largest_effect > limits.NOTICEABLE
        return "no_effect", "not_ruled_out" if possible else "flat"
    verdict, key = _by_model_alone(evidence) if evidence.reference is None else _against_data(evidence)
    if verdict == "unreliable":
        return verdict, key
    if "unstable" in warnings:
        # Bumps that come and go leave the size alone.
        sizes = evidence.yardstick.size(evidence.refit_values, evidence.refit_values.mean(axis=0))
        if (sizes <= 0).any() or evidence.yardstick.size(
            evidence.refit_values.mean(axis=0), evidence.curve
        ) <= 0:
            return "unreliable", "refits_disagree"
        if verdict == "reliable" and sizes.std(ddof=1) * limits.FRESH_SAMPLES > limits.SIZE_TOLERANCE / 2:
            return "direction_only", "refits_vary"
    if verdict == "reliable" and "model_data_disagree" in warnings:
        return "direction_only", "rough"
    change, allowed = bin_change(evidence)
    if verdict == "reliable" and evidence.recommended == "ale" and change > allowed:
        return "direction_only", "bins_matter"
    return verdict, key


def _by_missingness(evidence: Evidence) -> tuple[Verdict, str] | None:
    """For a number whose value does not matter. None if being missing does not either."""
    in_model = evidence.share_of_scale(evidence.missing_importance(evidence.missing_shift))
    if evidence.missing_in_data is None:
        return ("direction_only", "only_missing") if in_model > limits.SMALL else None
    shift, error = evidence.missing_in_data
    if abs(shift) <= limits.CLEAR_OF_NOISE * error:
        return ("unreliable", "not_in_data") if in_model > limits.NOTICEABLE else None
    if in_model > limits.SMALL and shift * evidence.missing_shift > 0:
        return "direction_only", "only_missing"
    in_data = evidence.share_of_scale(evidence.missing_importance(shift))
    return ("unreliable", "missing_mislearned") if max(in_model, in_data) > limits.NOTICEABLE else None


def _is_flat(evidence: Evidence) -> bool:
    # A rare flag adds little to the variance, however far it moves its own rows.
    steep = len(evidence.curve) <= _FEW_VALUES and np.ptp(evidence.curve) > limits.LARGE * evidence.scale
    if steep and (evidence.reference is None or evidence.data_show_effect):
        return False
    in_data = 0.0
    if evidence.reference is not None and evidence.data_show_effect:
        in_data = evidence.everywhere.amplitude(evidence.reference.estimate)
    return max(evidence.curve_importance, in_data) <= evidence.flat_below


def _against_data(evidence: Evidence) -> tuple[Verdict, str]:
    assert evidence.reference is not None
    if not evidence.data_show_effect:
        return "unreliable", "inseparable" if cannot_separate(evidence) else "not_in_data"
    sizes = evidence.plausible_sizes
    likeness = evidence.yardstick.correlation(evidence.curve, evidence.reference.estimate)
    if np.mean(np.abs(sizes - 1) <= limits.SIZE_TOLERANCE) >= limits.SIZE_CONFIDENCE:
        if likeness >= limits.SAME_SHAPE:
            return "reliable", "size_confirmed" if likeness >= limits.SMOOTH_MATCH else "trend_confirmed"
        return (
            ("direction_only", "rough")
            if likeness >= limits.SAME_DIRECTION
            else ("unreliable", "other_shape")
        )
    if np.median(np.abs(sizes)) < limits.SIZE_TOLERANCE / 2:
        return "unreliable", "missed"
    if np.mean(sizes > 0) >= limits.DIRECTION_CONFIDENCE and likeness >= limits.SAME_DIRECTION:
        low, high = np.quantile(sizes, [0.25, 0.75])
        return "direction_only", "size_uncertain" if low <= 1 <= high else "size_unconfirmed"
    return "unreliable", "other_shape"


def _by_model_alone(evidence: Evidence) -> tuple[Verdict, str]:
    """Without a reference, PD and ALE are each other's only witness."""
    stick = evidence.yardstick
    amplitude, error = stick.amplitude(evidence.curve), evidence.sampling_error(evidence.recommended)
    if amplitude < limits.BEYOND_NOISE * error:
        return "unreliable", "few_rows"
    if evidence.ale.n_rows < limits.FEWEST_ROWS:
        return "direction_only", "tiny_table"
    independent = evidence.dependence is not None and evidence.strength <= limits.DEPENDENCE
    if evidence.pd_ale_distance <= limits.DIFFERENCE or (independent and evidence.recommended == "pd"):
        precise = limits.BEYOND_NOISE * error <= limits.SIZE_TOLERANCE * amplitude
        return ("reliable", "methods_agree") if precise else ("direction_only", "imprecise")
    if stick.correlation(evidence.values("pd"), evidence.values("ale")) >= limits.SAME_DIRECTION:
        return "direction_only", "methods_differ"
    return "unreliable", "methods_conflict"

"""From the measurements of a feature to one word, and the sentence behind it."""

from typing import Any, TypeAlias

import numpy as np

from effectlens._dependence.partners import DEPENDENT
from effectlens._fitting.planning import FEWEST_ROWS
from effectlens._judgement import thresholds
from effectlens._judgement.checks import bin_change, cannot_separate, heterogeneity
from effectlens._judgement.measurements import Measurements
from effectlens._judgement.size import Size
from effectlens._messages import Message, message
from effectlens._results.diagnosis import Verdict

# A verdict, and the key of its reason.
Outcome: TypeAlias = tuple[Verdict, str]


def decide(measured: Measurements, warnings: frozenset[str], tolerance: float) -> tuple[Verdict, Message]:
    verdict, key = _decide(measured, warnings, tolerance)
    details: dict[str, Any] = {"method": measured.recommended.upper()}
    if measured.reference is not None:
        details["largest"] = max(measured.largest_effect, measured.possible_rise(thresholds.BEYOND_NOISE))
    if measured.size is not None:
        low, high = measured.size.interval
        details |= {"size": measured.size.estimate, "low": low, "high": high}
    reason = message(f"verdicts.{key}", **details)
    if measured.varies and measured.reference is None:
        reason = message("verdicts.model_only", reason=reason, obstacle=measured.obstacle)
    return verdict, reason


def _decide(measured: Measurements, warnings: frozenset[str], tolerance: float) -> Outcome:
    interacts = measured.share_of_scale(measured.interaction) > thresholds.MATERIAL
    has_effect = measured.data_show_effect or (measured.varies and not measured.is_flat)
    if "heterogeneous" in warnings and (not has_effect or heterogeneity(measured)[0] > thresholds.FLAT_MEAN):
        # With neither an effect nor an interaction in the data, the model has fitted noise.
        is_real = measured.reference is None or interacts or measured.data_show_effect
        return "unreliable", "cancels_out" if is_real else "not_in_data"
    if not has_effect:
        return _by_missingness(measured) or _of_flat_curve(measured, interacts)
    if measured.reference is None:
        verdict, key = _by_model_alone(measured, tolerance)
    elif measured.size is None:
        return "unreliable", "inseparable" if cannot_separate(measured) else "not_in_data"
    else:
        verdict, key = _against_data(measured.size, measured.size_of_rise or measured.size, tolerance)
    if verdict != "unreliable" and "unstable" in warnings:
        return _after_refits(measured, verdict, tolerance) or (verdict, key)
    return verdict, key


def _against_data(size: Size, rise: Size, tolerance: float) -> Outcome:
    chance = (size.chance_within(tolerance) + rise.chance_within(tolerance)) / 2
    confirmed = chance >= thresholds.SIZE_CONFIDENCE
    if confirmed and size.likeness >= thresholds.SAME_SHAPE:
        return "reliable", "size_confirmed"
    if np.median(np.abs(size.plausible)) < thresholds.NOTICEABLE:
        return "unreliable", "missed"
    if (
        np.mean(size.plausible > 0) < thresholds.DIRECTION_CONFIDENCE
        or size.likeness < thresholds.SAME_DIRECTION
    ):
        return "unreliable", "other_shape"
    low, high = size.interval
    return (
        "direction_only",
        "rough" if confirmed else "size_uncertain" if low <= 1 <= high else "size_unconfirmed",
    )


def _of_flat_curve(measured: Measurements, interacts: bool) -> Outcome:
    """No effect needs the data to rule one out."""
    if measured.reference is None:
        return "no_effect", "flat" if measured.varies else "constant"
    if interacts and measured.row_spread < measured.interaction / 2:
        return "unreliable", "missed_interaction"
    if cannot_separate(measured):
        return "unreliable", "inseparable"
    possible = (
        measured.largest_effect > thresholds.MATERIAL or measured.possible_rise(1) > thresholds.RULED_OUT
    )
    if possible or any(map(measured.matters, measured.of_values)):
        return "unreliable", "not_ruled_out"
    return "no_effect", "flat"


def _by_missingness(measured: Measurements) -> Outcome | None:
    """For a number whose value does not matter. None if being missing does not either."""
    if (contrast := measured.of_missing) is None:
        return None
    in_model = measured.share_of_scale(measured.missing_importance(measured.missing_shift))
    if contrast.estimate is None:
        return ("direction_only", "only_missing") if in_model > thresholds.SMALL else None
    if not measured.matters(contrast):
        return ("unreliable", "not_in_data") if in_model > thresholds.NOTICEABLE else None
    learned = measured.missing_shift / contrast.estimate > thresholds.NOTICEABLE
    return ("direction_only", "only_missing") if learned else ("unreliable", "missing_mislearned")


def _after_refits(measured: Measurements, verdict: Verdict, tolerance: float) -> Outcome | None:
    """Bumps that come and go leave the size, and so the verdict, alone."""
    mean = measured.refit_values.mean(axis=0)
    sizes = measured.central.size(measured.refit_values, mean)
    if (sizes <= 0).any() or measured.central.size(mean, measured.curve) <= 0:
        return "unreliable", "refits_disagree"
    if verdict == "reliable" and sizes.std(ddof=1) * thresholds.FRESH_SAMPLES > tolerance / 2:
        return "direction_only", "refits_vary"
    return None


def _by_model_alone(measured: Measurements, tolerance: float) -> Outcome:
    """Without a reference, PD and ALE are each other's only witness."""
    weighting = measured.central
    amplitude, error = weighting.amplitude(measured.curve), measured.sampling_error(measured.recommended)
    if amplitude < thresholds.BEYOND_NOISE * error:
        return "unreliable", "few_rows"
    if measured.ale.n_rows < FEWEST_ROWS:
        return "direction_only", "tiny_table"
    independent = measured.dependence is not None and measured.strength <= DEPENDENT
    if measured.pd_ale_distance > tolerance and not (independent and measured.recommended == "pd"):
        alike = (
            weighting.correlation(measured.values("pd"), measured.values("ale")) >= thresholds.SAME_DIRECTION
        )
        return ("direction_only", "methods_differ") if alike else ("unreliable", "methods_conflict")
    if thresholds.BEYOND_NOISE * error > tolerance * amplitude:
        return "direction_only", "imprecise"
    change, allowed = bin_change(measured)
    bins_matter = measured.recommended == "ale" and change > allowed
    return ("direction_only", "bins_matter") if bins_matter else ("reliable", "methods_agree")

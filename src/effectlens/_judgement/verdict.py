"""What the data show of a feature and how the model stands to that. The verdict is a lookup on the two."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from effectlens._dependence.partners import DEPENDENT
from effectlens._judgement import thresholds
from effectlens._judgement.checks import bin_change, cannot_separate, heterogeneity
from effectlens._judgement.measurements import Measurements
from effectlens._judgement.numbers import agreement_on, is_clear
from effectlens._judgement.size import Size
from effectlens._messages import Message, message
from effectlens._problem.undeclared import shortened
from effectlens._results.diagnosis import Agreement, Evidence, Verdict
from effectlens._yardsticks import BEYOND_NOISE, ROWS_FOR_FIT

# Any other pair is unreliable.
_VERDICTS: Mapping[tuple[Evidence, Agreement], Verdict] = {
    ("effect", "agrees"): "reliable",
    ("effect", "unknown"): "direction_only",
    ("effect", "same_direction"): "direction_only",
    ("none", "agrees"): "no_effect",
}
# With the name of the sentence that explains them.
_Outcome: TypeAlias = tuple[Evidence, Agreement, str]


@dataclass(frozen=True)
class Judgement:
    evidence: Evidence
    agreement: Agreement
    verdict: Verdict
    reason: Message


def judge(
    measured: Measurements,
    warnings: frozenset[str],
    tolerance: float,
    *,
    shares_effect: bool,
    is_tested: bool,
) -> Judgement:
    """`shares_effect` says that columns from which the feature cannot be parted have an effect, and
    `is_tested` that its importance is beyond chance, and may be more than slight."""
    evidence, agreement, reason = _outcome(measured, warnings, tolerance)
    is_idle = (evidence, agreement) == ("none", "agrees")
    if measured.is_leak:
        evidence, agreement, reason = "unclear", "unknown", "from_target"
    elif (is_idle and shares_effect) or (measured.tied_to and not is_idle):
        evidence, agreement, reason = "unclear", "unknown", "tied" if measured.tied_to else "shares_effect"
    elif is_tested and (evidence == "none" or reason == "not_ruled_out"):
        evidence, agreement, reason = "unclear", "unknown", "only_as_whole"
    verdict = _VERDICTS.get((evidence, agreement), "unreliable")
    sentence = message(f"verdicts.{reason}", **_details(measured))
    if measured.reference is not None:
        return Judgement(evidence, agreement, verdict, sentence)
    # The model's curves stood in for the data, which have said nothing.
    if measured.varies and reason not in ("tied", "from_target"):
        sentence = message("verdicts.model_only", reason=sentence, obstacle=measured.obstacle)
    return Judgement("unclear", "unknown", verdict, sentence)


def _details(measured: Measurements) -> dict[str, Any]:
    details: dict[str, Any] = {"method": measured.recommended.upper(), "others": shortened(measured.tied_to)}
    if measured.reference is not None:
        details["largest"] = max(measured.largest_effect, measured.possible_rise(BEYOND_NOISE))
    if measured.size is not None:
        low, high = measured.size.interval
        details |= {"size": measured.size.estimate, "low": low, "high": high}
    return details


def _outcome(measured: Measurements, warnings: frozenset[str], tolerance: float) -> _Outcome:
    responds = measured.data_show_effect or (measured.varies and not measured.is_flat)
    if "heterogeneous" in warnings and (not responds or heterogeneity(measured)[0] > thresholds.FLAT_MEAN):
        if measured.reference is None or measured.interacts or measured.data_show_effect:
            return "unclear", "unknown", "cancels_out"
        # With neither an effect nor an interaction in the data, the model has fitted noise.
        responds = True
    if not responds and (outcome := _of_being_missing(measured, tolerance)):
        return outcome
    if measured.size is not None:
        outcome = _against_effect(measured, measured.size, tolerance)
    elif measured.reference is not None:
        return _without_effect(measured, responds, tolerance)
    elif responds:
        outcome = _by_model_alone(measured, tolerance)
    else:
        return "none", "agrees", "flat" if measured.varies else "constant"
    return _after_refits(measured, outcome, tolerance) if "unstable" in warnings else outcome


def _against_effect(measured: Measurements, size: Size, tolerance: float) -> _Outcome:
    """The curve as a whole must bear an agreement out, and so must the number that is shown beside it."""
    on_number = agreement_on(measured.contrast, tolerance)
    is_missed = np.median(np.abs(size.plausible)) < thresholds.FRACTION
    is_unlike = size.interval[0] <= 0 or size.likeness < thresholds.SAME_DIRECTION
    # A level that the rows cannot place leaves any size open, and says nothing against the model.
    is_open = size.could_be_true and on_number == "agrees" and is_clear(measured.contrast)
    if ((is_missed or is_unlike) and not is_open) or on_number == "differs":
        return "effect", "differs", "other_shape"
    if on_number == "same_direction":
        return "effect", "same_direction", "size_unconfirmed"
    of_whole, of_rise = (each.chance_within(tolerance) for each in (size, measured.size_of_rise or size))
    is_alike = size.likeness >= thresholds.SAME_SHAPE
    if is_alike and (of_whole + of_rise) / 2 >= thresholds.SIZE_CONFIDENCE:
        return "effect", "agrees", "size_confirmed"
    is_sized = is_alike and of_whole >= thresholds.SIZE_CONFIDENCE
    return "effect", "unknown", "rise_unconfirmed" if is_sized else "size_unconfirmed"


def _without_effect(measured: Measurements, responds: bool, tolerance: float) -> _Outcome:
    """That there is none needs the data to rule one out."""
    if not responds and measured.interacts and measured.row_spread < measured.interaction / 2:
        return "effect", "differs", "missed_interaction"
    if cannot_separate(measured):
        return "unclear", "unknown", "inseparable"
    evidence: Evidence = "none" if measured.rules_out_effect else "unclear"
    if responds:
        is_off = agreement_on(measured.contrast, tolerance) in ("same_direction", "differs")
        return evidence, "differs" if is_off else "unknown", "not_in_data"
    return ("none", "agrees", "flat") if evidence == "none" else ("unclear", "unknown", "not_ruled_out")


def _of_being_missing(measured: Measurements, tolerance: float) -> _Outcome | None:
    """For a number whose value does not matter, and whose curve so has no size to confirm."""
    if (contrast := measured.of_missing) is None:
        return None
    in_model = measured.share_of_scale(measured.missing_importance)
    if contrast.estimate is None:
        return ("effect", "unknown", "only_missing") if in_model > thresholds.SMALL else None
    if not measured.matters(contrast):
        return _without_effect(measured, True, tolerance) if in_model > thresholds.NOTICEABLE else None
    if (agreement := agreement_on(contrast, tolerance)) == "differs":
        return "effect", "differs", "other_shape"
    return "effect", "unknown" if agreement == "agrees" else agreement, "only_missing"


def _after_refits(measured: Measurements, outcome: _Outcome, tolerance: float) -> _Outcome:
    """Bumps that come and go leave the size, and so the outcome, alone."""
    mean = measured.refit_values.mean(axis=0)
    sizes = measured.central.size(measured.refit_values, mean)
    if (sizes <= 0).any() or measured.central.size(mean, measured.curve) <= 0:
        return "effect", "differs", "unsteady_direction"
    if outcome[1] == "agrees" and sizes.std(ddof=1) * thresholds.FRESH_SAMPLES > tolerance / 2:
        return "effect", "unknown", "unsteady_size"
    return outcome


def _by_model_alone(measured: Measurements, tolerance: float) -> _Outcome:
    """Without a reference, PD and ALE are each other's only witness."""
    amplitude = measured.central.amplitude(measured.curve)
    noise = BEYOND_NOISE * measured.sampling_error(measured.recommended)
    is_independent = measured.dependence is not None and measured.strength <= DEPENDENT
    are_apart = measured.pd_ale_distance > tolerance and not (is_independent and measured.recommended == "pd")
    likeness = measured.central.correlation(measured.values("pd"), measured.values("ale"))
    if amplitude < noise or (are_apart and likeness < thresholds.SAME_DIRECTION):
        return "effect", "differs", "unsteady_direction"
    change, allowed = bin_change(measured)
    bins_matter = measured.recommended == "ale" and change > allowed
    if are_apart or bins_matter or noise > tolerance * amplitude or measured.ale.n_rows < ROWS_FOR_FIT:
        return "effect", "unknown", "unsteady_size"
    return "effect", "agrees", "methods_agree"

"""Which features are read as one, and in what order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from effectlens._judgement.numbers import agreement_on, is_clear, show_effect
from effectlens._judgement.thresholds import FRACTION
from effectlens._results.contrasts import Contrast, Contrasts, leading
from effectlens._results.diagnosis import FeatureDiagnosis, RankedEffect
from effectlens._results.importance import FeatureImportance, Importance
from effectlens._results.together import NEAR_DUPLICATE, Together
from effectlens._types import Label


def by_subject(contrasts: Contrasts) -> dict[tuple[Label, Label], list[Contrast]]:
    """By feature and output."""
    found = defaultdict(list)
    for contrast in contrasts.entries:
        found[contrast.feature, contrast.output].append(contrast)
    return dict(found)


def is_near_duplicate(dependence: float | None, tied_to: Sequence[Label]) -> bool:
    return (dependence or 0) > NEAR_DUPLICATE or bool(tied_to)


def judge_joints(contrasts: Contrasts, least: Mapping[Label, float], tolerance: float) -> list[RankedEffect]:
    """A joint move goes by its numbers alone. `least` has, by output, the smallest effect that counts."""
    judged = []
    for (group, output), moves in by_subject(contrasts).items():
        if isinstance(group, Together):
            has_effect = show_effect(moves, least.get(output, 0.0))
            agreement = agreement_on(leading(moves), tolerance)
            judged.append(
                RankedEffect(
                    feature=group,
                    output=output,
                    features=group.members,
                    evidence="effect" if has_effect else "unclear",
                    agreement=agreement if has_effect else "unknown",
                )
            )
    return judged


def rank(
    entries: Sequence[FeatureDiagnosis], joints: Sequence[RankedEffect], importance: Importance
) -> tuple[RankedEffect, ...]:
    """Output by output: the judgement of each entry of `importance`."""
    singles = {
        (entry.feature, entry.output): RankedEffect(
            feature=entry.feature,
            output=entry.output,
            features=(entry.feature,),
            evidence=entry.evidence,
            agreement=entry.agreement,
        )
        for entry in entries
    }
    ranked = []
    for output, entry in product(importance.outputs, importance.ranking):
        members = [singles[part.feature, output] for part in entry.members or [entry]]
        # The last is the variable behind the columns, if there is one.
        whole = [j for j in joints if j.output == output and set(j.features) >= set(entry.features)]
        same = [joint for joint in whole if joint.feature == entry.feature]
        if not entry.members:
            ranked.append(members[0])
        elif joint := next(iter(same or whole[-1:]), None):
            is_idle = joint.evidence != "effect" and all(member.evidence == "none" for member in members)
            evidence = "none" if is_idle else joint.evidence
            ranked.append(replace(joint, features=entry.features, members=tuple(members), evidence=evidence))
        else:
            # Nothing can lead it, so its largest member speaks for it.
            ranked.append(replace(members[0], features=entry.features, members=tuple(members[1:])))
    return tuple(ranked)


def passes_test(entry: FeatureImportance, level: float) -> bool:
    return entry.p_value is not None and entry.p_value < 1 - level


def held_to_tests(
    ranked: Sequence[RankedEffect], importance: Importance, contrasts: Contrasts, tolerance: float
) -> tuple[RankedEffect, ...]:
    """An entry's interval stands beside its judgement, so one test decides whether it shows an effect.

    An effect that is sure but slight stays "none".
    """
    leads = {subject: leading(moves) for subject, moves in by_subject(contrasts).items()}
    held, count = list(ranked), len(importance.ranking)
    for place, entry in enumerate(importance.ranking):
        # One line for each output, of those that have a number from the data.
        lines = {
            at: lead
            for at in range(place, len(held), count)
            if (lead := leads.get((held[at].feature, held[at].output))) and lead.estimate is not None
        }
        if entry.estimate is None:
            continue
        if not passes_test(entry, importance.level):
            for at in (at for at in lines if held[at].evidence == "effect"):
                held[at] = replace(held[at], evidence="unclear", agreement="unknown")
            continue
        doubted = sorted(
            (at for at in lines if held[at].evidence == "unclear"), key=lambda at: lines[at].p_value or 0
        )
        is_shown = any(held[at].evidence == "effect" for at in lines)
        is_missed = entry.model is not None and entry.model < FRACTION * entry.estimate
        for at in [at for at in doubted if is_clear(lines[at])] or doubted[: not is_shown]:
            agreement = "differs" if is_missed else agreement_on(lines[at], tolerance)
            held[at] = replace(held[at], evidence="effect", agreement=agreement)
    return tuple(held)

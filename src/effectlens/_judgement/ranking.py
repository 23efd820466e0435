"""Which features are read as one, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from effectlens._judgement.numbers import agreement_on, is_clear, show_effect, signed
from effectlens._results.contrasts import Contrast, Contrasts, leading, settled_size
from effectlens._results.diagnosis import FeatureDiagnosis, RankedEffect
from effectlens._results.together import NEAR_DUPLICATE, Together
from effectlens._types import Label


def sort_key(lead: Contrast | None) -> tuple[bool, float]:
    """What the data show comes first, by their size. The rest go by the larger of theirs and the model's."""
    if lead is None:
        return True, 0.0
    of_data, of_model = (abs(signed(lead, value)) for value in (lead.estimate, lead.model))
    return (False, -of_data) if is_clear(lead) else (True, -max(of_data, of_model))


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
    entries: Sequence[FeatureDiagnosis], joints: Iterable[RankedEffect], contrasts: Contrasts
) -> tuple[RankedEffect, ...]:
    """Output by output. A group stands for its near duplicates, unless one is surer than it."""
    leads = {subject: leading(moves) for subject, moves in by_subject(contrasts).items()}
    apart = {entry.feature for entry in entries if not is_near_duplicate(entry.dependence, entry.tied_to)}
    tied = {entry.feature for entry in entries if entry.tied_to}
    ranked: dict[Label, dict[Label, RankedEffect]] = {output: {} for output in contrasts.outputs}
    for entry in entries:
        ranked[entry.output][entry.feature] = RankedEffect(
            feature=entry.feature,
            output=entry.output,
            features=(entry.feature,),
            evidence=entry.evidence,
            agreement=entry.agreement,
        )
    for joint in joints:
        effects, lead = ranked[joint.output], leads[joint.feature, joint.output]
        # The hour predicts the temperature, and is no duplicate of it.
        names = tuple(name for name in joint.features if name not in apart)
        is_listed = any(set(names) <= set(effect.features) for effect in effects.values())
        if len(names) < 2 or names[0] != joint.features[0] or is_listed:
            continue
        # A category behind 0/1 columns has no entry, and is all that a reader needs to hear of.
        is_dummies = lead.move == "level" and names[0] not in effects
        members = tuple(
            effects.pop(name)
            for name in names
            if name in effects
            and (name in tied or settled_size(leads.get((name, joint.output), lead)) <= settled_size(lead))
        )
        joint = replace(joint, features=names[:1] if is_dummies else names, members=members)
        if members and joint.evidence != "effect" and all(member.evidence == "none" for member in members):
            joint = replace(joint, evidence="none")
        effects[joint.feature] = joint
    return tuple(
        effect
        for effects in ranked.values()
        for effect in sorted(effects.values(), key=lambda e: sort_key(leads.get((e.feature, e.output))))
    )

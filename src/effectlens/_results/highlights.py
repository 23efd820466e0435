"""Which effects, groups and pairs get room in a report, and in what order."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from effectlens._results.contrasts import Contrast, leading, settled_size
from effectlens._results.curve_moves import change_along, moves_of
from effectlens._results.diagnosis import VERDICTS, Diagnosis, FeatureDiagnosis
from effectlens._results.interactions import Interaction, Interactions
from effectlens._results.together import NEAR_DUPLICATE, Together
from effectlens._types import Label

MOST_DETAILED = 20
_MOST_GROUPS = 4
# An effect or an interaction is worth a mention from this share of the largest single effect.
NOTABLE = 0.1


@dataclass(frozen=True, eq=False)
class Effect:
    """One entry of the ranking: a feature, or a group that can only be read together, for one output."""

    feature: Label
    output: Label
    # Their `model` is from the curve that the verdict is about.
    contrasts: tuple[Contrast, ...]
    # None for a feature with one value.
    lead: Contrast | None
    # A group has no diagnosis, but members.
    entry: FeatureDiagnosis | None = None
    members: tuple["Effect", ...] = ()
    # Those of a group's features that the others nearly determine.
    duplicates: tuple[Label, ...] = ()

    @property
    def is_flat(self) -> bool:
        if self.entry is not None:
            return self.entry.verdict == "no_effect"
        return all(member.is_flat for member in self.members) and not (self.lead and is_clear(self.lead))

    @property
    def names(self) -> tuple[Label, ...]:
        return self.duplicates or (self.feature,)


def is_clear(contrast: Contrast) -> bool:
    """Whether the data's interval leaves out no effect."""
    return contrast.estimate is not None and settled_size(contrast) > 0


def signed(contrast: Contrast, value: float | None) -> float:
    """One of its numbers, on a scale where no effect is 0."""
    if value is None:
        return 0.0
    return value if contrast.kind == "difference" else math.log(max(value, 1e-300))


def size_of(contrast: Contrast | None) -> float:
    """The data's where they show one, and otherwise the larger of theirs and the model's."""
    if contrast is None:
        return 0.0
    of_data, of_model = (abs(signed(contrast, own)) for own in (contrast.estimate, contrast.model))
    return of_data if is_clear(contrast) else max(of_data, of_model)


def precedence(contrast: Contrast | None) -> tuple[bool, float]:
    """A sort key: what the data show comes first, each part by size."""
    return not (contrast and is_clear(contrast)), -size_of(contrast)


def ranking(diagnosis: Diagnosis) -> dict[Label, list[Effect]]:
    """By output, the largest first. A group stands for its near duplicates, unless one is surer than it."""
    found: dict[tuple[Label, Label], list[Contrast]] = defaultdict(list)
    for contrast in diagnosis.contrasts.entries if diagnosis.contrasts else ():
        found[contrast.feature, contrast.output].append(contrast)
    ranked: dict[Label, dict[Label, Effect]] = {output: {} for output in diagnosis.effects.outputs}
    for entry in diagnosis.entries:
        ranked[entry.output][entry.feature] = _effect(diagnosis, entry, found[entry.feature, entry.output])
    apart = {
        entry.feature
        for entry in diagnosis.entries
        if (entry.dependence or 0) <= NEAR_DUPLICATE and not _is_tied(entry)
    }
    for (group, output), contrasts in found.items():
        if isinstance(group, Together):
            _merge(ranked[output], Effect(group, output, tuple(contrasts), leading(contrasts)), apart)
    return {
        output: sorted(own.values(), key=lambda effect: precedence(effect.lead))
        for output, own in ranked.items()
    }


def _merge(effects: dict[Label, Effect], joint: Effect, apart: set[Label]) -> None:
    """Features that can be read `apart` keep their entries: the hour is no duplicate of the temperature."""
    assert isinstance(joint.feature, Together) and joint.lead is not None
    names = tuple(name for name in joint.feature.members if name not in apart)
    is_listed = any(set(names) <= set(own.duplicates) for own in effects.values())
    if len(names) < 2 or names[0] != joint.feature.members[0] or is_listed:
        return
    has_leader = names[0] in effects
    members = [
        effects.pop(name)
        for name in names
        if (own := effects.get(name))
        and (_is_tied(own.entry) or settled_size(own.lead or joint.lead) <= settled_size(joint.lead))
    ]
    # A category behind 0/1 columns has no entry of its own, and is all that a reader needs to hear of.
    is_dummies = joint.lead.move == "level" and not has_leader
    effects[joint.feature] = replace(
        joint, members=tuple(members), duplicates=names[:1] if is_dummies else names
    )


def _is_tied(entry: FeatureDiagnosis | None) -> bool:
    return entry is not None and getattr(entry.reason, "key", "") == "undeclared.tied"


def _effect(diagnosis: Diagnosis, entry: FeatureDiagnosis, contrasts: list[Contrast]) -> Effect:
    curve = diagnosis.effects.curve(entry.feature, entry.recommended, output=entry.output)

    def as_drawn(contrast: Contrast) -> Contrast:
        is_same_move = entry.recommended == "pd" and contrast.kind == "difference" and not contrast.on_overlap
        change = change_along(curve, contrast) if is_same_move else None
        return contrast if change is None else replace(contrast, model=change)

    if diagnosis.contrasts is None:
        # Saved by 0.1.0.
        moves = moves_of(curve)
        return Effect(entry.feature, entry.output, tuple(moves), leading(moves) if moves else None, entry)
    lead = entry.contrast and as_drawn(entry.contrast)
    return Effect(entry.feature, entry.output, tuple(map(as_drawn, contrasts)), lead, entry)


def detailed(ranked: dict[Label, list[Effect]]) -> list[Effect]:
    """Those that get a section, in their order. The outputs take turns, and flat effects come last."""
    every = [
        (effect.is_flat, place, effect)
        for own in ranked.values()
        for place, effect in enumerate(own)
        if effect.lead is not None and (len(ranked) == 1 or not effect.is_flat)
    ]
    chosen = {effect for *_, effect in sorted(every, key=lambda item: item[:2])[:MOST_DETAILED]}
    return [effect for *_, effect in every if effect in chosen]


def detailed_entries(diagnosis: Diagnosis) -> list[FeatureDiagnosis]:
    """Of the effects that get a section and their members, the most important first."""
    effects = [own for effect in detailed(ranking(diagnosis)) for own in (effect, *effect.members)]
    return sorted((own.entry for own in effects if own.entry), key=lambda entry: -entry.importance)


def correlated_groups(diagnosis: Diagnosis) -> tuple[tuple[Label, ...], ...]:
    """Each dependent feature that has an effect with its partners, unless an earlier group holds it."""
    entries = [own for own in detailed_entries(diagnosis) if own.partners and own.verdict != "no_effect"]
    groups: list[tuple[Label, ...]] = []
    for entry in entries:
        if not any(entry.feature in group for group in groups):
            members = {entry.feature, *entry.partners}
            peers = [peer for peer in entries if {peer.feature, *peer.partners} == members]
            leader = min(peers, key=lambda peer: VERDICTS.index(peer.verdict))
            groups.append((leader.feature, *leader.partners))
    return tuple(groups[:_MOST_GROUPS])


def pair_strength(pair: Interaction) -> float:
    """Where the two measures disagree, only ALE stays on the data."""
    return pair.ale if pair.disagree and pair.ale is not None else pair.h_raw


def telling_pairs(interactions: Interactions | None, diagnosis: Diagnosis) -> list[Interaction]:
    """The notable pairs that make an average misleading."""
    return [
        pair
        for pair in (notable_pairs(interactions, diagnosis) if interactions else ())
        if not pair.disagree
        and any(
            "heterogeneous" in diagnosis.feature(name, output=pair.output).warnings for name in pair.features
        )
    ]


def notable_pairs(interactions: Interactions, diagnosis: Diagnosis) -> list[Interaction]:
    """The strongest first, each pair once."""
    largest = dict.fromkeys(diagnosis.effects.outputs, 0.0)
    for entry in diagnosis.entries:
        largest[entry.output] = max(largest[entry.output], entry.importance)
    for pair in interactions.entries:
        largest[pair.output] = max(largest[pair.output], pair.h_raw)
    # Classes share one scale, while targets have their own units.
    if diagnosis.effects.quantity in ("probability", "log-odds"):
        largest = dict.fromkeys(largest, max(largest.values()))

    def share(pair: Interaction) -> float:
        return pair_strength(pair) / (largest[pair.output] or 1)

    strongest: dict[tuple[Label, ...], Interaction] = {}
    for pair in sorted(interactions.entries, key=share, reverse=True):
        if len(pair.features) == 2 and share(pair) >= NOTABLE:
            strongest.setdefault(pair.features, pair)
    return list(strongest.values())

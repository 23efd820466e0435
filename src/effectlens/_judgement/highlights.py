"""Which of the ranked effects, groups and pairs get room in a report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from effectlens._judgement.ranking import by_subject
from effectlens._judgement.thresholds import FRACTION
from effectlens._results.contrasts import Contrast, Contrasts, leading, precedence
from effectlens._results.diagnosis import (
    VERDICTS,
    Agreement,
    Diagnosis,
    Evidence,
    FeatureDiagnosis,
    RankedEffect,
)
from effectlens._results.interactions import Interaction, Interactions
from effectlens._types import Label

_MOST_DETAILED, _MOST_GROUPS, _MOST_OUTPUTS = 20, 4, 3


@dataclass(frozen=True, eq=False)
class Effect:
    """A `RankedEffect` with its numbers at hand."""

    feature: Label
    output: Label
    names: tuple[Label, ...]
    evidence: Evidence
    agreement: Agreement
    contrasts: tuple[Contrast, ...]
    # A group has no diagnosis, but members.
    entry: FeatureDiagnosis | None
    members: tuple["Effect", ...]

    @property
    def lead(self) -> Contrast | None:
        """None for a feature with one value."""
        return leading(self.contrasts) if self.contrasts else None

    @property
    def is_flat(self) -> bool:
        parts = [part.entry for part in (self, *self.members) if part.entry is not None]
        return (
            self.evidence != "effect" and bool(parts) and all(part.verdict == "no_effect" for part in parts)
        )

    @property
    def stands_out(self) -> bool:
        """In the data or, where they gave no estimate, in the model."""
        if self.lead is None or self.lead.estimate is not None:
            return self.evidence == "effect"
        return not self.is_flat


def with_numbers(ranked: Iterable[RankedEffect], diagnosis: Diagnosis, contrasts: Contrasts) -> list[Effect]:
    moves, entries = by_subject(contrasts), {(e.feature, e.output): e for e in diagnosis.entries}

    def joined(line: RankedEffect) -> Effect:
        subject = line.feature, line.output
        numbers, members = tuple(moves.get(subject, ())), tuple(map(joined, line.members))
        return Effect(
            *subject, line.features, line.evidence, line.agreement, numbers, entries.get(subject), members
        )

    return list(map(joined, ranked))


def ranking(diagnosis: Diagnosis) -> dict[Label, list[Effect]]:
    """The stored ranking, by output."""
    effects = with_numbers(diagnosis.ranking, diagnosis, diagnosis.contrasts)
    return {output: [e for e in effects if e.output == output] for output in diagnosis.effects.outputs}


def by_entry(ranked: Mapping[Label, Sequence[Effect]]) -> list[list[Effect]]:
    """For each entry of the ranking, the few outputs that are worth telling; at least one."""
    return [telling_outputs(effects) for effects in zip(*ranked.values(), strict=True)]


def telling_outputs(effects: Sequence[Effect]) -> list[Effect]:
    """The largest first."""

    def weight(effect: Effect) -> tuple[bool, float, bool, float]:
        sure, in_model = (precedence(effect.lead)[0], abs(effect.lead.model or 0)) if effect.lead else (0, 0)
        return effect.stands_out, sure, not effect.is_flat, in_model

    ordered = sorted(effects, key=weight, reverse=True)
    return [effect for effect in ordered if effect.stands_out][:_MOST_OUTPUTS] or ordered[:1]


def detailed(ranked: dict[Label, list[Effect]]) -> list[Effect]:
    """Those that get a section, in their order. The outputs take turns, and flat effects come last."""
    every = [
        (effect.is_flat, place, effect)
        for effects in ranked.values()
        for place, effect in enumerate(effects)
        if effect.lead is not None and (len(ranked) == 1 or not effect.is_flat)
    ]
    chosen = {effect for *_, effect in sorted(every, key=lambda item: item[:2])[:_MOST_DETAILED]}
    return [effect for *_, effect in every if effect in chosen]


def detailed_entries(diagnosis: Diagnosis) -> list[FeatureDiagnosis]:
    """Of the effects that get a section and their members, the most important first."""
    effects = [part for effect in detailed(ranking(diagnosis)) for part in (effect, *effect.members)]
    chosen = {id(effect.entry) for effect in effects}
    return [entry for entry in diagnosis.entries if id(entry) in chosen]


def correlated_groups(diagnosis: Diagnosis) -> tuple[tuple[Label, ...], ...]:
    """Each dependent feature that has an effect with its partners. They overlap no other group."""
    entries = [
        entry for entry in detailed_entries(diagnosis) if entry.partners and entry.verdict != "no_effect"
    ]
    groups: list[tuple[Label, ...]] = []
    whole = {name: set(entry.features) for entry in diagnosis.importance.ranking for name in entry.features}
    for entry in entries:
        members = {entry.feature, *entry.partners}
        peers = [peer for peer in entries if {peer.feature, *peer.partners} == members]
        leader = min(peers, key=lambda peer: VERDICTS.index(peer.verdict))
        free = tuple(
            name
            for name in (leader.feature, *leader.partners)
            if not any(name in group for group in groups) and whole.get(name, {name}) in ({name}, members)
        )
        if len(free) > 1 and free[0] == leader.feature:
            groups.append(free)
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
        if len(pair.features) == 2 and share(pair) >= FRACTION:
            strongest.setdefault(pair.features, pair)
    return list(strongest.values())

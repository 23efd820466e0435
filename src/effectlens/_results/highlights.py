"""Which features, groups and pairs get room in a report."""

from effectlens._results.diagnosis import VERDICTS, Diagnosis, FeatureDiagnosis
from effectlens._results.interactions import Interaction, Interactions
from effectlens._types import Label

MOST_DETAILED = 20
_MOST_GROUPS = 4
# An effect or an interaction is worth a mention from this share of the largest single effect.
_NOTABLE = 0.1


def largest_effects(diagnosis: Diagnosis) -> dict[Label, float]:
    """By output. Classes share one, while targets have their own units."""
    largest = dict.fromkeys(diagnosis.effects.outputs, 0.0)
    for entry in diagnosis.entries:
        largest[entry.output] = max(largest[entry.output], entry.importance)
    shared = diagnosis.effects.quantity in ("probability", "log-odds")
    return dict.fromkeys(largest, max(largest.values())) if shared else largest


def ranked(diagnosis: Diagnosis) -> list[tuple[FeatureDiagnosis, float]]:
    """Each entry with its share of the largest effect, the largest first."""
    largest = largest_effects(diagnosis)
    shares = [(entry, entry.importance / (largest[entry.output] or 1)) for entry in diagnosis.entries]
    return sorted(shares, key=lambda item: -item[1])


def detailed(diagnosis: Diagnosis) -> list[FeatureDiagnosis]:
    """In the order of `ranked`. Every feature that is not flat comes before a second output of any.

    A second output that is flat is left out.
    """
    ranking = ranked(diagnosis)
    entries = [entry for entry, _ in ranking]
    # A long bar beside "no effect" needs its explanation.
    is_flat = [entry.verdict == "no_effect" and share < _NOTABLE for entry, share in ranking]
    first = {entry.feature: place for place, entry in reversed(list(enumerate(entries)))}

    def priority(place: int) -> tuple[bool, bool]:
        return is_flat[place], first[entries[place].feature] != place

    worthy = [place for place in range(len(entries)) if not all(priority(place))]
    return [entries[place] for place in sorted(sorted(worthy, key=priority)[:MOST_DETAILED])]


def correlated_groups(diagnosis: Diagnosis) -> tuple[tuple[Label, ...], ...]:
    """Each dependent feature that has an effect with its partners, unless an earlier group holds it."""
    entries = [entry for entry in detailed(diagnosis) if entry.partners and entry.verdict != "no_effect"]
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


def notable_pairs(interactions: Interactions, diagnosis: Diagnosis) -> list[Interaction]:
    """The strongest first, each pair once."""
    largest = largest_effects(diagnosis)
    for entry in interactions.entries:
        largest[entry.output] = max(largest[entry.output], entry.h_raw)

    def share(pair: Interaction) -> float:
        return pair_strength(pair) / (largest[pair.output] or 1)

    strongest: dict[tuple[Label, ...], Interaction] = {}
    for entry in sorted(interactions.entries, key=share, reverse=True):
        if len(entry.features) == 2 and share(entry) >= _NOTABLE:
            strongest.setdefault(entry.features, entry)
    return list(strongest.values())

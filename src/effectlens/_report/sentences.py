"""What a report says of each ranked effect, and the badge that goes with its judgement."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

from effectlens._judgement.highlights import Effect, ranking, telling_pairs
from effectlens._judgement.numbers import agreement_on, is_clear, is_inside, is_reversed
from effectlens._messages import Message
from effectlens._report.phrases import Phrases, columns_of
from effectlens._report.wording import as_text, listed, name_of, say
from effectlens._results.contrasts import Contrast
from effectlens._results.diagnosis import Agreement, Diagnosis, Evidence
from effectlens._results.effects import Effects
from effectlens._results.interactions import Interaction, Interactions
from effectlens._types import Label

# The last is no badge: without an estimate from the data, there is nothing to set the model against.
Badge: TypeAlias = Literal["agrees", "same_direction", "differs", "unclear", "none", "model_only"]

# Any other pair is unclear.
_BADGES: Mapping[tuple[Evidence, Agreement], Badge] = {
    ("effect", "agrees"): "agrees",
    # The number is as near as the data can tell, and a page quotes no curve's size.
    ("effect", "unknown"): "agrees",
    ("effect", "same_direction"): "same_direction",
    ("effect", "differs"): "differs",
    ("unclear", "differs"): "differs",
    ("none", "differs"): "differs",
    ("none", "agrees"): "none",
    ("none", "unknown"): "none",
}
_OF_MODEL_ALONE = {"direction_only": "says_rough", "unreliable": "says_shaky", "no_effect": "says_small"}


def badge_of(effect: Effect) -> Badge:
    if effect.lead is not None and effect.lead.estimate is None:
        return "model_only"
    return _BADGES.get((effect.evidence, effect.agreement), "unclear")


def is_uneven(effect: Effect) -> bool:
    return effect.entry is not None and "heterogeneous" in effect.entry.warnings


def hides_rows(effect: Effect) -> bool:
    """Whether what is said of its average is that it describes few rows."""
    entry = effect.entry
    return (
        is_uneven(effect)
        and entry is not None
        and (entry.evidence, entry.verdict) == ("unclear", "unreliable")
    )


class Narrator(Phrases):
    def __init__(
        self,
        diagnosis: Diagnosis,
        language: str,
        interactions: Interactions | None = None,
        joints: Effects | None = None,
    ) -> None:
        super().__init__(diagnosis.effects, language, joints)
        self.diagnosis, self.interactions = diagnosis, interactions

    @cached_property
    def pairs(self) -> list[Interaction]:
        return telling_pairs(self.interactions, self.diagnosis)

    def depends_on(self, effect: Effect) -> list[Label]:
        """The columns that change the effect in the model, the strongest first."""
        uneven = [part.entry for part in (effect, *effect.members) if part.entry and is_uneven(part)]
        pairs = [
            pair.features for pair in self.pairs if any(entry.feature in pair.features for entry in uneven)
        ]
        names = (*(entry.group_by for entry in uneven), *(name for pair in pairs[:2] for name in pair))
        return [name for name in dict.fromkeys(names) if name not in (None, *effect.names)]

    def answer(self, effect: Effect, *, brief: bool = False) -> tuple[Message, ...]:
        """Where the curve turns, the contrast, what the model makes of it, and where it is steeper.

        A `brief` one stands beside a badge, and leaves turns beside a larger overall change to the section.
        """
        if (contrast := effect.lead) is None:
            return (say("constant", feature=listed(effect.names, self.language)),)
        unnamed = [name for name in effect.names if name not in columns_of(contrast)]
        is_minor = brief and contrast.move != "leg" and contrast.estimate is not None
        sentences = (
            None if is_minor or contrast.move == "missing" else self.turns(effect.contrasts),
            self.contrast(contrast, with_step=effect.stands_out),
            self._agreement(effect, contrast, brief),
            self._raw(contrast),
            self.steepness(contrast) if effect.stands_out else None,
            say("ranked_with", others=listed(unnamed, self.language)) if unnamed else None,
        )
        return tuple(sentence for sentence in sentences if sentence)

    def _raw(self, contrast: Contrast) -> Message | None:
        if not is_reversed(contrast):
            return None
        figures = self.units.figures(replace(contrast, model=contrast.raw))
        return say("raw_reversed", change=figures.change(figures.model))

    def _agreement(self, effect: Effect, contrast: Contrast, brief: bool) -> Message | None:
        badge, figures, columns = badge_of(effect), self.units.figures(contrast), self.depends_on(effect)
        cancels = hides_rows(effect) or (columns and effect.evidence == "effect" and not is_clear(contrast))
        if cancels and badge != "differs":
            return (
                say("says_varies_by", column=name_of(columns[0], self.language))
                if columns
                else say("says_varies")
            )
        if contrast.estimate is None:
            key = effect.entry and _OF_MODEL_ALONE.get(effect.entry.verdict)
            return say(key) if key else None
        if badge in ("none", "unclear"):
            return say("says_small" if badge == "none" else "says_tentative") if is_clear(contrast) else None
        change, size = figures.change(figures.model), figures.size(figures.model)
        if effect.stands_out and self.stepped(contrast):
            # Or it would be read as per step.
            change, size = say("in_all", size=change), say("in_all", size=size)
        if badge == "differs":
            is_near = agreement_on(contrast, self.diagnosis.tolerance) == "agrees"
            return say("says_other_shape" if is_near else "says_differs", change=change)
        if not is_clear(contrast):
            return say("says_uncertain_levels" if self.is_level(contrast) else "says_uncertain")
        if is_inside(contrast):
            return None if brief else say("says_agrees")
        kind = "larger" if abs(figures.model) > abs(figures.estimate) else "smaller"
        return say("says_close" if badge == "agrees" else f"says_{kind}", size=size)

    def summaries(self) -> list[str]:
        """As plain text, for each of the diagnosis's entries."""
        answers = {
            (part.feature, part.output): self.answer(part)
            for ranked in ranking(self.diagnosis).values()
            for effect in ranked
            for part in (effect, *effect.members)
        }
        return [
            as_text(answers[entry.feature, entry.output], self.language) for entry in self.diagnosis.entries
        ]

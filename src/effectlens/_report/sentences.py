"""Contrasts as sentences, and the badge that goes with a judgement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from effectlens._judgement.highlights import Effect, ranking, telling_pairs
from effectlens._judgement.numbers import agreement_on, is_clear, is_inside, signed
from effectlens._messages import Message
from effectlens._plots.text import label_text
from effectlens._report.units import Units
from effectlens._report.wording import as_text, joined, listed, name_of, say
from effectlens._results.contrasts import Contrast
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import Agreement, Diagnosis, Evidence
from effectlens._results.effects import find_curve
from effectlens._results.formatting import value_texts, written
from effectlens._results.interactions import Interaction, Interactions
from effectlens._results.together import Together
from effectlens._types import Label

Badge: TypeAlias = Literal["agrees", "same_direction", "differs", "unclear", "none"]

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
    return _BADGES.get((effect.evidence, effect.agreement), "unclear")


def is_uneven(effect: Effect) -> bool:
    return effect.entry is not None and "heterogeneous" in effect.entry.warnings


def hides_rows(effect: Effect) -> bool:
    """Whether what is said of its average is that it describes few rows."""
    return (
        is_uneven(effect)
        and badge_of(effect) == "unclear"
        and effect.entry is not None
        and effect.entry.verdict == "unreliable"
    )


def told_value(contrast: Contrast) -> float:
    """The data's number, or without one the model's."""
    return signed(contrast, contrast.model if contrast.estimate is None else contrast.estimate)


@dataclass(frozen=True)
class Narrator:
    diagnosis: Diagnosis
    language: str
    interactions: Interactions | None = None

    @cached_property
    def units(self) -> Units:
        return Units(self.diagnosis.effects, self.language)

    @cached_property
    def pairs(self) -> list[Interaction]:
        return telling_pairs(self.interactions, self.diagnosis)

    def depends_on(self, effect: Effect) -> list[Label]:
        """The columns that change the effect in the model, the strongest first."""
        if effect.entry is None or not is_uneven(effect):
            return []
        pairs = [pair.features for pair in self.pairs if effect.feature in pair.features]
        names = (effect.entry.group_by, *(name for pair in pairs[:2] for name in pair))
        return [name for name in dict.fromkeys(names) if name not in (None, effect.feature)]

    def curve(self, feature: Label, method: str, output: Label) -> Curve | None:
        return find_curve(self.diagnosis.effects, feature, method, output)

    def answer(self, effect: Effect) -> tuple[Message, ...]:
        """Where the curve turns, the contrast, and what the model makes of it."""
        if (contrast := effect.lead) is None:
            return (say("constant", feature=name_of(effect.feature, self.language)),)
        turns = self.turns(effect.contrasts) if contrast.move != "missing" else None
        sentences = (turns, self.contrast(contrast), self._agreement(effect, contrast))
        return tuple(sentence for sentence in sentences if sentence)

    def contrast(self, contrast: Contrast) -> Message:
        figures, is_level = self.units.figures(contrast), self.is_level(contrast)
        words: dict[str, Any] = {
            "condition": self._condition(contrast),
            "quantity": self.units.quantity(contrast.output),
        }
        way = (("lower", "higher") if is_level else ("falls", "rises"))[told_value(contrast) > 0]
        if contrast.estimate is None:
            if not written(figures.model, figures.places).strip("0."):
                return say("model_flat", **words)
            return say(f"model_{way}", size=figures.size(figures.model), **words)
        if not is_clear(contrast):
            return say(
                "data_unclear", low=figures.signed(figures.lower), high=figures.change(figures.upper), **words
            )
        low, high = (written(end, figures.places) for end in sorted(map(abs, (figures.lower, figures.upper))))
        return say(f"data_{way}", size=figures.size(figures.estimate), low=low, high=high, **words)

    def is_level(self, contrast: Contrast) -> bool:
        """A number with two values is told like a category."""
        curve = self.curve(contrast.feature, "ale", contrast.output)
        return contrast.move in ("level", "missing") or (curve is not None and len(curve.x) == 2)

    def ends(self, contrast: Contrast) -> list[str]:
        if contrast.move == "level":
            return [label_text(level, self.language) for level in (contrast.start, contrast.end)]
        return value_texts([contrast.start, contrast.end], self.language)

    def move(self, contrast: Contrast) -> Message:
        """Its two ends, in a few words."""
        if contrast.move == "missing":
            return say("move_missing")
        start, end = self.ends(contrast)
        move = say("move_level" if self.is_level(contrast) else "move_range", start=start, end=end)
        if isinstance(contrast.feature, Together) and self._is_joint(contrast):
            return say("move_led", feature=label_text(contrast.feature.members[0], self.language), move=move)
        return move

    def _is_joint(self, contrast: Contrast) -> bool:
        """A category behind 0/1 columns is told like any other."""
        if not isinstance(contrast.feature, Together):
            return False
        return contrast.move != "level" or contrast.feature.members[0] in self.diagnosis.effects.features

    def _condition(self, contrast: Contrast) -> Message:
        leader, *followers = getattr(contrast.feature, "members", (contrast.feature,))
        feature = name_of(leader, self.language)
        if contrast.move == "missing":
            curve = self.curve(leader, "pd", contrast.output)
            return say("when_missing", feature=feature, rows=curve.n_missing if curve else 0)
        start, end = self.ends(contrast)
        if self._is_joint(contrast):
            others = listed(followers, self.language)
            key = "when_level_together" if self.is_level(contrast) else "when_together"
            return say(key, feature=feature, start=start, end=end, followers=others)
        return say(
            "when_level" if self.is_level(contrast) else "when_range", feature=feature, start=start, end=end
        )

    def turns(self, contrasts: Sequence[Contrast]) -> Message | None:
        """The peaks and dips between a curve's legs."""
        legs = [contrast for contrast in contrasts if contrast.move == "leg"]
        if len(legs) < 2:
            return None
        places = value_texts([legs[0].start, *(leg.end for leg in legs)], self.language)[1:]
        found: dict[str, list[str]] = {}
        for (before, _), place in zip(pairwise(legs), places, strict=False):
            found.setdefault("peaks" if told_value(before) > 0 else "dips", []).append(place)
        first = legs[0]
        sentence = say(
            "turns_" + "_".join(sorted(found, reverse=True)),
            feature=name_of(getattr(first.feature, "members", (first.feature,))[0], self.language),
            quantity=self.units.quantity(first.output),
            **{kind: joined(values) for kind, values in found.items()},
        )
        return say("turns_of_model" if first.estimate is None else "turns_of_data", turns=sentence)

    def _agreement(self, effect: Effect, contrast: Contrast) -> Message | None:
        badge, figures = badge_of(effect), self.units.figures(contrast)
        if hides_rows(effect):
            columns = self.depends_on(effect)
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
        if badge == "differs":
            is_near = agreement_on(contrast, self.diagnosis.tolerance) == "agrees"
            return say(
                "says_other_shape" if is_near else "says_differs", change=figures.change(figures.model)
            )
        if not is_clear(contrast):
            return say("says_uncertain")
        if is_inside(contrast):
            return say("says_agrees")
        kind = (
            "close"
            if badge == "agrees"
            else "larger"
            if abs(figures.model) > abs(figures.estimate)
            else "smaller"
        )
        return say(f"says_{kind}", size=figures.size(figures.model))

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

"""Contrasts as sentences. A badge and the sentence beside it come from one `standing`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from effectlens._messages import Message
from effectlens._plots.text import label_text
from effectlens._report.units import Units
from effectlens._report.wording import as_text, joined, listed, name_of, say, value_texts, written
from effectlens._results.contrasts import Contrast
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import Diagnosis
from effectlens._results.effects import find_curve
from effectlens._results.highlights import Effect, is_clear, ranking, signed, telling_pairs
from effectlens._results.interactions import Interaction, Interactions
from effectlens._results.together import Together
from effectlens._types import Label

Standing: TypeAlias = Literal[
    "agrees",
    "roughly",
    "differs",
    "varies",
    "tentative",
    "uncertain",
    "unchecked",
    "shaky",
    "unclear",
    "small",
]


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
        entry, own = effect.entry, [pair.features for pair in self.pairs if effect.feature in pair.features]
        is_uneven = entry is not None and "heterogeneous" in entry.warnings
        names = [name for pair in own[: 2 if is_uneven else 0] for name in pair if name != effect.feature]
        if entry is not None and is_uneven and entry.group_by is not None:
            names.insert(0, entry.group_by)
        return list(dict.fromkeys(names))

    def curve(self, feature: Label, method: str, output: Label) -> Curve | None:
        return find_curve(self.diagnosis.effects, feature, method, output)

    def is_near(self, contrast: Contrast) -> bool:
        """Whether the model's number is within the data's interval, or within the tolerance of theirs."""
        if contrast.model is None or contrast.lower is None or contrast.upper is None:
            return False
        gap = signed(contrast, contrast.model) - told_value(contrast)
        within = contrast.lower <= contrast.model <= contrast.upper
        return within or abs(gap) <= self.diagnosis.tolerance * abs(told_value(contrast))

    def standing(self, effect: Effect, contrast: Contrast | None) -> Standing:
        """It never says more for the model than the verdict does, nor more than the numbers beside it."""
        if contrast is None:
            return "unclear"
        # A verdict is about the curve of the known values.
        entry = None if contrast.move == "missing" and contrast.estimate is not None else effect.entry
        verdict = entry and entry.verdict
        varies = entry is not None and verdict == "unreliable" and "heterogeneous" in entry.warnings
        if varies and (contrast.estimate is None or self.is_near(contrast)):
            return "varies"
        if contrast.estimate is None:
            return "small" if effect.is_flat else "shaky" if verdict == "unreliable" else "unchecked"
        if not is_clear(contrast):
            return "uncertain" if verdict in ("reliable", "direction_only") else "unclear"
        if verdict == "no_effect":
            return "small"
        if entry is not None and verdict == "unreliable" and entry.size is None:
            return "tentative"
        if verdict in ("reliable", None) and self.is_near(contrast):
            return "agrees"
        same_way = signed(contrast, contrast.model) * told_value(contrast) > 0
        return "roughly" if same_way and verdict != "unreliable" else "differs"

    def answer(self, effect: Effect, contrast: Contrast | None) -> tuple[Message, ...]:
        """Where the curve turns, the contrast, and what the model makes of it."""
        if contrast is None:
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
            **{kind: joined(own) for kind, own in found.items()},
        )
        return say("turns_of_model" if first.estimate is None else "turns_of_data", turns=sentence)

    def _agreement(self, effect: Effect, contrast: Contrast) -> Message | None:
        standing, figures = self.standing(effect, contrast), self.units.figures(contrast)
        entry, near = effect.entry, self.is_near(contrast)
        if standing == "varies" and (columns := self.depends_on(effect)):
            return say("says_varies_by", column=name_of(columns[0], self.language))
        is_inside = figures.lower <= figures.model <= figures.upper
        if standing == "agrees" and not is_inside and contrast.model is not None:
            return say("says_close", size=figures.size(figures.model))
        if standing == "unchecked":
            return say("says_rough") if entry is not None and entry.verdict == "direction_only" else None
        if standing in ("agrees", "varies", "tentative", "uncertain", "shaky", "small"):
            return say(f"says_{standing}")
        if contrast.model is None:
            return None
        change = figures.change(figures.model)
        if standing == "unclear":
            return None if near or effect.is_flat else say("says_unconfirmed", change=change)
        if standing == "differs":
            return say("says_other_shape" if near else "says_differs", change=change)
        kind = "larger" if abs(figures.model) > abs(figures.estimate) else "smaller"
        kind = "inside" if is_inside else "close" if near else kind
        return say(f"says_{kind}", size=figures.size(figures.model))

    def summaries(self) -> list[str]:
        """As plain text, for each of the diagnosis's entries."""
        effects = {
            (own.feature, own.output): own
            for ranked in ranking(self.diagnosis).values()
            for effect in ranked
            for own in (effect, *effect.members)
        }
        own = (effects[entry.feature, entry.output] for entry in self.diagnosis.entries)
        return [as_text(self.answer(effect, effect.lead), self.language) for effect in own]

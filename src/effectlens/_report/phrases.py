"""Contrasts in words, for a report and a comparison alike."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from effectlens._judgement.numbers import is_clear, signed
from effectlens._judgement.steps import per_step, uneven_halves
from effectlens._messages import Message
from effectlens._plots.text import label_text, plain
from effectlens._report.units import Units
from effectlens._report.wording import joined, listed, name_of, say, size_text
from effectlens._results.contrast_table import dummies_of, dummy_texts
from effectlens._results.contrasts import Contrast
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects, find_curve
from effectlens._results.formatting import places_for, value_texts, written
from effectlens._results.together import Together, members_of
from effectlens._types import Label


def told_value(contrast: Contrast) -> float:
    """The data's number, or without one the model's."""
    return signed(contrast, contrast.model if contrast.estimate is None else contrast.estimate)


def columns_of(contrast: Contrast) -> tuple[Label, ...]:
    """All that it moves, by the user's names, the leader first."""
    return dummies_of(contrast) or members_of(contrast.feature)


class Phrases:
    def __init__(self, effects: Effects, language: str, joints: Effects | None = None) -> None:
        self.effects, self.language, self._joints = effects, language, joints
        self.units = Units(effects, language)

    def curve(self, feature: Label, method: str, output: Label) -> Curve | None:
        effects = self._joints if isinstance(feature, Together) else self.effects
        return None if effects is None else find_curve(effects, feature, method, output)

    def _points(self, contrast: Contrast) -> Curve | None:
        """Any curve at the values of its leader."""
        leader, output = columns_of(contrast)[0], contrast.output
        return self.curve(leader, "ale", output) or self.curve(leader, "pd", output)

    def stepped(self, contrast: Contrast) -> Contrast | None:
        """Per round step, where there is a change to share out."""
        has_change = is_clear(contrast) if contrast.estimate is not None else bool(contrast.model)
        is_shared = has_change and not self.is_level(contrast)
        return per_step(contrast, self._points(contrast)) if is_shared else None

    def contrast(self, contrast: Contrast, *, with_step: bool = False) -> Message:
        figures, is_level = self.units.figures(contrast), self.is_level(contrast)
        words: dict[str, Any] = {
            "condition": self._condition(contrast),
            "quantity": self.units.quantity(contrast.output),
            "step": self._step(contrast) if with_step else "",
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
        return say(f"data_{way}", **figures.with_ends, **words)

    def _step(self, contrast: Contrast) -> str:
        if (stepped := self.stepped(contrast)) is None:
            return ""
        figures, step = self.units.figures(stepped), self._step_text(stepped)
        if stepped.estimate is None:
            return say("model_step", size=figures.size(figures.model), step=step)
        return say("data_step", **figures.with_ends, step=step)

    def _step_text(self, stepped: Contrast) -> str:
        return say("one_step") if stepped.step == 1 else written(stepped.step, places_for(stepped.step, 1))

    def steepness(self, contrast: Contrast) -> Message | None:
        """Where the change per step is the larger, in the data."""
        stepped, curve = self.stepped(contrast), self.curve(contrast.feature, "reference", contrast.output)
        if stepped is None or curve is None or (halves := uneven_halves(stepped, curve)) is None:
            return None
        middle, *changes = halves
        below, above = (self.units.factor * change for change in changes)
        texts = ("+−"[change < 0] + size_text(abs(change)) for change in (below, above))
        unit = f"unit_{self.units.unit}"
        return say(
            "steeper_above" if abs(above) > abs(below) else "steeper_below",
            middle=value_texts([contrast.start, middle, contrast.end], self.language)[1],
            step=self._step_text(stepped),
            **{side: say(unit, size=size) for side, size in zip(("below", "above"), texts, strict=True)},
        )

    def is_level(self, contrast: Contrast) -> bool:
        """A number with two values is told like a category."""
        curve = self._points(contrast)
        return contrast.move in ("level", "missing") or (curve is not None and len(curve.x) == 2)

    def ends(self, contrast: Contrast) -> list[str]:
        if dummies_of(contrast):
            return list(map(plain, dummy_texts(contrast, self.language)))
        if contrast.move == "level":
            return [label_text(level, self.language) for level in (contrast.start, contrast.end)]
        return value_texts([contrast.start, contrast.end], self.language)

    def move(self, contrast: Contrast) -> Message:
        """Its two ends, in a few words."""
        if contrast.move == "missing":
            return say("move_missing")
        start, end = self.ends(contrast)
        move = say("move_level" if self.is_level(contrast) else "move_range", start=start, end=end)
        if self.followers(contrast):
            return say("move_led", feature=label_text(columns_of(contrast)[0], self.language), move=move)
        return move

    def followers(self, contrast: Contrast) -> tuple[Label, ...]:
        """What moves along. A category behind 0/1 columns is told like any other."""
        return () if dummies_of(contrast) else columns_of(contrast)[1:]

    def _condition(self, contrast: Contrast) -> Message:
        leader = columns_of(contrast)[0]
        feature = name_of(leader, self.language)
        if contrast.move == "missing":
            curve = self.curve(leader, "pd", contrast.output)
            return say("when_missing", feature=feature, rows=curve.n_missing if curve else 0)
        start, end = self.ends(contrast)
        if dummies_of(contrast):
            return say("when_dummies", start=start, end=end)
        if followers := self.followers(contrast):
            key = "when_level_together" if self.is_level(contrast) else "when_together"
            return say(key, feature=feature, start=start, end=end, followers=listed(followers, self.language))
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
            feature=name_of(columns_of(first)[0], self.language),
            quantity=self.units.quantity(first.output),
            **{kind: joined(values) for kind, values in found.items()},
        )
        return say("turns_of_model" if first.estimate is None else "turns_of_data", turns=sentence)

"""What a report's numbers are of, and how they are written."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectlens._judgement.numbers import is_clear
from effectlens._messages import Message, message
from effectlens._plots.text import label_text
from effectlens._report.wording import name_of, say, size_text
from effectlens._results.contrasts import Contrast
from effectlens._results.effects import Effects
from effectlens._results.formatting import places_for, written
from effectlens._results.importance import FeatureImportance
from effectlens._types import Label

_CHANCES = ("probability", "survival")


@dataclass(frozen=True)
class Figures:
    """A contrast in the page's units, where no effect is 0. NaN is unknown."""

    estimate: float
    lower: float
    upper: float
    model: float
    places: int
    # "plain", "points" or "percent".
    unit: str

    def signed(self, value: float) -> str:
        return written(value, self.places, sign=True) + "%" * (self.unit == "percent" and not np.isnan(value))

    def change(self, value: float) -> str:
        return say("unit_points", size=self.signed(value)) if self.unit == "points" else self.signed(value)

    def size(self, value: float) -> Message:
        return say(f"unit_{self.unit}", size=written(abs(value), self.places))

    @property
    def with_ends(self) -> dict[str, str]:
        """A clear change without its sign, for a sentence that tells the direction."""
        low, high = (written(end, self.places) for end in sorted(map(abs, (self.lower, self.upper))))
        return {"size": self.size(self.estimate), "low": low, "high": high}

    def plain(self, value: float) -> str:
        return written(value, self.places)


@dataclass(frozen=True)
class Units:
    effects: Effects
    language: str

    @property
    def factor(self) -> float:
        return 100.0 if self.effects.quantity in _CHANCES else 1.0

    @property
    def unit(self) -> str:
        return "plain" if self.factor == 1 else "points"

    def about(self, size: float) -> Message:
        """A size in the units of the curves, roughly."""
        return say(f"unit_{self.unit}", size=size_text(self.factor * size))

    @cached_property
    def _rounding(self) -> float:
        """What a model that ignores a feature can leave of it."""
        heights = (np.nan_to_num(curve.estimate) for curve in self.effects.curves if curve.method == "pd")
        return 1e-12 * max((np.abs(values).max(initial=0) for values in heights), default=0.0)

    def quantity(self, output: Label) -> str:
        """Such as "price", or "the chance that Status is “good”"."""
        effects, language = self.effects, self.language
        kind, target = effects.quantity.replace("-", "_"), effects.target
        if kind in ("probability", "log_odds") and output != "prediction":
            if target in (None, output):
                return say(f"{kind}_of", output=label_text(output, language))
            return say(f"{kind}_that", target=name_of(target, language), output=label_text(output, language))
        if output != "prediction" and (target is None or len(effects.outputs) > 1):
            target = output if isinstance(output, str) else message("plots.numbered_output", output=output)
        if kind == "prediction":
            return say("outcome") if target is None else name_of(target, language)
        named = "unnamed" if target is None else "of"
        return message(f"contrasts.{kind}_{named}", target=label_text(target, language))

    def axis(self, key: str, output: Label, *, unit: str | None = None, **values: str) -> Message:
        """A title for numbers of this output, with their unit."""
        title = say(f"axis_{key}", quantity=self.quantity(output), **values)
        return say(f"axis_in_{unit or self.unit}", title=title)

    @property
    def importance_title(self) -> Message:
        effects = self.effects
        if len(effects.outputs) == 1:
            return self.axis("importance", effects.outputs[0])
        title = say("axis_importance", quantity=say("outcome" if self.factor == 1 else "any_chance"))
        return say(f"axis_in_{self.unit}", title=title)

    def importance(self, entry: FeatureImportance, first: FeatureImportance) -> Figures:
        """Rounded like the `first` of the ranking, so that the order shows."""
        numbers = np.array([entry.estimate, entry.lower, entry.upper, entry.model], dtype=float)
        estimate, lower, upper, model = (self.factor * numbers).tolist()
        places = places_for(self.factor * first.size, 3)
        places = max(places, min(places_for(lower, 1), places + 2)) if lower > 0 else places
        return Figures(estimate, lower, upper, model, places, self.unit)

    def figures(self, contrast: Contrast) -> Figures:
        """Rounded to what the interval allows, but never so far that an end that is not 0 reads as 0."""
        is_ratio = contrast.kind != "difference"
        numbers = np.array([contrast.estimate, contrast.lower, contrast.upper, contrast.model], dtype=float)
        numbers[3] *= abs(numbers[3]) > self._rounding
        estimate, lower, upper, model = (100 * (numbers - 1) if is_ratio else self.factor * numbers).tolist()
        places = places_for(model, 2)
        if contrast.estimate is not None:
            reach = min(estimate - lower, upper - estimate) or upper - lower
            places = max(places_for(reach / 2, 1), places_for(max(abs(estimate), reach), 2))
            places = min(places, places_for(max(abs(estimate), reach), 4))
            if is_clear(contrast):
                places = max(places, min(places_for(min(abs(lower), abs(upper)), 1), places + 3))
        unit = "percent" if is_ratio else self.unit
        places = min(places, 2 + 2 * (contrast.move == "step")) if unit == "points" else places
        return Figures(estimate, lower, upper, model, places, unit)

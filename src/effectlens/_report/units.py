"""What a report's numbers are of, and how they are written."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from effectlens._judgement.numbers import is_clear
from effectlens._messages import Message, message
from effectlens._plots.text import label_text
from effectlens._report.wording import name_of, say
from effectlens._results.contrasts import Contrast
from effectlens._results.effects import Effects
from effectlens._results.formatting import places_for, written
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
    def interval(self) -> Message | str:
        if np.isnan(self.lower):
            return ""
        return say("range", low=self.signed(self.lower), high=self.signed(self.upper))


@dataclass(frozen=True)
class Units:
    effects: Effects
    language: str

    @property
    def factor(self) -> float:
        return 100.0 if self.effects.quantity in _CHANCES else 1.0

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
        unit = unit or ("points" if self.factor != 1 else "plain")
        return say(f"axis_in_{unit}", title=title)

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
        unit = "percent" if is_ratio else "points" if self.factor != 1 else "plain"
        return Figures(estimate, lower, upper, model, min(places, 2) if unit == "points" else places, unit)

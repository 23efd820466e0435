"""Which curves and contrasts each chart shows, and in which colours. A colour means one thing on the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.calendar_names import calendar_places
from effectlens._judgement.highlights import Effect
from effectlens._messages import Message
from effectlens._plots.forest import Estimates
from effectlens._plots.style import DATA, MODEL, Look, Theme
from effectlens._plots.text import label_text
from effectlens._report.phrases import Phrases, columns_of
from effectlens._report.pictures import Chart, Pictures, data_and_model
from effectlens._report.sheets import Sheet
from effectlens._report.wording import as_text, listed, say
from effectlens._results.comparison import FeatureComparison
from effectlens._results.contrast_table import dummies_of
from effectlens._results.contrasts import Contrast
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import FeatureDiagnosis
from effectlens._results.effects import Distribution, Effects, find_curve

_DOTS, _DASH_DOT = (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5))
# The model is orange and the data blue. Plain averages of rows are grey.
_OTHER_CURVE = Look("#8a3b00", _DOTS, "^", 1.1, "none")
_AVERAGES = {"marginal": Look("#555555", _DASH_DOT, "v", 1.0), "observed": Look("#555555", "none", "D", 1.0)}
_STROKES = (
    ("-", "o"),
    ((0, (4, 1.3)), "s"),
    (_DASH_DOT, "^"),
    (_DOTS, "D"),
    ("-", "v"),
    ((0, (4, 1.3)), "P"),
)
GROUP_LOOKS = [
    Look(color, *stroke, 1.3)
    for color, stroke in zip(
        ("#009e73", "#882255", "#332288", "#999933", "#cc79a7", "#000000"), _STROKES, strict=True
    )
]
# For several models. Blue stays the data's.
MODEL_LOOKS = [
    Look(color, *stroke, 1.2, "none")
    for strokes in (_STROKES[1:] + _STROKES[:1], _STROKES[3:] + _STROKES[:3])
    for color, stroke in zip(
        (MODEL.color, "#009e73", "#882255", "#e69f00", "#cc79a7", "#000000"), strokes, strict=True
    )
]
# Regions are the model's.
REGION_LOOKS = [
    Look(color, *stroke, 1.3)
    for color, stroke in zip(("#e69f00", MODEL.color, "#8a3b00", "#3d1a00"), _STROKES, strict=False)
]


@dataclass(frozen=True)
class Part:
    """A group's or a region's curve, with the contrasts along it."""

    name: str
    look: Look
    curve: Curve | None
    contrasts: Sequence[Contrast]


@dataclass
class Charts:
    narrator: Phrases
    pictures: Pictures

    def answer(self, effect: Effect, effects: Effects, least_span: float = 0.0) -> Chart | None:
        """The data's curve with its band, and the model's curve to read."""
        lead, method = effect.lead, effect.entry.recommended if effect.entry else "ale"
        model, data = (
            find_curve(effects, effect.feature, name, effect.output) for name in (method, "reference")
        )
        if model is None or lead is None:
            return None
        if all(map(self.narrator.is_level, effect.contrasts)):
            return self._levels(effect, effects)
        missing = {}
        for contrast in (contrast for contrast in effect.contrasts if contrast.move == "missing"):
            figures = self.narrator.units.figures(contrast)
            missing["reference"] = (figures.estimate, figures.lower, figures.upper)
            missing[method] = (figures.model, np.nan, np.nan)
        theme = self._theme({"reference": (DATA, "data"), method: (MODEL, "model")})
        return self.pictures.curves(
            [replace(curve, missing=None) for curve in (data, _without_band(model)) if curve is not None],
            effects.distribution(effect.feature),
            replace(
                theme, missing={name: point for name, point in missing.items() if not np.isnan(point[0])}
            ),
            self._moving_along(self.narrator.units.axis("average", effect.output), lead),
            self.name(effect),
            marked=None if lead.move == "missing" else pd.Index([lead.start, lead.end]).to_numpy(),
            least_span=least_span,
            view="centered",
            among=("reference", method),
            tails=0.5,
        )

    def _levels(self, effect: Effect, effects: Effects) -> Chart:
        """Drawn from the contrasts, so that each point is a number that a sentence could quote."""
        distribution, contrasts = effects.distribution(effect.feature), effect.contrasts
        names, order = self.level_rows(contrasts, distribution)
        by_level = {contrast.end: self.narrator.units.figures(contrast) for contrast in contrasts}
        figures = [by_level.get(level) for level in order]
        series, places = data_and_model(figures, self.language), [row.places if row else 0 for row in figures]
        sheet = Sheet(self.against_base(contrasts[0]), self.language)
        sheet.add_labels(self.heading(contrasts[0]), names)
        for column, estimates in zip(("data", "model"), series, strict=True):
            if not np.isnan(estimates.values).all():
                estimates.values[order.index(contrasts[0].start)] = 0
            sheet.add_numbers(say(f"column_{column}"), estimates, places)
        rows = {None: distribution.n_missing} | dict(
            zip(_values(distribution.x), distribution.count.sum(axis=0), strict=True)
        )
        if all(level in rows for level in order):
            sheet.add_counts([int(rows[level]) for level in order])
        return self.pictures.forest(names, series, sheet, range(len(order)), self.name(effect))

    def level_rows(
        self, contrasts: Sequence[Contrast], distribution: Distribution
    ) -> tuple[list[str], list[Any]]:
        """The names of the levels, and the levels: in their own order, or by effect if they have none."""
        base = contrasts[0].start
        names = {
            contrast.end: label_text(None, self.language)
            if contrast.move == "missing"
            else self.narrator.ends(contrast)[1]
            for contrast in contrasts
        }
        names[base] = self._text(say("base_level", level=self.narrator.ends(contrasts[0])[0]))
        heights = {
            contrast.end: contrast.model if contrast.estimate is None else contrast.estimate
            for contrast in reversed(contrasts)
        }
        given_order = {level: place for place, level in enumerate(_values(distribution.x))}
        known = [level for level in names if level is not None]
        has_order = distribution.ordered or calendar_places(known) is not None
        by_effect = not has_order and all(isinstance(level, str) for level in known)

        def place(level: Any) -> tuple[bool, float]:
            return level is None, -(heights.get(level) or 0) if by_effect else given_order.get(level, 0)

        order = sorted(names, key=place)
        return [names[level] for level in order], order

    def against_base(self, contrast: Contrast) -> Message:
        units, base = self.narrator.units, self.narrator.ends(contrast)[0]
        words = {"unit": units.figures(contrast).unit, "feature": self.heading(contrast), "base": base}
        title = units.axis("dummies" if dummies_of(contrast) else "base", contrast.output, **words)
        return self._moving_along(title, contrast)

    def _moving_along(self, title: Message, contrast: Contrast) -> Message:
        """Or a joint chart would have the title of its leader's, over other numbers."""
        followers = self.narrator.followers(contrast)
        return (
            say("axis_joint", title=title, followers=listed(followers, self.language)) if followers else title
        )

    def heading(self, contrast: Contrast) -> str:
        """Of the column of its levels."""
        return self._text(listed(dummies_of(contrast) or columns_of(contrast)[:1], self.language))

    def parts(
        self,
        effect: Effect,
        parts: Sequence[Part],
        distribution: Distribution,
        kind: str,
        *,
        as_heights: bool = False,
    ) -> Chart | None:
        """A curve, or a set of levels, for each group or region."""
        parts = [part for part in parts if part.curve is not None and part.contrasts]
        if not parts:
            return None
        name, of_data = f"{self.name(effect)}-{kind}", parts[0].contrasts[0].estimate is not None
        column = "data" if of_data else "model"
        if self.narrator.is_level(parts[0].contrasts[0]):
            return self._levels_by_part(parts, distribution, name, column)
        curves = [
            replace(
                part.curve if of_data else _without_band(part.curve), missing=None, n_missing=0, group=place
            )
            for place, part in enumerate(parts)
            if part.curve is not None
        ]
        theme = self._theme({curves[0].method: (parts[0].look, column)})
        return self.pictures.curves(
            curves,
            replace(distribution, n_missing=0),
            replace(
                theme,
                series=[(part.name, part.look) for part in parts],
                words={**theme.words, f"method_{curves[0].method}": parts[0].name if len(parts) == 1 else ""},
            ),
            self.narrator.units.axis("heights" if as_heights else f"parts_{column}", effect.output),
            name,
            view="level" if as_heights else "centered",
            tails=0.5,
        )

    def _levels_by_part(
        self, parts: Sequence[Part], distribution: Distribution, name: str, column: str
    ) -> Chart:
        every = [contrast for part in parts for contrast in part.contrasts]
        names, order = self.level_rows(every, distribution)
        names, order = (
            [item for item, level in zip(values, order, strict=True) if level != every[0].start]
            for values in (names, order)
        )
        series, figures = [], []
        estimates = Estimates.of_data if column == "data" else Estimates.of_model
        for part in parts:
            found = {contrast.end: self.narrator.units.figures(contrast) for contrast in part.contrasts}
            rows = [found.get(level) for level in order]
            series.append(estimates(part.name, part.look, rows))
            figures += rows
        sheet = Sheet(say(f"axis_of_{column}", title=self.against_base(every[0])), self.language)
        sheet.add_labels(say("column_group"), [part.name for part in parts for _ in order])
        sheet.add_labels(self.heading(every[0]), names * len(parts))
        places = [row.places if row else 0 for row in figures]
        sheet.add_numbers(say(f"column_{column}"), estimates("", MODEL, figures), places)
        return self.pictures.forest(names, series, sheet, list(range(len(order))) * len(parts), name)

    def every_curve(self, entry: FeatureDiagnosis, effects: Effects) -> Chart:
        """For analysts: PD, ALE and the reference, with the refits and where PD leaves the data."""
        other = "ale" if entry.recommended == "pd" else "pd"
        looks = {
            "reference": (DATA, "reference"),
            entry.recommended: (MODEL, entry.recommended),
            other: (_OTHER_CURVE, other),
        }
        if "association_reversed" in entry.warnings:
            looks |= {method: (look, method) for method, look in _AVERAGES.items()}
        curves = [
            curve for method in looks if (curve := find_curve(effects, entry.feature, method, entry.output))
        ]
        options: dict[str, Any] = {"view": "centered", "tails": 0.5}
        if entry.extrapolation_by_point is not None:
            grid = effects.curve(entry.feature, "pd", output=entry.output).x
            options["off_data"] = (grid, entry.extrapolation_by_point)
        if entry.refits is not None:
            options["refits"] = entry.refits.curves[entry.recommended]
        return self.pictures.curves(
            [curve if curve.method == "reference" else _without_band(curve) for curve in curves],
            effects.distribution(entry.feature),
            self._theme(looks),
            self.narrator.units.axis("average", entry.output),
            f"{self.name(entry)}-curves",
            **options,
        )

    def pair(self, curve: Curve) -> Chart:
        units, is_level = self.narrator.units, curve.method == "pd"
        in_percent = "percent" if is_level and units.factor != 1 else None
        return self.pictures.pair(
            replace(curve, estimate=curve.estimate * units.factor),
            units.axis(f"pair_{curve.method}", curve.output, unit=in_percent),
            self.name(curve),
            "Oranges" if is_level else "RdGy_r",
        )

    @property
    def language(self) -> str:
        return self.narrator.language

    def _text(self, sentence: str) -> str:
        return as_text(sentence, self.language)

    def name(self, subject: Effect | FeatureDiagnosis | FeatureComparison | Curve) -> str:
        feature: Any = subject.feature
        names = list(feature if isinstance(feature, tuple) else getattr(feature, "members", (feature,)))
        if isinstance(subject, Effect) and subject.lead is not None:
            names = list(columns_of(subject.lead))
        several = len(self.narrator.effects.outputs) > 1
        return "-".join(label_text(name, self.language) for name in names + [subject.output] * several)

    def _theme(self, looks: dict[str, tuple[Look, str]]) -> Theme:
        """`looks` has, by method and in the table's order, the look and the key of its words."""
        words = {"band": "", "band_data": ""}
        for method, (_, key) in looks.items():
            words |= {
                f"method_{method}": self._text(say(f"legend_{key}")),
                f"column_{method}": say(f"column_{key}"),
            }
        return Theme(
            {method: styled[0] for method, styled in looks.items()},
            words=words,
            factor=self.narrator.units.factor,
        )


def _without_band(curve: Curve) -> Curve:
    """A model's band holds the model fixed, and would be taken for the data's."""
    return replace(curve, std_error=None, centered_error=None)


def _values(x: Any) -> list[Any]:
    """As a contrast names them."""
    return pd.Series(x, dtype=object if x.dtype.kind == "O" else None).tolist()

"""Curves as sentences. Only a confirmed curve gets a size, and an unreliable one not even a direction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._analysis.diagnosis.joint_size import joint_size_holds
from effectlens._messages import Message
from effectlens._plots.heights import quantity_label
from effectlens._plots.text import label_text
from effectlens._report.shapes import Shape, contrast_of, shape_of, steep_part, told_points
from effectlens._report.wording import keys_in, listed, name_of, point_texts, say, size_text
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis
from effectlens._results.together import Together

# Shares of a curve's span under which a movement is not told: for a reliable curve, and for any other.
_FINE_SLACK, _COARSE_SLACK = 0.15, 0.25
# Among groups: the share of the largest span that counts as flat, and the rows that a direction needs.
_FLAT, _FEWEST_ROWS = 0.1, 20


def cancels_out(entry: FeatureDiagnosis) -> bool:
    return "verdicts.cancels_out" in keys_in(entry.reason)


@dataclass(frozen=True)
class Narrator:
    diagnosis: Diagnosis
    language: str

    def quantity(self, curve: Curve) -> Message:
        """Such as "the predicted price"."""
        target = self.diagnosis.effects.target
        if curve.quantity == "probability" and target not in (None, curve.output):
            return say(
                "probability_that",
                target=label_text(target, self.language),
                output=label_text(curve.output, self.language),
            )
        label = quantity_label([curve], self.language, target)
        if self.language == "ja":
            return say("quantity", label=re.sub(r"(?<=[!-~])の", " の", label))
        return say("quantity", label=label[0].lower() + label[1:])

    def curve(self, entry: FeatureDiagnosis, method: str | None = None) -> Curve:
        return self.diagnosis.effects.curve(entry.feature, method or entry.recommended, output=entry.output)

    def effect(self, entry: FeatureDiagnosis) -> Message:
        """What can be said of one feature."""
        curve = self.curve(entry)
        words: dict[str, Any] = {
            "feature": name_of(entry.feature, self.language),
            "quantity": self.quantity(curve),
        }
        if entry.verdict == "no_effect":
            return say("constant" if "verdicts.constant" in keys_in(entry.reason) else "no_effect", **words)
        if entry.verdict == "unreliable":
            if cancels_out(entry) and entry.group_by is not None:
                return say("cancels_by", column=name_of(entry.group_by, self.language), **words)
            if "verdicts.inseparable" in keys_in(entry.reason) and entry.partners:
                return say("inseparable", partners=listed(entry.partners, self.language), **words)
            return say("cancels" if cancels_out(entry) else "unreliable", **words)
        if "verdicts.only_missing" in keys_in(entry.reason):
            return self._only_missing(self.curve(entry, "pd"), words)
        sized, points = entry.verdict == "reliable", told_points(curve, entry.importance)
        witness = self.diagnosis.effects._by_key.get((entry.feature, "reference", None, entry.output))
        if len(points) < 2:
            return say("no_sentence", **words)
        if curve.kind == "category":
            if (contrast := contrast_of(curve, points, witness)) is None:
                return say("no_sentence", **words)
            low, high = point_texts(curve, contrast, self.language)
            move = say("higher_by", size=self._sizes(curve, contrast)[0]) if sized else say("higher")
            return say("between_levels", low=low, high=high, move=move, **words)
        shape = shape_of(curve, points, _FINE_SLACK if sized else _COARSE_SLACK, witness)
        low, high = point_texts(curve, [points[0], points[-1]], self.language)
        move = self._movement(curve, shape, sized=sized)
        # Or a reader would spread a step evenly over the range.
        if sized and shape.kind in ("rises", "falls") and (steep := steep_part(curve, points, witness)):
            low, high, start, end = point_texts(curve, [points[0], points[-1], *steep], self.language)
            move = say("mostly", move=move, low=start, high=end)
        return say("along", low=low, high=high, move=move, **words)

    def _movement(self, curve: Curve, shape: Shape, *, sized: bool) -> Message:
        first, second, *_ = point_texts(curve, shape.points, self.language)
        if not sized:
            return say(shape.kind, turn=second)
        sizes = self._sizes(curve, shape.points)
        return say(f"{shape.kind}_by", size=sizes[0], second=sizes[-1], turn=second, bottom=first, top=second)

    def _sizes(self, curve: Curve, points: Sequence[int]) -> list[str]:
        steps = np.abs(np.diff(curve.estimate[list(points)]))
        if curve.quantity == "probability":
            return [say("points", size=size_text(100 * step)) for step in steps]
        return [size_text(step) for step in steps]

    def _only_missing(self, curve: Curve, words: dict[str, Any]) -> Message:
        known = np.array([value is not None for value in curve.x], dtype=bool) & (curve.count > 0)
        if curve.missing is None or not known.any():
            return say("no_sentence", **words)
        usual = np.average(curve.estimate[known], weights=curve.count[known])
        return say("only_missing", move=say("higher" if curve.missing > usual else "lower"), **words)

    def joint(self, curve: Curve) -> Message:
        """A joint curve has no verdict. It gets a size only where the data confirm one."""
        assert isinstance(curve.feature, Together)
        leader, *followers = curve.feature.members
        words = {"feature": name_of(leader, self.language), "quantity": self.quantity(curve)}
        if len(points := told_points(curve)) < 2:
            return say("no_sentence", **words)
        shape = shape_of(curve, points, _COARSE_SLACK)
        low, high = point_texts(curve, [points[0], points[-1]], self.language)
        others = listed(followers, self.language)
        move = self._movement(curve, shape, sized=joint_size_holds(curve, self.diagnosis.effects))
        return say("along_together", low=low, high=high, followers=others, move=move, **words)

    def groups(
        self, entry: FeatureDiagnosis, curves: Sequence[Curve]
    ) -> tuple[Message, list[tuple[Curve, Message]]] | None:
        """The start of a sentence, and its end for each group. No group has a verdict, so none has a size.

        One whole sentence if the groups agree, and None where the feature's own verdict allows no direction.
        """
        if entry.verdict not in ("reliable", "direction_only") and not cancels_out(entry):
            return None
        words: dict[str, Any] = {
            "feature": name_of(entry.feature, self.language),
            "quantity": self.quantity(curves[0]),
        }
        told = [told_points(curve) if curve.n_rows >= _FEWEST_ROWS else np.empty(0, int) for curve in curves]
        spans = [np.ptp(c.estimate[own]) if len(own) else 0.0 for c, own in zip(curves, told, strict=True)]
        if not max(spans) > 0:
            return None
        least = [max(_FLAT * max(spans), _noise(curve, own)) for curve, own in zip(curves, told, strict=True)]
        if curves[0].kind != "category":
            moves = [self._move(*own) for own in zip(curves, told, least, strict=True)]
            return _by_group("groups_along", curves, moves, words)
        widest = int(np.argmax(spans))
        contrast = contrast_of(curves[widest], told[widest])
        assert contrast is not None
        levels = list(curves[widest].x[list(contrast)])
        low, high = point_texts(curves[widest], contrast, self.language)
        moves = [_level_move(*own, levels) for own in zip(curves, told, least, strict=True)]
        return _by_group("groups_levels", curves, moves, words | {"low": low, "high": high})

    def _move(self, curve: Curve, points: Any, least: float) -> Message:
        if len(points) < 2:
            return say("too_few")
        if np.ptp(curve.estimate[points]) <= least:
            return say("flat")
        shape = shape_of(curve, points, _COARSE_SLACK)
        return say(shape.kind, turn=point_texts(curve, shape.points, self.language)[1])


def _by_group(
    key: str, curves: Sequence[Curve], moves: list[Message], words: dict[str, Any]
) -> tuple[Message, list[tuple[Curve, Message]]]:
    if len(set(moves)) == 1:
        return say(f"{key}_alike", move=moves[0], **words), []
    return say(key, **words), list(zip(curves, moves, strict=True))


def _noise(curve: Curve, points: Any) -> float:
    """The span that sampling alone could give the curve."""
    error = curve.std_error if curve.centered_error is None else curve.centered_error
    return 0.0 if error is None else 3 * float(np.nan_to_num(error[points]).max(initial=0))


def _level_move(curve: Curve, points: Any, least: float, levels: list[Any]) -> Message:
    by_level = dict(zip(curve.x[points], curve.estimate[points], strict=True))
    if not all(level in by_level for level in levels):
        return say("too_few")
    gap = by_level[levels[1]] - by_level[levels[0]]
    return say("flat" if abs(gap) <= least else "higher" if gap > 0 else "lower")

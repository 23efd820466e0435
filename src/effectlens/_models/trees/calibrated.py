"""A calibrated classifier's calibrators, as the link of the trees inside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from effectlens._models.adapter import clipped_log_odds
from effectlens._models.libraries import Unsupported, require_unaltered
from effectlens._models.links import Link
from effectlens._models.trees.reading import Reading
from effectlens._models.wrappers import unwrap
from effectlens._types import Floats, Scale

# What a calibrator may make of the rounding in a sum of leaves.
_MOST_ERROR = 1e-8


def read_calibrated(model: Any, scale: Scale, read: Callable[[Any, Scale], Reading | None]) -> Reading | None:
    """Of a `CalibratedClassifierCV` with one classifier, which `read` reads."""
    require_unaltered(model, "sklearn")
    (calibrated,) = model.calibrated_classifiers_
    estimator = unwrap(calibrated.estimator)
    has_scores = hasattr(estimator, "decision_function")
    reading = read(estimator, "link" if has_scores else "response")
    if reading is None:
        return None
    if len(estimator.classes_) != len(calibrated.classes):
        raise Unsupported("a calibrated classifier did not see every class")
    if calibrated.method not in ("sigmoid", "isotonic", "temperature"):
        raise Unsupported(f"the calibration {calibrated.method!r} is not known")
    if calibrated.method == "isotonic":
        steepest = max(map(_steepest_slope, calibrated.calibrators))
        if steepest * np.finfo(reading.precision).eps > _MOST_ERROR:
            raise Unsupported("its isotonic calibration is so steep that the trees' rounding would show")
    calibration = _Calibration(
        reading.link, has_scores, calibrated.method, tuple(calibrated.calibrators), scale == "link"
    )
    return replace(reading, link=Link(calibration, joins_outputs=True))


def _steepest_slope(isotonic: Any) -> float:
    return float((np.diff(isotonic.y_thresholds_) / np.diff(isotonic.X_thresholds_)).max(initial=0))


@dataclass(frozen=True)
class _Calibration:
    inner: Link
    # Whether the calibrators take margins, and not probabilities.
    has_scores: bool
    method: str
    calibrators: tuple[Any, ...]
    as_log_odds: bool

    def __call__(self, raw: Floats) -> Floats:
        scores = self.inner(raw).reshape(-1, raw.shape[-1])
        if not self.has_scores:
            scores = scores.clip(0, 1)
        chances = self._by_temperature(scores) if self.method == "temperature" else self._by_class(scores)
        chances = clipped_log_odds(chances) if self.as_log_odds else chances
        return chances.reshape(*raw.shape[:-1], -1)

    def _by_temperature(self, scores: Floats) -> Floats:
        if scores.shape[1] == 1 and not self.has_scores:
            scores = np.hstack([1 - scores, scores])
        return self.calibrators[0].predict(scores)

    def _by_class(self, scores: Floats) -> Floats:
        if len(self.calibrators) == 1:
            positive = self.calibrators[0].predict(scores[:, -1])
            return np.column_stack([1 - positive, positive])
        chances = np.column_stack(
            [calibrator.predict(x) for calibrator, x in zip(self.calibrators, scores.T, strict=True)]
        )
        total = chances.sum(axis=1, keepdims=True)
        # Rounding would decide the shares, so those rows are left to the model.
        if (total < 1e-6).any():
            raise Unsupported("its calibrators give a row no chance of any class")
        return chances / total

"""Whether y can judge the model: not if the model predicts something else, or on another scale."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.units import declared_units
from effectlens._errors import ModelError
from effectlens._messages import Message, message
from effectlens._models.links import logistic
from effectlens._models.predictor import Predictor
from effectlens._models.transforms import TRANSFORMS, Transform
from effectlens._moments import ratio
from effectlens._problem.meaning import some_predictions
from effectlens._problem.no_model import NO_MODEL
from effectlens._types import Floats
from effectlens._yardsticks import BEYOND_NOISE, BEYOND_PICKING, CLEAR_OF_NOISE, ROWS_FOR_FIT

# Levels are apart from this factor, or from this many SDs of y. A loss for counts keeps them closer.
_APART, _COUNTS_APART, _SDS_APART = 1.5, 1.25, 0.5
# No model is so bad that y moves this many times as far as it does, or as little, at another level too.
_OTHER_UNITS = 4.0
# A median is this many SDs of y from the mean before their curves can differ much.
_SKEW = 0.05
_MOST_LABELS = 20
# Predictions that differ by less than this share of their SD, beside their level, show the same effects.
_SAME_EFFECTS = 0.25
# A quantile that is further out cannot be told from a model at the wrong level.
_TAIL = 0.02
_BANDS, _UNEVEN = 5, 0.001


@dataclass(frozen=True)
class Standing:
    # Why the data give no estimate and no verdict.
    obstacle: Message | None = None
    # Whether that is because y is not what the model was trained on, so that no score or refit can use it.
    mismatched: bool = False
    notes: tuple[Message, ...] = ()


def standing_of(predictor: Predictor, rows: Block, *, has_y: bool) -> Standing:
    """`rows.y` is None for times to an event that have no horizon."""
    meaning = predictor.meaning
    if not has_y:
        return Standing()
    if rows.y is None:
        return _alone("censored")
    if predictor.survival_at is not None:
        return Standing()
    if meaning.kind == "score" or (meaning.kind == "quantile" and meaning.levels != (0.5,)):
        return _alone(f"is_{meaning.kind}")
    if meaning.kind == "labels":
        return Standing(message("meaning.is_labels"), mismatched=True)
    if meaning.level_with_offset is not None and meaning.link != "log":
        return _alone("is_without_offset", mismatched=True)
    known = np.flatnonzero(~np.isnan(rows.y[:, 0]))
    if predictor.model is NO_MODEL or predictor.footing == "margin" or len(known) < ROWS_FOR_FIT:
        return Standing()
    # A model that fails here will fail for the curves too, where the error names the value.
    with suppress(ModelError), np.errstate(all="ignore"):
        return _Comparison(predictor, rows if len(known) == rows.n_rows else rows.take(known)).standing()
    return Standing()


def _alone(key: str, *, mismatched: bool = False) -> Standing:
    obstacle = message(f"meaning.{key}")
    return Standing(obstacle, mismatched, (message("contrasts.no_estimate", obstacle=obstacle),))


def _mean(values: Floats, rows: Block | None) -> tuple[float, float]:
    """With its standard error, which counts clusters and stretches of time as the units that they are."""
    shares = np.ones(len(values)) if rows is None or rows.weights is None else rows.weights
    mean = np.average(values, weights=shares)
    parts = shares * (values - mean) / shares.sum()
    errors = [np.linalg.norm(parts)]
    if rows is not None and (units := declared_units(rows, seed=0)) is not None:
        errors += [np.linalg.norm(np.bincount(batch, parts)) for batch in units.batches(rows)]
    return float(mean), float(max(errors))


class _Comparison:
    """The first output against y: the level of y from all the rows, and the rest from a few."""

    def __init__(self, predictor: Predictor, rows: Block) -> None:
        self._predictor, self._rows = predictor, rows
        self._some, predicted = some_predictions(predictor, rows)
        assert rows.y is not None and self._some.y is not None
        self._all_y, self._y, self._predicted = rows.y[:, 0], self._some.y[:, 0], predictor.as_mean(predicted)
        if (back := predictor.back) is not None:
            # Where the model was fitted: a median lies below the mean without any fault.
            self._all_y, self._y, self._predicted = map(back.forward, (self._all_y, self._y, predicted))
        (self._level, error), (self._predicted_level, predicted_error) = (
            _mean(self._all_y, rows),
            _mean(self._predicted, self._some),
        )
        self._spread = np.sqrt(np.average((self._all_y - self._level) ** 2, weights=rows.weights))
        self._gap = abs(self._predicted_level - self._level)
        self._differs = self._gap > BEYOND_PICKING * np.hypot(error, predicted_error)

    def standing(self) -> Standing:
        predictor = self._predictor
        if not self._spread > 0:
            return Standing()
        is_chance = predictor.footing in ("probability", "log-odds")
        kind = predictor.meaning.kind
        if kind == "unknown" and self._gives_labels():
            return Standing(message("meaning.is_labels"), True, (message("meaning.labels"),))
        if not is_chance and (cause := self._cause()):
            return Standing(message("meaning.other_scale"), True, (cause,))
        if kind in ("quantile", "typical") and self._is_biased(BEYOND_NOISE):
            return _alone("is_median" if kind == "quantile" else "is_typical")
        if kind == "unknown" and self._acts_as_quantile():
            return _alone("acts_as_quantile")
        if self._apart(_APART) and predictor.transform is None:
            return Standing(notes=(message("meaning.other_level", own=self._predicted_level, y=self._level),))
        return Standing()

    def _apart(self, factor: float) -> bool:
        by_factor = (
            self._all_y.min() >= 0 and not self._level / factor < self._predicted_level < self._level * factor
        )
        return bool(self._differs and (by_factor or self._gap > _SDS_APART * self._spread))

    def _is_biased(self, errors: float) -> bool:
        mean, error = _mean(self._y - self._predicted, self._some)
        return abs(mean) > max(errors * error, _SKEW * self._spread)

    def _gives_labels(self) -> bool:
        """Whether it only ever returns some of y's few values."""
        labels = np.unique(self._all_y)
        is_exact_amount = len(labels) > 2 and np.array_equal(self._y, self._predicted)
        return (
            len(labels) <= _MOST_LABELS
            and not is_exact_amount
            and bool(np.isin(self._predicted, labels).all())
        )

    def _acts_as_quantile(self) -> bool:
        """Whether it is no mean, yet has the same share of y below it in every part of the table."""
        # With few values, a quantile would be one of them.
        if self._predictor.n_raw_outputs > 1 or len(np.unique(self._y)) <= _MOST_LABELS:
            return False
        below, table = (self._y < self._predicted).astype(float), self._some.table
        share, error = _mean(below, self._some)
        if not (
            self._is_biased(CLEAR_OF_NOISE)
            and _TAIL < share < 1 - _TAIL
            and self._follows_prediction(self._y)
        ):
            return False
        # The median of symmetric errors has the mean's effects, as has a mean that is only shifted.
        residuals = self._y - self._predicted
        below_mean = _mean((residuals < _mean(residuals, self._some)[0]).astype(float), self._some)[0]
        if abs(share - 0.5) <= CLEAR_OF_NOISE * error and abs(below_mean - 0.5) < BEYOND_NOISE * error:
            return False
        if abs(share - 0.5) > CLEAR_OF_NOISE * error and not self._follows_prediction(
            self._y - self._predicted
        ):
            return False
        columns = [pd.Series(self._predicted), *map(table.series, range(len(table.names)))]
        return min(_evenness(below, column) for column in columns) > _UNEVEN / len(columns)

    def _follows_prediction(self, values: Floats) -> bool:
        weights = self._some.weights
        predicted, values = (each - np.average(each, weights=weights) for each in (self._predicted, values))
        covariance, error = _mean(predicted * values, self._some)
        return abs(covariance) > CLEAR_OF_NOISE * error

    def _cause(self) -> Message | None:
        meaning, has_exposure = self._predictor.meaning, self._rows.exposure is not None
        is_plain = self._predictor.transform is None
        y, numbers = self._all_y, {"own": self._predicted_level, "y": self._level}
        are_counts = is_plain and y.min() >= 0 and (y == np.round(y)).all()
        if (trained := meaning.level_with_offset) is not None and not has_exposure:
            # y may be rates already, if it is at their level and not at that of the training target.
            is_as_trained = trained / _COUNTS_APART < self._level < trained * _COUNTS_APART
            if are_counts or is_as_trained or self._apart(_COUNTS_APART):
                return message("meaning.has_offset")
        if is_plain and self._gives_log_odds():
            return message("meaning.gives_log_odds")
        is_apart = self._apart(_COUNTS_APART if meaning.counts else _APART)
        if is_apart and not meaning.counts and (transformed := self._transformed()):
            return transformed
        is_rate = (
            is_plain and y.min() >= 0 and self._predicted.min() >= 0 and meaning.kind in ("mean", "unknown")
        )
        if is_apart and is_rate and self._some.exposure is not None:
            counted = np.average(self._predicted / self._some.exposure, weights=self._some.weights)
            if self._level / _COUNTS_APART < counted < self._level * _COUNTS_APART:
                return message("meaning.gives_counts")
            return message("meaning.other_exposure", **numbers) if self._apart(_APART) else None
        # A function of a 0/1 target gives chances, whose level class weights have moved.
        is_chance = y.max() <= 1 and self._predicted.max() <= 1
        if is_apart and is_rate and (meaning.counts or (y.min() == 0 and not is_chance)):
            return message("meaning.needs_exposure", **numbers)
        if not (is_apart and self._has_other_units()):
            return None
        return message("meaning.other_units" if is_plain else "meaning.not_transformed", **numbers)

    def _gives_log_odds(self) -> bool:
        y, predicted = self._y, self._predicted
        if not np.isin(self._all_y, (0, 1)).all() or not predicted.min() < 0:
            return False
        return bool(np.mean((y - logistic(predicted)) ** 2) < y.var() < np.mean((y - predicted) ** 2))

    def _transformed(self) -> Message | None:
        """The transform, of y or of the predictions, after which the one predicts the other best."""
        y, predicted, given = self._y, self._predicted, self._predictor.transform
        if given is not None:
            as_given = given.inverse(y)
            return (
                message("meaning.y_is_transformed", transform=given.name)
                if _Reading(as_given, predicted).miss < 1
                else None
            )
        # In order of how common the mistake is. Counts have zeros, and so no log, though their mean has one.
        readings: tuple[tuple[str, Callable[[Transform], _Reading]], ...] = (
            ("gives_transform", lambda known: _Reading(known.forward(y), predicted, known.inverse)),
            ("gives_link", lambda known: _Reading(y, known.inverse(predicted))),
            ("y_is_transformed", lambda known: _Reading(y, known.forward(predicted))),
            ("y_is_transformed", lambda known: _Reading(known.inverse(y), predicted, known.forward)),
        )
        for key, read in readings:
            found = {name: read(known) for name, known in TRANSFORMS.items()}
            found = {name: one for name, one in found.items() if one.miss < 1 and self._beats_shift(one)}
            if found := {name: one for name, one in found.items() if one.is_calibrated} or found:
                # Large values cannot tell log from log1p.
                most = 1.05 * min(one.miss for one in found.values()) + 1e-3
                return message(f"meaning.{key}", transform=next(n for n in found if found[n].miss <= most))
        return None

    def _beats_shift(self, reading: "_Reading") -> bool:
        """A model that only leaves out a term is at another level too, and some transform may bridge that."""
        y, shifted, read = (values - values.mean() for values in (self._y, self._predicted, reading.means))
        gain, error = _mean((y - shifted) ** 2 - (y - read) ** 2, None)
        if (read - shifted).std() < _SAME_EFFECTS * shifted.std():
            return gain > CLEAR_OF_NOISE * error
        return not gain <= 0 or reading.is_calibrated

    def _has_other_units(self) -> bool:
        predicted, y = self._predicted - self._predicted.mean(), self._y - self._y.mean()
        correlation = ratio(predicted @ y, np.linalg.norm(predicted) * np.linalg.norm(y))
        slope = ratio(predicted @ y, predicted @ predicted)
        return bool(
            correlation > BEYOND_PICKING / np.sqrt(len(y)) and not 1 / _OTHER_UNITS < slope < _OTHER_UNITS
        )


def _evenness(flags: Floats, column: pd.Series) -> float:
    """The p-value of equal shares of flags in the column's levels, or in bands of its numbers."""
    from scipy.special import chdtrc

    parts = np.ceil(column.rank(pct=True) * _BANDS) if column.dtype.kind in "iufMm" else column.astype(str)
    codes = pd.factorize(parts, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    excess = np.bincount(codes, flags - flags.mean())
    return float(chdtrc(max(len(sizes) - 1, 1), (excess**2 / sizes).sum() / flags.var()))


@dataclass(frozen=True)
class _Reading:
    """y and the predictions, on a scale that they might share."""

    target: Floats
    predicted: Floats
    # From there to y as it was given.
    back: Callable[[Floats], Floats] | None = None

    @property
    def miss(self) -> float:
        """The squared error as a share of the variance, if the levels agree."""
        errors = self.target - self.predicted
        agree = np.isfinite(errors).all() and abs(errors.mean()) < _SDS_APART / 2 * self.target.std()
        return float(np.mean(errors**2) / self.target.var()) if agree else np.inf

    @property
    def is_calibrated(self) -> bool:
        """Whether the errors have no level and no slope, as those of a fit on this scale."""
        errors = self.target - self.predicted
        found = (_mean(errors * by, None) for by in (1.0, self.predicted - self.predicted.mean()))
        return all(abs(mean) <= BEYOND_NOISE * error for mean, error in found)

    @property
    def means(self) -> Floats:
        """Of y, by Duan's smearing."""
        if self.back is None:
            return self.predicted
        return self.back(self.predicted[:, None] + self.target - self.predicted).mean(axis=1)

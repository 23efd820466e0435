"""What a prediction costs, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit, xlogy

from effectlens._errors import InputError, worded
from effectlens._models.adapter import PROBABILITY_FLOOR
from effectlens._models.predictor import Predictor
from effectlens._problem.options import one_of
from effectlens._problem.study import Study
from effectlens._types import Floats

_SMALLEST_MEAN = 1e-12


@dataclass(frozen=True)
class Loss:
    name: str
    # From y and the predicted mean to a loss for each output.
    terms: Callable[[Floats, Floats], Floats]
    # Where a loss is linear in y, apart from a term in y alone: from the predicted mean to that slope.
    slope: Callable[[Floats], Floats] | None = None

    def __call__(self, y: Floats, predicted: Floats) -> Floats:
        """Added up over the outputs, which are the last axis."""
        terms = self.terms(y, predicted)
        return terms[..., 0] if terms.shape[-1] == 1 else terms.sum(axis=-1)


def _chance(predicted: Floats) -> Floats:
    return predicted.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)


def _log_mean(predicted: Floats) -> Floats:
    return np.log(predicted.clip(_SMALLEST_MEAN))


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("squared_error", lambda y, mean: np.square(y - mean), lambda mean: -2 * mean),
        Loss("absolute_error", lambda y, mean: np.abs(y - mean)),
        Loss(
            "log_loss",
            lambda y, mean: -y * np.log(_chance(mean)) - (1 - y) * np.log(1 - _chance(mean)),
            lambda mean: -logit(_chance(mean)),
        ),
        Loss(
            "poisson",
            lambda y, mean: 2 * (xlogy(y, y) - y - y * _log_mean(mean) + mean),
            lambda mean: -2 * _log_mean(mean),
        ),
    )
}
_AMONG_CLASSES = Loss(
    "log_loss", lambda y, mean: -y * np.log(_chance(mean)), lambda mean: -np.log(_chance(mean))
)


def named_loss(name: str, predictor: Predictor) -> Loss:
    is_exclusive = len(predictor.outputs) > 1 and predictor.adapter.classes is not None
    return _AMONG_CLASSES if name == "log_loss" and is_exclusive else LOSSES[name]


def choose_loss(study: Study, asked: Any) -> Loss:
    """`asked` is a name, the user's function, or None for the one that suits the model."""
    predictor, y = study.predictor, study.rows.y
    if y is None:
        raise InputError(
            worded("Censored times have a loss only at a time. Give <<survival_at=|--survival-at>>.")
        )
    if callable(asked):
        return Loss("custom", partial(_users_terms, asked))
    if asked is None:
        if study.standing.mismatched or predictor.footing == "margin" or predictor.meaning.kind == "score":
            raise InputError(
                worded(
                    "No usual loss can hold this model against y: {cause}. Change that, or choose a "
                    "<<loss=|--loss>>.",
                    cause=study.standing.obstacle or "a raw margin does not predict y",
                )
            )
        is_count = (predictor.meaning.counts or study.rows.exposure is not None) and not (y < 0).any()
        is_chance = predictor.footing in ("probability", "log-odds")
        asked = "log_loss" if is_chance else "poisson" if is_count else "squared_error"
    one_of("loss", asked, tuple(LOSSES))
    if (asked in ("log_loss", "poisson") and (y < 0).any()) or (asked == "log_loss" and (y > 1).any()):
        needs = "classes, or shares from 0 to 1" if asked == "log_loss" else "values from 0 up"
        raise InputError(
            f"The loss {asked!r} needs {needs}, but y runs from {np.nanmin(y):g} to {np.nanmax(y):g}. "
            "Use 'squared_error'."
        )
    return named_loss(asked, predictor)


def _users_terms(function: Callable[[Any, Any], Any], y: Floats, predicted: Floats) -> Floats:
    """It gets rows x outputs, or with one output just the rows."""
    shape = (-1, *predicted.shape[-1:]) if predicted.shape[-1] > 1 else (-1,)
    given = [np.array(values).reshape(shape) for values in np.broadcast_arrays(y, predicted)]
    try:
        losses = np.asarray(function(*given), dtype=float)
    except Exception as error:
        raise InputError(f"loss(y, predicted) raised {type(error).__name__}: {error}") from error
    if losses.shape not in (given[0].shape, given[0].shape[:1]) or not np.isfinite(losses).all():
        raise InputError(
            "loss(y, predicted) must return a finite number for each row, as abs(y - predicted) does. "
            "A mean or a score gives no interval."
        )
    return losses.reshape(*predicted.shape[:-1], -1)

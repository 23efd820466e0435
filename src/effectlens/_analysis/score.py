"""Scoring a model's predictions against the target."""

import numpy as np

from effectlens._data.event_times import EventTimes
from effectlens._results.score import ModelScore
from effectlens._types import Floats
from effectlens._yardsticks import SMALL_SAMPLE


def measure(
    y: Floats,
    predicted: Floats,
    weights: Floats | None,
    *,
    classes: bool,
    held_out: bool | None,
    rates: bool = False,
) -> ModelScore | None:
    """The score of rows x outputs, or None if y does not vary. For `classes`, y marks each row's class."""
    rows = len(y)
    if weights is not None:
        y, predicted, weights = y[weights > 0], predicted[weights > 0], weights[weights > 0]
    if len(y) < 2 or not np.ptp(y, axis=0).any():
        return None
    metrics = _of_classes if classes else _of_numbers
    if rates and y.shape[1] == 1 and y.min() >= 0 and predicted.min() > 0:
        metrics = _of_rates
    guess = np.broadcast_to(np.average(y, axis=0, weights=weights), y.shape)
    return ModelScore(
        metrics=metrics(y, predicted, weights),
        rows=rows,
        held_out=held_out,
        baseline=metrics(y, guess, weights),
    )


def measure_quantile(
    y: Floats, predicted: Floats, weights: Floats | None, level: float, held_out: bool | None
) -> ModelScore:
    from sklearn.metrics import d2_pinball_score

    metrics = {
        "pinball_d2": float(d2_pinball_score(y, predicted, sample_weight=weights, alpha=level)),
        "below": float(np.average(y <= predicted, weights=weights)),
    }
    return ModelScore(metrics=metrics, rows=len(y), held_out=held_out)


def measure_ranking(events: EventTimes, risks: Floats, held_out: bool | None) -> ModelScore | None:
    """Harrell's concordance: of the pairs whose order is known, the share that the risks order rightly."""
    cases = np.flatnonzero(events.happened)
    right = pairs = 0.0
    for case in cases[:: max(1, len(cases) // SMALL_SAMPLE)]:
        time = events.times[case]
        later = risks[(events.times > time) | ((events.times == time) & ~events.happened)]
        right, pairs = right + (1 + np.sign(risks[case] - later)).sum() / 2, pairs + len(later)
    if not pairs:
        return None
    return ModelScore(metrics={"concordance": float(right / pairs)}, rows=len(risks), held_out=held_out)


def _of_rates(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance

    return {
        "poisson_d2": float(d2_tweedie_score(y[:, 0], predicted[:, 0], sample_weight=weights, power=1)),
        "deviance": float(mean_poisson_deviance(y[:, 0], predicted[:, 0], sample_weight=weights)),
    }


def _of_numbers(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    from sklearn.metrics import r2_score, root_mean_squared_error

    scores = {"r2": float(r2_score(y, predicted, sample_weight=weights))}
    if y.shape[1] == 1:
        scores["rmse"] = float(root_mean_squared_error(y, predicted, sample_weight=weights))
    return scores


def _of_classes(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    from sklearn.metrics import roc_auc_score

    if y.shape[1] == 1:
        y, predicted = np.hstack([1 - y, y]), np.hstack([1 - predicted, predicted])
    truth, scores = y.argmax(axis=1), {}
    if y.shape[1] == 2:
        scores["auc"] = roc_auc_score(truth, predicted[:, 1], sample_weight=weights)
    scores["accuracy"] = np.average(predicted.argmax(axis=1) == truth, weights=weights)
    of_truth = np.maximum(predicted[np.arange(len(y)), truth], np.finfo(float).eps)
    scores["log_loss"] = np.average(np.abs(np.log(of_truth)), weights=weights)
    return {name: float(value) for name, value in scores.items()}

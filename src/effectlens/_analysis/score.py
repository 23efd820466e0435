"""Scoring a model's predictions against the target."""

import numpy as np

from effectlens._results.score import ModelScore
from effectlens._types import Floats


def measure(
    y: Floats, predicted: Floats, weights: Floats | None, *, classes: bool, held_out: bool | None
) -> ModelScore | None:
    """The score of rows x outputs, or None if y does not vary. For `classes`, y marks each row's class."""
    rows = len(y)
    if weights is not None:
        y, predicted, weights = y[weights > 0], predicted[weights > 0], weights[weights > 0]
    if len(y) < 2 or not np.ptp(y, axis=0).any():
        return None
    metrics = _of_classes if classes else _of_numbers
    guess = np.broadcast_to(np.average(y, axis=0, weights=weights), y.shape)
    return ModelScore(
        metrics=metrics(y, predicted, weights),
        rows=rows,
        held_out=held_out,
        baseline=metrics(y, guess, weights),
    )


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

"""How well a model predicts, and whether the rows that show it were held out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from effectlens._messages import Message, message
from effectlens._results.frozen import Frozen
from effectlens._types import Floats

# Below these, a model is little better than a guess. The last is its gain on the guess's log loss.
_WEAK_R2, _WEAK_AUC, _WEAK_GAIN = 0.1, 0.6, 0.03


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelScore(Frozen):
    """A model's score on `rows` rows.

    Attributes
    ----------
    metrics : mapping
        "r2" and "rmse"; or "auc", "accuracy" and "log_loss". Several targets have only their mean "r2", and
        more than two classes have no "auc".
    held_out : bool or None
        True if a refit of the model was scored on rows that it did not see, False if the rows trained the
        model, and None if that is not known.
    baseline : mapping
        The same metrics for a guess that ignores the features: the mean of those rows, or their class shares.
    """

    metrics: Mapping[str, float]
    rows: int
    held_out: bool | None
    baseline: Mapping[str, float] = field(default_factory=dict)

    @property
    def basis(self) -> str:
        return {True: "held_out", False: "training", None: "unknown"}[self.held_out]

    @property
    def figures(self) -> dict[str, str]:
        """The metrics, rounded for reading."""
        return {name: rounded(name, value) for name, value in self.metrics.items()}

    @property
    def sentence(self) -> Message:
        scores = tuple(
            message("report.metric", name=message(f"report.metric_{name}"), value=value)
            for name, value in self.figures.items()
        )
        return message(f"report.score_{self.basis}", rows=self.rows, scores=scores)


def is_weak(score: ModelScore) -> bool:
    if "r2" in score.metrics:
        return score.metrics["r2"] < _WEAK_R2
    if "auc" in score.metrics:
        return score.metrics["auc"] < _WEAK_AUC
    return score.metrics["log_loss"] > (1 - _WEAK_GAIN) * score.baseline.get("log_loss", np.inf)


def rounded(name: str, value: float) -> str:
    if name == "rmse":
        return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"
    return f"{value:.1%}" if name == "accuracy" else f"{value:.3f}"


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

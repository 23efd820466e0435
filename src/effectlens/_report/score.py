"""How well a model predicts, and whether the rows that show it were held out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from effectlens._messages import Message, message
from effectlens._results.frozen import Frozen
from effectlens._types import Floats

HELD_OUT_SHARE = 0.2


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
    """

    metrics: Mapping[str, float]
    rows: int
    held_out: bool | None

    @property
    def basis(self) -> str:
        return {True: "held_out", False: "training", None: "unknown"}[self.held_out]

    @property
    def figures(self) -> dict[str, str]:
        """The metrics, rounded for reading."""
        return {name: _rounded(name, value) for name, value in self.metrics.items()}

    @property
    def sentence(self) -> Message:
        scores = tuple(
            message("report.metric", name=message(f"report.metric_{name}"), value=value)
            for name, value in self.figures.items()
        )
        return message(f"report.score_{self.basis}", rows=self.rows, scores=scores)


def _rounded(name: str, value: float) -> str:
    if name == "rmse":
        return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"
    return f"{value:.1%}" if name == "accuracy" else f"{value:.3f}"


def measure(y: Floats, predicted: Floats, weights: Floats | None, *, classes: bool) -> dict[str, float]:
    """The metrics of rows x outputs, or none if y does not vary. For `classes`, y marks each row's class."""
    from sklearn import metrics

    if weights is not None:
        y, predicted, weights = y[weights > 0], predicted[weights > 0], weights[weights > 0]
    if len(y) < 2 or not np.ptp(y, axis=0).any():
        return {}
    if not classes:
        scores = {"r2": metrics.r2_score(y, predicted, sample_weight=weights)}
        if y.shape[1] == 1:
            scores["rmse"] = metrics.root_mean_squared_error(y, predicted, sample_weight=weights)
        return {name: float(value) for name, value in scores.items()}
    if y.shape[1] == 1:
        y, predicted = np.hstack([1 - y, y]), np.hstack([1 - predicted, predicted])
    truth, scores = y.argmax(axis=1), {}
    if y.shape[1] == 2:
        scores["auc"] = metrics.roc_auc_score(truth, predicted[:, 1], sample_weight=weights)
    scores["accuracy"] = np.average(predicted.argmax(axis=1) == truth, weights=weights)
    of_truth = np.maximum(predicted[np.arange(len(y)), truth], np.finfo(float).eps)
    scores["log_loss"] = np.average(np.abs(np.log(of_truth)), weights=weights)
    return {name: float(value) for name, value in scores.items()}

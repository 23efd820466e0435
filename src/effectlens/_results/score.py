"""How well a model predicts, and whether the rows that show it were held out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from effectlens._messages import Message, message
from effectlens._results.frozen import Frozen

# Below these, a model is little better than a guess. The last is its gain on the guess's log loss.
_WEAK_R2, _WEAK_AUC, _WEAK_GAIN = 0.1, 0.6, 0.03
# Rare events are mostly chance, so a useful model of their rate explains a percent or so of the deviance.
_WEAK_BELOW = {
    "r2": _WEAK_R2,
    "auc": _WEAK_AUC,
    "poisson_d2": 0.001,
    "pinball_d2": _WEAK_R2 / 2,
    "concordance": 0.55,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelScore(Frozen):
    """A model's score on `rows` rows.

    Attributes
    ----------
    metrics : mapping
        "r2" and "rmse"; or "auc", "accuracy" and "log_loss". Several targets have only their mean "r2", and
        more than two classes have no "auc". Rates have "poisson_d2" and "deviance", a quantile "pinball_d2"
        and "below", and times to an event "concordance".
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
    for name, least in _WEAK_BELOW.items():
        if name in score.metrics:
            return score.metrics[name] < least
    return score.metrics["log_loss"] > (1 - _WEAK_GAIN) * score.baseline.get("log_loss", np.inf)


def rounded(name: str, value: float) -> str:
    if name == "rmse":
        return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"
    return f"{value:.1%}" if name in ("accuracy", "below", "poisson_d2", "pinball_d2") else f"{value:.3f}"

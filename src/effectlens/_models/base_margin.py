"""Whether an XGBoost model with a log link was trained with the exposure as its `base_margin`.

XGBoost does not record that. But the root of the first tree holds sums over the training rows at the level
that boosting started from: the exposure with a margin, and the intercept without.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._models.boosters import xgboost_learner
from effectlens._models.wrappers import booster_of
from effectlens._types import Floats

# Of sums in single precision.
_ROUNDING = 1e-4
# How far a ratio may be off even with many events: trees may see a sample, and X may hold other rows.
_SAMPLING = 0.05
# How many times nearer one explanation must be than the other.
_CLEARLY = 3


@dataclass(frozen=True)
class FirstRound:
    intercept: float
    # Whether XGBoost estimated the intercept from the labels, which it does without regard to a margin.
    is_estimated: bool
    # The root's sum of second derivatives, and its Newton step.
    cover: float
    step: float
    # The loss's Tweedie power, and by how much XGBoost overstates its second derivative.
    power: float
    damping: float

    @classmethod
    def of(cls, model: Any, intercept: float) -> "FirstRound | None":
        """None for a model without trees."""
        learner = xgboost_learner(model)
        if learner["gradient_booster"]["name"] == "gblinear":
            return None
        trees = json.loads(booster_of(model)[:1].save_raw("json"))["learner"]["gradient_booster"]
        tree, objective = trees.get("gbtree", trees)["model"]["trees"][0], learner["objective"]
        poisson, tweedie = (objective.get(f"{name}_regression_param") for name in ("poisson", "tweedie"))
        return cls(
            intercept,
            learner["learner_model_param"].get("boost_from_average") == "1",
            tree["sum_hessian"][0],
            tree["base_weights"][0],
            1 if poisson else float(tweedie["tweedie_variance_power"]) if tweedie else 2,
            math.exp(float(poisson["max_delta_step"])) if poisson else 1,
        )

    def margin_by_cover(self, exposure: Floats) -> bool | None:
        """Exact for a Poisson loss on the training rows; None otherwise."""
        if self.power != 1:
            return None
        total = self.cover / self.damping
        # Rates are weighted by their exposure, or not at all.
        starts = (exposure.sum(), self.intercept * exposure.sum(), self.intercept * len(exposure))
        margin, *plain = (math.isclose(total, start, rel_tol=_ROUNDING) for start in starts)
        return None if margin == any(plain) else margin

    def margin_by_step(self, exposure: Floats) -> bool | None:
        """An estimated intercept gives the labels' mean, and the first step how far off boosting began."""
        if not self.is_estimated:
            return None
        # It is that mean since XGBoost 3, and was one Newton step from 1 towards it before.
        means = np.array([self.intercept, self._ratio_behind(math.log(self.intercept))])
        # The setting that damps a Poisson loss also limits its steps.
        most = self._ratio_behind(math.log(self.damping)) if self.damping > 1 else np.inf
        if (found := self._ratio_behind(self.step)) <= 0:
            return None
        noise = max(_SAMPLING, (found * self.cover / self.damping) ** -0.5)
        margin, plain = (
            np.abs(np.log(np.minimum(means[means > 0] / start, most) / found)).min() + noise
            for start in (exposure.mean(), self.intercept)
        )
        return bool(margin < plain) if max(margin, plain) > _CLEARLY * min(margin, plain) else None

    def _ratio_behind(self, step: float) -> float:
        """Of the labels' mean to the predictions', for a Newton step of that size."""
        step *= self.damping
        return (1 + step * (2 - self.power)) / max(1 - step * (self.power - 1), _ROUNDING**2)

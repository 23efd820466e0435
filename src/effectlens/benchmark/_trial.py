"""The unit of work: one drawn table, and every model fitted, diagnosed and scored on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effectlens._api.diagnose import diagnose
from effectlens._api.effects import effects
from effectlens._errors import EffectLensError, InputError, ModelError
from effectlens._results.benchmark import Run, Score
from effectlens._results.diagnosis import Diagnosis
from effectlens._results.effects import Effects
from effectlens._types import Label
from effectlens.benchmark._models import Contender
from effectlens.benchmark._scenario import Scenario
from effectlens.benchmark._scoring import ranked, score
from effectlens.benchmark._truth import TRUTH_OF, Truth

_PD_POINTS = 40


@dataclass(frozen=True)
class Trial:
    """It holds all that a worker needs, and touches no file."""

    scenario: Scenario
    rho: float | None
    seed: int
    contenders: tuple[Contender, ...]

    @property
    def is_built_in(self) -> bool:
        """Whether it runs none of the user's code, which may depend on the state of their process."""
        scenario = self.scenario
        parts = (
            scenario.draw,
            scenario.function,
            scenario.noise,
            *scenario.closed_forms.values(),
            *scenario.off_data.values(),
        )
        modules = (str(getattr(part, "__module__", "")) for part in parts if callable(part))
        named = all(isinstance(contender.source, str) for contender in self.contenders)
        return named and all(module.startswith("effectlens.") for module in modules)


def run_trial(trial: Trial) -> tuple[Run, ...]:
    scenario = trial.scenario
    X, y = scenario.sample(trial.seed, trial.rho)
    n_training = len(X) - round(scenario.held_out * len(X))
    training, shown = slice(n_training), slice(n_training if n_training < len(X) else 0, None)
    features = list(X.columns if scenario.features is None else scenario.features)
    truth, runs = Truth(scenario, trial.rho, trial.seed), []
    for contender in trial.contenders:
        model = _fit(trial, contender, X.iloc[training], y.iloc[training])
        options: dict[str, Any] = {
            "n_jobs": 1,
            "random_state": trial.seed,
            "progress": False,
            "max_rows": "auto",
        }
        diagnosis = diagnose(model, X.iloc[shown], features, y=y.iloc[shown], **options)
        # A diagnosis draws PD at ALE's edges, but PD is scored on an even grid, as it is usually drawn.
        swept = effects(model, X.iloc[shown], features, methods="pd", grid_resolution=_PD_POINTS, **options)
        if len(diagnosis.effects.outputs) > 1:
            raise InputError(
                f"{contender.label!r} has several outputs, but {scenario.name!r} has one. Pass a "
                f"{'binary classifier' if scenario.binary else 'regressor'}."
            )
        runs += _runs(trial, contender.label, diagnosis, swept, X.iloc[shown], truth)
    return tuple(runs)


def _fit(trial: Trial, contender: Contender, X: pd.DataFrame, y: pd.Series) -> Any:
    try:
        return contender.fit(trial.scenario, X, y, trial.seed)
    except EffectLensError:
        raise
    except Exception as error:
        raise ModelError(
            f"Fitting {contender.label!r} on {trial.scenario.name!r} with seed {trial.seed} raised "
            f"{type(error).__name__}: {error}"
        ) from error


def _runs(
    trial: Trial, model: str, diagnosis: Diagnosis, swept: Effects, X: pd.DataFrame, truth: Truth
) -> list[Run]:
    found, scale = diagnosis.effects, float(trial.scenario._mean(X).std())
    scores: dict[Label, dict[str, Score]] = {feature: {} for feature in found.features}
    for method in TRUTH_OF:
        curves = [
            curve
            for curve in (swept if method == "pd" else found).curves
            if curve.method == method and len(curve.x)
        ]
        unranked = [
            score(curve, truth.at(curve, found.curve(curve.feature, "ale").x), X[curve.feature], scale)
            for curve in curves
        ]
        for curve, with_rank in zip(curves, ranked(unranked), strict=True):
            scores[curve.feature][method] = with_rank
    correlations = _largest_correlations(X)
    return [
        Run(
            model=model,
            rho=trial.rho,
            seed=trial.seed,
            feature=feature,
            correlation=correlations[feature],
            extrapolation=_exact_extrapolation(trial, feature, swept.curve(feature, "pd").x, X),
            diagnosis=diagnosis[feature],
            scores=of_feature,
        )
        for feature, of_feature in scores.items()
    ]


def _exact_extrapolation(trial: Trial, feature: Label, grid: Any, X: pd.DataFrame) -> float | None:
    off_data = trial.scenario.off_data.get(feature)
    return None if off_data is None else float(np.mean([off_data(value, X, trial.rho) for value in grid]))


def _largest_correlations(X: pd.DataFrame) -> dict[Label, float]:
    """Each column's largest absolute correlation with another; a category counts as its indicators."""
    parts = [pd.get_dummies(X[name]) if X[name].dtype == "category" else X[[name]] for name in X]
    owner = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    table = pd.DataFrame(np.hstack([part.to_numpy(dtype=float, na_value=np.nan) for part in parts]))
    between = np.nan_to_num(table.corr().abs().to_numpy()) * (owner[:, None] != owner)
    return {name: float(between[owner == index].max()) for index, name in enumerate(X)}

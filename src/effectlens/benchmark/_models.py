"""The named models, and the user's own, behind one way to fit them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import pandas as pd

from effectlens._errors import InputError, import_optional, unknown
from effectlens.benchmark._scenario import Scenario


@dataclass(frozen=True)
class _Recipe:
    description: str
    family: str
    settings: Mapping[str, Any] = field(default_factory=dict)


_PUBLISHED = {"n_estimators": 300, "learning_rate": 0.05}
_RECIPES = {
    "lightgbm": _Recipe("LightGBM, 300 trees at a learning rate of 0.05", "lightgbm", _PUBLISHED),
    "lightgbm-small": _Recipe(
        "LightGBM, 100 trees of 8 leaves", "lightgbm", {"num_leaves": 8, "learning_rate": 0.05}
    ),
    "lightgbm-stumps": _Recipe(
        "LightGBM, 1,000 trees of one split", "lightgbm", {"n_estimators": 1000, "num_leaves": 2}
    ),
    "lightgbm-deep": _Recipe(
        "LightGBM, 150 trees of 127 leaves, with as few as 5 rows each",
        "lightgbm",
        {"n_estimators": 150, "num_leaves": 127, "min_child_samples": 5},
    ),
    "lightgbm-sampled": _Recipe(
        "The same as lightgbm, each tree on half the columns and 70% of the rows",
        "lightgbm",
        _PUBLISHED | {"colsample_bytree": 0.5, "subsample": 0.7, "subsample_freq": 1},
    ),
    "xgboost": _Recipe("XGBoost with its defaults", "xgboost"),
    "hist-boosting": _Recipe("scikit-learn's histogram gradient boosting with its defaults", "boosting"),
    "forest": _Recipe("scikit-learn's random forest with its defaults", "forest"),
    "neural-network": _Recipe("Two layers of 32 units, stopped early", "network"),
    "linear": _Recipe("Linear regression; logistic for a binary target", "linear"),
    "true-function": _Recipe("The true function itself, which leaves only the method's error", "truth"),
}
MODELS: Mapping[str, str] = MappingProxyType({name: recipe.description for name, recipe in _RECIPES.items()})
_OPTIONAL = ("lightgbm", "xgboost")


@dataclass(frozen=True)
class Contender:
    """`source` is a model's name, an estimator to clone, or a factory."""

    label: str
    source: Any

    def unfitted(self, scenario: Scenario, X: pd.DataFrame, seed: int) -> Any:
        if isinstance(self.source, str):
            return _named(_RECIPES[self.source], scenario, X, seed)
        if _is_estimator(self.source):
            from sklearn.base import clone

            return _seeded(clone(self.source), seed)
        model = self.source(seed) if _takes_seed(self.source) else _seeded(self.source(), seed)
        if not hasattr(model, "fit"):
            raise InputError(
                f"The factory of {self.label!r} must return a model with fit(X, y), not {model!r:.60}."
            )
        return model

    def fit(self, scenario: Scenario, X: pd.DataFrame, y: pd.Series, seed: int) -> Any:
        model = self.unfitted(scenario, X, seed)
        # Copies, since the next model gets the same rows.
        fitted = model.fit(X.copy(), y.copy())
        return model if fitted is None else fitted


def contenders(models: Any) -> tuple[Contender, ...]:
    if isinstance(models, Mapping):
        chosen = [Contender(str(label), source) for label, source in models.items()]
    else:
        sources = models if isinstance(models, list | tuple) else [models]
        chosen = [Contender(_label(source), source) for source in sources]
    if not chosen:
        raise InputError("models is empty. Name one, such as 'linear', or pass an estimator.")
    labels = [contender.label for contender in chosen]
    for contender in chosen:
        _check(contender)
        if labels.count(contender.label) > 1:
            raise InputError(f"Two models are called {contender.label!r}. Pass models as {{name: model}}.")
    return tuple(chosen)


def _label(source: Any) -> str:
    return source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)


def _check(contender: Contender) -> None:
    source = contender.source
    if isinstance(source, str):
        if source not in _RECIPES:
            raise unknown("model", source, _RECIPES)
        if (family := _RECIPES[source].family) in _OPTIONAL:
            import_optional(family, family, f"The model {source!r}")
    elif not _is_estimator(source) and not callable(source):
        raise InputError(
            "Expected each model as a name, an estimator to clone, or a function from a seed to an unfitted "
            f"model; got {type(source).__name__}."
        )


def _is_estimator(source: Any) -> bool:
    return hasattr(source, "get_params") and not isinstance(source, type)


def _takes_seed(factory: Callable[..., Any]) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(
        p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and (p.default is p.empty or p.name == "seed")
        for p in list(parameters)[:1]
    )


def _seeded(model: Any, seed: int) -> Any:
    names = model.get_params() if hasattr(model, "get_params") else ()
    seeds = {name: seed for name in names if name.endswith(("random_state", "random_seed"))}
    if seeds:
        model.set_params(**seeds)
    return model


@dataclass(frozen=True)
class _TrueFunction:
    scenario: Scenario

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Any:
        return self.scenario._mean


def _named(recipe: _Recipe, scenario: Scenario, X: pd.DataFrame, seed: int) -> Any:
    kind = "Classifier" if scenario.binary else "Regressor"
    if recipe.family == "truth":
        return _TrueFunction(scenario)
    if recipe.family == "lightgbm":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(**recipe.settings, random_state=seed, n_jobs=1, verbose=-1)
    if recipe.family == "xgboost":
        import xgboost

        return getattr(xgboost, f"XGB{kind}")(enable_categorical=True, random_state=seed, n_jobs=1)
    if recipe.family == "linear":
        from sklearn.linear_model import LinearRegression, LogisticRegression

        # So weak a penalty changes nothing unless the classes are separable.
        weak = {"alpha": 1e-9} if "alpha" in LogisticRegression().get_params() else {"C": 1e6}
        model = LogisticRegression(**weak, tol=1e-8, max_iter=1000) if scenario.binary else LinearRegression()
        return _encoded(model, X, impute=True)
    if recipe.family == "network":
        from sklearn import neural_network

        network = getattr(neural_network, f"MLP{kind}")(
            hidden_layer_sizes=(32, 32),
            learning_rate_init=0.005,
            early_stopping=True,
            max_iter=2000,
            random_state=seed,
        )
        return _encoded(network, X, impute=True, scale=True)
    from sklearn import ensemble

    if recipe.family == "boosting":
        return getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=seed)
    return _encoded(getattr(ensemble, f"RandomForest{kind}")(random_state=seed), X, impute=False)


def _encoded(model: Any, X: pd.DataFrame, *, impute: bool, scale: bool = False) -> Any:
    """The model behind the steps that it needs for this table."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    steps = []
    if categories := X.select_dtypes("category").columns.tolist():
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        steps.append(make_column_transformer((encoder, categories), remainder="passthrough"))
    if impute and X.isna().any(axis=None):
        steps.append(SimpleImputer(add_indicator=True))
    if scale:
        steps.append(StandardScaler())
    return make_pipeline(*steps, model) if steps else model

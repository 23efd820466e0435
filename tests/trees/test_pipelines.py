"""Pipelines of per-column steps take the fast paths, for trees and for linear models."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn import linear_model, preprocessing
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVR
from tree_cases import assert_engines_agree, awkward_table, target
from xgboost import XGBRegressor

import effectlens as el
from effectlens._engines.prepared import PreparedEngine

NUMBERS = ["zeros", "smooth", "whole"]


def table(seed):
    X, score = awkward_table(seed, n=200)
    return X.astype({"level": object, "flag": float}), score


def by_column(numbers, labels, **settings):
    return make_column_transformer(
        (labels, ["level", "grade"]),
        (numbers, NUMBERS),
        ("drop", ["single"]),
        remainder="passthrough",
        **settings,
    )


def imputing(*steps):
    return make_pipeline(SimpleImputer(add_indicator=True), *steps)


PREPARATIONS = {
    "scaled, one-hot": lambda: by_column(
        imputing(preprocessing.StandardScaler()), preprocessing.OneHotEncoder()
    ),
    "sparse": lambda: by_column(
        imputing(), preprocessing.OneHotEncoder(drop="first", min_frequency=30), sparse_threshold=1
    ),
    "ordinal, frames": lambda: by_column(
        imputing(preprocessing.RobustScaler()), preprocessing.OrdinalEncoder(encoded_missing_value=-1)
    ).set_output(transform="pandas"),
    "splines, targets": lambda: by_column(
        imputing(preprocessing.SplineTransformer(n_knots=3)), preprocessing.TargetEncoder()
    ),
    "union, selection": lambda: make_pipeline(
        by_column(
            make_union(MissingIndicator(), imputing(preprocessing.FunctionTransformer(np.cos))),
            preprocessing.OneHotEncoder(sparse_output=False),
        ),
        "passthrough",
        VarianceThreshold(),
    ),
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PREPARATIONS)))
def test_steps_before_trees(seed, name):
    X, score = table(seed)
    last, y, tolerance = [
        (LGBMClassifier(n_estimators=5, min_child_samples=3, verbose=-1), target(score, "binary"), 1e-9),
        (XGBRegressor(n_estimators=5, n_jobs=1), score, 2e-5),
        (GradientBoostingRegressor(n_estimators=8, random_state=0), score, 1e-9),
        (HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3), score, 1e-9),
        (GradientBoostingRegressor(n_estimators=8, random_state=0), score, 1e-9),
    ][seed]
    assert_engines_agree(
        make_pipeline(PREPARATIONS[name](), last).fit(X, y), X, seed=seed, tolerance=tolerance
    )


@pytest.mark.filterwarnings("ignore:Skipping features without")
def test_an_imputer_that_drops_an_empty_column_inside_a_search():
    X, score = awkward_table(0, categories=False)
    X = X.assign(tied=np.nan).to_numpy(float)
    model = make_pipeline(imputing(), GradientBoostingRegressor(n_estimators=5))
    assert_engines_agree(GridSearchCV(model, {}, cv=2).fit(X, score), X)


def test_worker_threads_keep_the_callers_scikit_learn_settings():
    X, score = awkward_table(0, categories=False)
    with sklearn.config_context(transform_output="pandas"):
        named = make_column_transformer(("passthrough", NUMBERS))
        model = make_pipeline(SimpleImputer(), named, GradientBoostingRegressor(n_estimators=3)).fit(X, score)
        many = pd.concat([X] * 250)
        results = [el.effects(model, many, "smooth", engine="tree", n_jobs=n).to_frame() for n in (1, 2)]
    pd.testing.assert_frame_equal(*results, check_exact=True)


@pytest.mark.parametrize(
    "step", [PCA(3), KNNImputer(), preprocessing.Normalizer(), preprocessing.FunctionTransformer(np.fliplr)]
)
def test_steps_that_mix_columns_are_named(step):
    X, score = awkward_table(0, missing=False, categories=False)
    X = X.to_numpy(float)
    for last in (GradientBoostingRegressor(n_estimators=3), linear_model.Ridge()):
        result = el.effects(make_pipeline(step, last).fit(X, score), X, 0, grid_resolution=3)
        assert result.engine == "predict"
        assert "is linear" not in result.engine_reason
        assert isinstance(last, linear_model.Ridge) or type(step).__name__ in result.engine_reason


def test_a_step_wrongly_trusted_is_caught(monkeypatch):
    # As if a later scikit-learn scaled by row.
    monkeypatch.setattr(preprocessing.MaxAbsScaler, "transform", lambda self, X: preprocessing.normalize(X))
    X, score = awkward_table(0, missing=False, categories=False)
    model = make_pipeline(preprocessing.MaxAbsScaler(), GradientBoostingRegressor(n_estimators=3)).fit(
        X, score
    )
    assert "each column on its own" in el.effects(model, X, "smooth").engine_reason


@pytest.mark.parametrize(
    ("seed", "kind", "last", "options"),
    [
        (0, "real", linear_model.LinearRegression(), {}),
        (1, "targets", linear_model.Ridge(), {}),
        (2, "positive", linear_model.PoissonRegressor(), {}),
        (3, "binary", linear_model.LogisticRegression(), {}),
        (4, "binary", linear_model.LogisticRegression(), {"scale": "link", "output": 0}),
        (5, "classes", linear_model.LogisticRegression(), {}),
        (7, "classes", linear_model.LogisticRegression(), {"output": 2}),
        (8, "binary", linear_model.LogisticRegression(), {"output": 0}),
    ],
)
def test_linear_models(seed, kind, last, options):
    X, score = table(seed)
    model = make_pipeline(PREPARATIONS["scaled, one-hot"](), last).fit(X, target(score, kind))
    engine = assert_engines_agree(model, X, seed=seed, engine="auto", **options).engine
    assert engine.name == "predict"
    assert "is linear" in engine.reason


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(("seed", "name"), list(enumerate(PREPARATIONS)))
def test_steps_before_any_other_model(seed, name, monkeypatch):
    X, score = table(seed)
    last, y = (
        (MLPClassifier(max_iter=5, random_state=0), target(score, "classes")) if seed % 2 else (SVR(), score)
    )
    model = make_pipeline(PREPARATIONS[name](), last).fit(X, y)
    assert isinstance(assert_engines_agree(model, X, seed=seed, engine="auto").engine, PreparedEngine)
    calls, transform = [], ColumnTransformer.transform
    monkeypatch.setattr(
        ColumnTransformer, "transform", lambda self, X: calls.append(len(X)) or transform(self, X)
    )
    el.effects(model, X, grid_resolution=10)
    assert sum(calls) < 5 * len(X)


def test_a_linear_model_sees_each_row_a_few_times_only(monkeypatch):
    X, score = awkward_table(0, n=2000, missing=False, categories=False)
    model, seen, predict = linear_model.Ridge().fit(X, score), [], linear_model.Ridge.predict
    monkeypatch.setattr(
        linear_model.Ridge, "predict", lambda self, X: seen.append(len(X)) or predict(self, X)
    )
    curve = el.effects(model, X, "smooth", methods="pd").curve("smooth", "pd")
    assert sum(seen) < 2 * len(X)
    np.testing.assert_allclose(np.diff(curve.estimate) / np.diff(curve.x), model.coef_[0])


def test_a_linear_model_still_refuses_missing_values():
    X, score = awkward_table(0, n=2000, missing=False, categories=False)
    model = linear_model.Ridge().fit(X, score)
    X.loc[1234, "tied"] = np.nan
    with pytest.raises(el.ModelError, match=r"'smooth' = .*NaN"):
        el.effects(model, X, "smooth", methods="pd")

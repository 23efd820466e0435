"""Voting, bagging and calibration around tree models, against the models' own predictions."""

import pickle

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tree_cases import assert_engines_agree, awkward_table, target
from xgboost import XGBClassifier

import effectlens as el
from effectlens._api.preparing import prepare

X, SCORE = awkward_table(0, categories=False)
LABELLED, _ = awkward_table(0)
SMALL = {"n_estimators": 4, "random_state": 0, "n_jobs": 1}
LIGHT = SMALL | {"verbose": -1}
CAT = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def encoded(model):
    steps = make_column_transformer((OneHotEncoder(), ["level", "grade"]), remainder=SimpleImputer())
    return make_pipeline(steps, model)


def voters():
    members = [
        ("light", LGBMClassifier(**LIGHT)),
        ("left out", "drop"),
        ("forest", make_pipeline(StandardScaler(), RandomForestClassifier(**SMALL))),
        ("cat", CatBoostClassifier(**CAT)),
    ]
    return VotingClassifier(members, voting="soft", weights=[3, 5, 1, 2])


CLASSIFIERS = {
    "voting": voters,
    "bagged trees": lambda: BaggingClassifier(**SMALL, max_features=0.7, bootstrap_features=True),
    "bagged boosters": lambda: BaggingClassifier(LGBMClassifier(**LIGHT), 2, max_features=5, random_state=0),
    "sigmoid": lambda: CalibratedClassifierCV(LGBMClassifier(**LIGHT), cv=2),
    "sigmoid of a forest": lambda: CalibratedClassifierCV(RandomForestClassifier(**SMALL), cv=2),
    "isotonic": lambda: CalibratedClassifierCV(
        HistGradientBoostingClassifier(max_iter=4), method="isotonic", cv=2
    ),
    "a calibrated voter": lambda: VotingClassifier(
        [("a", CalibratedClassifierCV(LGBMClassifier(**LIGHT), cv=2)), ("b", BaggingClassifier(**SMALL))],
        voting="soft",
    ),
}


@pytest.mark.parametrize("kind", ["binary", "classes"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, kind):
    model = CLASSIFIERS[name]().fit(X, np.array(["c", "a", "b"])[target(SCORE, kind)])
    assert_engines_agree(model, X, seed=len(name))


@pytest.mark.parametrize("scale", ["response", "link"])
def test_regressors(scale):
    members = [
        # Members with unlike links have no link together.
        ("light", LGBMRegressor(**LIGHT, objective="poisson" if scale == "response" else "l2")),
        ("forest", RandomForestRegressor(**SMALL)),
    ]
    for model in (VotingRegressor(members, weights=[1, 4]), BaggingRegressor(**SMALL, max_features=4)):
        assert_engines_agree(model.fit(X, target(SCORE, "positive")), X, seed=1, scale=scale)


@pytest.mark.parametrize("inside", [True, False])
def test_steps_inside_and_around_the_calibration(inside):
    forest = RandomForestClassifier(**SMALL)
    model = CalibratedClassifierCV(encoded(forest) if inside else forest, cv=2)
    model = model if inside else encoded(model)
    assert_engines_agree(model.fit(LABELLED, target(SCORE, "classes")), LABELLED, seed=2, output=1)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_one_calibrated_classifier_is_served_as_log_odds_too(method):
    if method == "temperature" and "temperature" not in CalibratedClassifierCV.__doc__:
        pytest.skip("this version of scikit-learn has none")
    y = target(SCORE, "binary")
    frozen = FrozenEstimator(encoded(LGBMClassifier(**LIGHT)).fit(LABELLED[:150], y[:150]))
    model = CalibratedClassifierCV(frozen, method=method).fit(LABELLED[150:], y[150:])
    assert_engines_agree(model, LABELLED, scale="link", output=0, tolerance=1e-7)


def test_single_precision_is_served_unless_the_calibration_magnifies_its_rounding():
    y = target(SCORE, "binary")
    smooth, steep = (
        CalibratedClassifierCV(XGBClassifier(**SMALL), method=method, cv=2).fit(X, y)
        for method in ("sigmoid", "isotonic")
    )
    assert_engines_agree(smooth, X, tolerance=1e-5)
    assert "so steep" in el.effects(steep, X, "tied").engine_reason


def test_log_odds_are_no_mean_of_the_members():
    model = voters().fit(X, target(SCORE, "binary"))
    assert "not the mean of its members" in el.effects(model, X, "tied", scale="link").engine_reason


def test_the_engine_travels_to_workers():
    model = CLASSIFIERS["a calibrated voter"]().fit(X, target(SCORE, "binary"))
    study = assert_engines_agree(model, X)
    fresh = prepare(model, X, None, study.options).engine
    copy = pickle.loads(pickle.dumps(fresh))
    np.testing.assert_allclose(copy.predict(study.rows)[:, 0], model.predict_proba(X)[:, 1])

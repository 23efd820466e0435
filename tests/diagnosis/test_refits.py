"""Refits: what varies, what it is called, and which models can be fitted again."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from datasets import correlated
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import effectlens as el


def test_the_interval_is_as_wide_as_the_error_of_the_fit():
    X, y = correlated(0.9, seed=0, n=1000)
    entry = el.diagnose(LinearRegression().fit(X, y), X, "x1", y=y, refits=40)["x1"]
    low, high = entry.refits.slope_interval["ale"]
    assert (high - low) / 2 == pytest.approx(1.96 / np.sqrt(1000 * (1 - 0.81)), rel=0.3)
    assert len(entry.refits.curves["pd"]) == len(set(entry.refits.slopes["pd"])) == 40
    assert entry.refits.slope_range["ale"] == (
        entry.refits.slopes["ale"].min(),
        entry.refits.slopes["ale"].max(),
    )
    # A line is the same for every row, so only refitting moves it.
    assert entry.row_spread < 1e-9 > entry.sampling_error
    assert entry.refit_variation > 0.01


def test_refits_of_near_duplicates_are_unstable():
    X, y = correlated(0.9995, seed=1, n=500)
    diagnosis = el.diagnose(LinearRegression().fit(X, y), X, y=y, refits=8)
    assert "unstable" in diagnosis["x1"].warnings
    assert diagnosis["x1"].verdict == "unreliable"
    assert diagnosis["z1"].finding("unstable").status == "ok"


def test_dropping_and_merging_cost_what_the_closed_form_says():
    X, y = correlated(0.8, seed=0, n=6000)
    diagnosis = el.diagnose(LinearRegression().fit(X, y), X, y=y, refits=3)
    assert diagnosis["x1"].loss_dropped.change == pytest.approx(1 - 0.64, rel=0.2)
    assert diagnosis["x2"].loss_dropped.change == pytest.approx(4 * (1 - 0.64), rel=0.2)
    # What is lost is 1.5 (x1 - x2).
    assert diagnosis["x1"].loss_merged.change == pytest.approx(1.5**2 * 2 * (1 - 0.8), rel=0.2)
    assert diagnosis["z1"].loss_dropped is None
    assert "Dropping it" in diagnosis["x1"].finding("dependent").message


@pytest.mark.parametrize(
    "model",
    [RandomForestRegressor(5), LGBMRegressor(n_estimators=20, subsample=0.5, subsample_freq=1, verbose=-1)],
)
def test_threads_change_nothing_and_the_users_model_is_untouched(model):
    X, y = correlated(0.9, seed=0, n=400)
    before = model.fit(X, y).predict(X)
    one, two = (el.diagnose(model, X, y=y, refits=3, n_jobs=n).to_frame() for n in (1, 2))
    assert one.equals(two)
    assert (model.predict(X) == before).all()


def test_a_fit_that_reuses_one_object_gives_the_same_refits():
    X, y = correlated(0.9, seed=0, n=400)
    model = LinearRegression().fit(X, y)
    cloned = el.diagnose(model, X, y=y, refits=6)
    assert el.diagnose(model, X, y=y, refits=6, fit=model.fit, n_jobs=2) == cloned


def test_classifiers_keep_a_rare_class_and_report_log_loss():
    X, y = correlated(0.9, seed=0, n=400)
    y = np.where(np.arange(400) == 0, "rare", np.where(y > 0, "up", "down"))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    entry = el.diagnose(model, X, y=y, refits=4, output="up", sample_weight=np.arange(400) % 3 + 1)["x2"]
    assert (entry.loss_dropped.metric, entry.loss_dropped.change > 0) == ("log_loss", True)


def test_catboost_keeps_its_categories():
    X, y = correlated(0, seed=0, n=300)
    X["level"] = np.where(X.pop("z3") > 0, "a", "b")
    model = CatBoostClassifier(iterations=5, allow_writing_files=False).fit(
        X, y > 0, cat_features=["level"], verbose=False
    )
    assert el.diagnose(model, X, y=y > 0, refits=2)["level"].refits.slopes == {}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"refits": 3, "y": None}, el.InputError, "y="),
        ({"refits": 3}, el.InputError, "fit="),
        ({"refits": 1}, el.InputError, "One refit"),
        ({"refits": 3, "fit": lambda X, y: None}, el.InputError, "returned None"),
        ({"refits": 3, "fit": lambda X, y: 1 / 0}, el.ModelError, "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_refitted_names_the_fix(options, error, cause):
    X, y = correlated(0, seed=0, n=100)
    with pytest.raises(error, match=cause):
        el.diagnose(lambda X: X["x1"], X, **{"y": y, **options})

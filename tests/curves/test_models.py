"""Every kind of model, its outputs and scales, and models that fail."""

import numpy as np
import pandas as pd
import pytest
from datasets import product, unit_square
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import effectlens as el

X = unit_square()
NOISY = product(X) + np.random.default_rng(1).normal(0, 0.5, 200)
HIGH = (NOISY > 0.7).astype(int)
GRID = {"x": [0.2, 0.8]}


def by_hand(predict):
    return [np.mean(predict(X.assign(x=value)), axis=0) for value in GRID["x"]]


def pd_of(model, **options):
    return el.effects(model, X, "x", methods="pd", grid=GRID, **options).curve("x", "pd")


def classifiers():
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier

    return [
        LogisticRegression(),
        GaussianNB(),
        HistGradientBoostingClassifier(max_iter=10),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        LGBMClassifier(n_estimators=10, verbose=-1),
        CatBoostClassifier(iterations=10, verbose=0, allow_writing_files=False),
    ]


@pytest.mark.parametrize("model", classifiers(), ids=lambda model: type(model).__name__)
def test_binary_classifiers_give_the_labelled_positive_class(model):
    model.fit(X, np.where(HIGH, "yes", "no"))
    curve, link = pd_of(model), pd_of(model, scale="link")
    assert (curve.output, curve.quantity, link.quantity) == ("yes", "probability", "log-odds")
    assert_allclose(curve.estimate, by_hand(lambda X: model.predict_proba(X)[:, 1]))
    assert_allclose(link.estimate, by_hand(lambda X: logit(model.predict_proba(X)[:, 1])))
    assert_allclose(pd_of(model, output="no").estimate, 1 - curve.estimate)
    assert_allclose(pd_of(model, output="no", scale="link").estimate, -link.estimate)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bare_boosters_equal_their_wrappers(n_classes):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    y = pd.qcut(NOISY, n_classes, labels=False)
    lightgbm, xgboost = (
        LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y),
        XGBClassifier(n_estimators=5).fit(X, y),
    )
    for wrapper, booster in ((lightgbm, lightgbm.booster_), (xgboost, xgboost.get_booster())):
        expected = by_hand(lambda X, wrapper=wrapper: wrapper.predict_proba(X)[:, 1])
        for model in (wrapper, booster):
            assert_allclose(pd_of(model, output=1).estimate, expected, rtol=1e-5)


def test_a_classifier_without_probabilities_is_never_drawn_as_labels():
    model = LinearSVC().fit(X, HIGH)
    with pytest.raises(el.ModelError, match='scale="link"'):
        pd_of(model)
    assert pd_of(model, scale="link").quantity == "margin"


def test_a_forests_log_odds_stay_finite_and_say_so():
    result = el.effects(RandomForestClassifier(5, random_state=0).fit(X, HIGH), X, "x", scale="link")
    assert np.isfinite(result.curve("x", "pd").estimate).all()
    assert "log-odds" in result.notes[0]


def test_three_classes_and_their_observed_shares():
    y = pd.qcut(NOISY, 3, labels=["low", "mid", "top"])
    result = el.effects(LogisticRegression().fit(X, y), X, "x", methods=["pd", "observed"], y=y)
    assert result.outputs == ("low", "mid", "top")
    for method in result.methods:
        assert_allclose(sum(result.curve("x", method, output=label).estimate for label in result.outputs), 1)
    with pytest.raises(el.InputError, match="several outputs"):
        result.curve("x", "pd")
    with pytest.raises(el.InputError, match="does not know"):
        el.effects(LogisticRegression().fit(X, y), X, y=HIGH)


def test_two_targets():
    y = pd.DataFrame({"up": 2 * X["x"], "down": -X["x"]})
    model = LinearRegression().fit(X, y)
    assert el.effects(model, X).outputs == (0, 1)
    result = el.effects(model, X, y=y)
    assert [result.curve("x", "ale", output=name).slope() for name in y] == pytest.approx([2, -1])
    assert pd_of(model, output=1).slope() == pytest.approx(-1)


def test_a_classifier_of_two_targets():
    model = RandomForestClassifier(5, random_state=0).fit(X, np.column_stack([HIGH, X["z"] > 0.5]))
    result = el.effects(model, X, "x", grid=GRID)
    assert result.outputs == ("0: 1", "1: 1")
    assert_allclose(result.curves[0].estimate, by_hand(lambda X: model.predict_proba(X)[0][:, 1]))


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), HistGradientBoostingRegressor(loss="poisson", max_iter=5)]
)
def test_log_links(model):
    model.fit(X, np.exp(NOISY))
    curve = pd_of(model, scale="link")
    assert curve.quantity == "log"
    assert_allclose(curve.estimate, by_hand(lambda X: np.log(model.predict(X))))


def test_statsmodels_results():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data = X.assign(y=NOISY, high=HIGH)
    ols = smf.ols("y ~ x + I(z ** 2)", data).fit()
    assert pd_of(ols).slope() == pytest.approx(ols.params["x"])
    for result in (
        smf.logit("high ~ x + z", data).fit(disp=0),
        sm.GLM(HIGH, X[["z", "x"]], sm.families.Binomial()).fit(),
    ):
        assert (pd_of(result).quantity, pd_of(result, scale="link").quantity) == ("probability", "log-odds")
        assert pd_of(result, scale="link").slope() == pytest.approx(result.params["x"])


def test_a_torch_module_runs_in_evaluation_mode_and_is_restored():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(2, 1))
    assert pd_of(module).slope() == pytest.approx(module[1].weight[0, 0].item(), abs=1e-6)
    assert module.training
    assert module[0].training


def test_a_tree_averages_over_the_rows_given():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.integers(0, 2, 400)})
    rows["z"] = np.where(rng.random(400) < 0.9, rows["x"], 1 - rows["x"])
    model = DecisionTreeRegressor().fit(rows, product(rows))
    assert_allclose(el.effects(model, rows).curve("x", "pd").estimate, [0, 1 + rows["z"].mean()])


@pytest.mark.parametrize("model", [GradientBoostingRegressor(), HistGradientBoostingRegressor()])
def test_boosting_includes_its_baseline(model):
    assert pd_of(model.fit(X, 100 + X["x"])).estimate.mean() == pytest.approx(100.5, abs=0.05)


def raises_high(X):
    if (X["x"] > 0.99).any():
        raise RuntimeError("too high")
    return X["x"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearRegression(), r"'x' = 0\.\d+.*not fitted"),
        (make_pipeline(StandardScaler(), LinearRegression()), r"'x' = 0\.\d+.*not fitted"),
        (raises_high, r"'x' = 2\.0: .*RuntimeError: too high"),
        (lambda X: X["x"].where(X["x"] != 2), r"'x' = 2\.0: .*NaN"),
        (lambda X: X["x"][1:], r"'x' = 0\.\d+.*wrong length"),
        (lambda X: ["label"] * len(X), r"'x' = 0\.\d+.*other than numbers"),
    ],
)
def test_a_failing_model_names_the_feature_and_value(model, cause):
    with pytest.raises(el.ModelError, match=cause):
        el.effects(model, X, "x", grid={"x": [0.1, 0.5, 2, 3]})


def test_unfitted_boosters():
    from catboost import CatBoostRegressor
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    for model in (LGBMRegressor(), XGBRegressor(), CatBoostRegressor()):
        with pytest.raises(el.ModelError, match="not fitted"):
            el.effects(model, X)


def test_batches_stay_capped_whatever_the_grid():
    sizes = []

    def recording(X):
        sizes.append(len(X))
        return X["x"]

    el.effects(recording, unit_square(3000), "x", methods="pd", grid_resolution=1000)
    assert sum(sizes) < 3000 * 1000 + 10
    assert max(sizes) <= 100_000


def test_one_target_for_two_outputs_gets_a_note():
    result = el.effects(lambda X: X.to_numpy(), X, y=NOISY, methods="observed")
    assert "serves all 2 outputs" in result.notes[0]

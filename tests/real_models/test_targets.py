"""Models of a transformed target or of a quantile, and predictions that are not on y's scale."""

import catboost
import intervals
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

import effectlens as el

FORWARD = {"log": np.log, "log1p": np.log1p, "log10": np.log10, "log2": np.log2, "sqrt": np.sqrt}
BACK = {"log": np.exp, "log1p": np.expm1, "log10": lambda v: 10**v, "log2": np.exp2, "sqrt": np.square}


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.standard_normal((1500, 2)), columns=["x", "z"])
    return X, np.exp(5 + 0.4 * X.x + 0.2 * X.z + random.normal(0, 0.7, len(X))).rename("price")


def trees(**settings):
    return lightgbm.LGBMRegressor(num_leaves=4, verbose=-1, **settings)


def logged():
    return TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)


@pytest.mark.parametrize("name", FORWARD)
def test_curves_come_back_in_the_targets_units(houses, name):
    X, y = houses
    model = trees(n_estimators=20).fit(X, FORWARD[name](y))
    result = el.effects(model, X[:300], target_transform=name, engine="tree")
    expected = el.effects(lambda X: BACK[name](model.predict(X)), X[:300])
    for own, other in zip(result.curves, expected.curves, strict=True):
        assert own.estimate == pytest.approx(other.estimate)
    assert result.quantity == "median" and "median, not its mean" in result.notes[0]


@pytest.mark.parametrize("kind", ["declared", "wrapped", "formula"])
def test_a_log_model_is_judged_against_the_median(houses, kind):
    X, y = houses
    model, options = {
        "declared": (LinearRegression().fit(X, np.log(y)), {"target_transform": "log"}),
        "wrapped": (logged().fit(X, y), {}),
        "formula": (smf.ols("np.log(price) ~ x + z", X.assign(price=y)).fit(), {}),
    }[kind]
    diagnosis = el.diagnose(model, X, y=y, **options)
    assert diagnosis["x"].verdict == "reliable"
    assert any(f"about {share}% above" in " ".join(diagnosis.notes) for share in range(22, 35))
    options |= {"y": y, "at": {"x": [0, 1]}}
    money = el.contrasts(model, X, ["x"], **options).contrast("x")
    assert money.lower < np.exp(5 + 0.02) * (np.exp(0.4) - 1) < money.upper
    ratio = el.contrasts(model, X, ["x"], kind="ratio", **options).contrast("x")
    assert ratio.lower < np.exp(0.4) < ratio.upper
    on_link = el.contrasts(model, X, ["x"], scale="link", **options)
    slope = np.polyfit(X.x, np.log(y) - 0.2 * X.z, 1)[0]
    assert on_link.quantity == "log" and on_link.contrast("x").model == pytest.approx(slope, abs=0.005)
    assert on_link.contrast("x").estimate == pytest.approx(np.log(ratio.estimate), abs=0.005)


def test_a_formula_given_its_own_left_side_stays_on_that_scale(houses):
    X, y = houses
    model = smf.ols("np.log(price) ~ x + z", X.assign(price=y)).fit()
    assert el.effects(model, X, y=np.log(y)).curve("x", "pd").slope() == pytest.approx(model.params["x"])


def test_refits_and_the_score_use_the_transform(houses):
    X, y = houses
    model, options = LinearRegression().fit(X, np.log(y)), {"y": y, "target_transform": "log", "refits": 2}
    report = el.report(model, X, ["x"], **options)
    entry = report.diagnosis["x"]
    assert entry.refits.slopes["pd"] == pytest.approx(entry.slopes["pd"], rel=0.15)
    assert report.score.held_out and report.score.metrics["r2"] > 0
    with pytest.raises(el.EffectLensError, match=r"another scale|too large for logs"):
        el.diagnose(model, X, fit=LinearRegression().fit, **options)


def test_a_wrapper_that_only_rescales_gives_a_mean(houses):
    X, y = houses
    model = TransformedTargetRegressor(LinearRegression(), transformer=StandardScaler()).fit(X, y)
    result = el.effects(model, X, y=y)
    assert result.quantity == "prediction" and not result.notes


@pytest.mark.parametrize(
    ("trained", "given", "hint"),
    [
        (np.log, np.array, 'target_transform="log"'),
        (np.log10, np.array, 'target_transform="log10"'),
        (np.sqrt, np.array, 'target_transform="sqrt"'),
        (np.array, np.log, "its own units"),
        (lambda y: y / 1000, np.array, "other units"),
        (lambda y: (y - y.mean()) / y.std(), np.array, "other units"),
    ],
)
def test_another_scale_is_said_and_the_model_is_not_blamed(houses, trained, given, hint):
    X, y = houses
    model = trees(n_estimators=40).fit(X, trained(y))
    assert hint in el.effects(lambda X: model.predict(X), X, ["x"], methods="ale", y=given(y)).notes[0]
    report = el.report(model, X, ["x"], y=given(y))
    assert hint in report.notes[0] and report.score is None
    assert report.diagnosis["x"].model_only and report.diagnosis["x"].verdict != "unreliable"


@pytest.mark.parametrize("model", [lambda X: 30 * X.x, lambda X: -80 * X.x, lambda X: 200 + X.x])
def test_a_model_that_is_merely_bad_is_still_judged(houses, model):
    X, y = houses
    entry = el.diagnose(model, X, ["x"], y=y)["x"]
    assert not entry.model_only and entry.verdict != "reliable"


def test_log_odds_and_class_weights_are_noticed(houses):
    X, y = houses
    rare = (y > y.quantile(0.9)).astype(int)
    model = LogisticRegression().fit(X, rare)
    assert "log-odds" in el.effects(lambda X: model.decision_function(X), X, y=rare).notes[0]
    balanced = LogisticRegression(class_weight="balanced").fit(X, rare)
    assert "class weights" in el.effects(balanced, X, y=rare).notes[0]
    assert not el.effects(model, X, y=rare).notes


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"target_transform": "ln"}, "Did you mean"), ({"target_transform": "sqrt"}, "trained on the log")],
)
def test_a_wrong_transform_is_refused(houses, options, cause):
    X, y = houses
    with pytest.raises(el.InputError, match=cause):
        el.effects(logged().fit(X, y), X, **options)


def test_a_target_without_a_log_is_named_by_its_row(houses):
    X, y = houses
    with pytest.raises(el.InputError, match="0 at row 5"):
        el.effects(lambda X: X.x, X, y=y.mask(y.index == 5, 0), target_transform="log")


def test_the_link_of_glum_is_known(houses):
    glum = pytest.importorskip("glum")
    X, y = houses
    model = glum.GeneralizedLinearRegressor(family="poisson", alpha=0).fit(X, y.round())
    result = el.effects(model, X[:100], scale="link")
    assert result.quantity == "log" and result.curve("x", "pd").slope() == pytest.approx(model.coef_[0])
    inverse = glum.GeneralizedLinearRegressor(family="gamma", link="tweedie(1.5)").fit(X, y)
    with pytest.raises(el.InputError, match="no scale"):
        el.effects(inverse, X, scale="link")


def test_the_link_of_pygam_is_known(houses):
    pygam = pytest.importorskip("pygam")
    X, y = houses
    model = pygam.PoissonGAM(pygam.l(0) + pygam.l(1)).fit(X, y.round().to_numpy())
    result = el.effects(model, X[:100], scale="link")
    assert result.quantity == "log" and result.curve("x", "pd").slope() == pytest.approx(model.coef_[0])


@pytest.fixture(scope="module")
def spreading():
    random, n = np.random.default_rng(0), 3000
    X = pd.DataFrame({"x": random.random(n), "z": random.standard_normal(n)})
    return X, 2 * X.z + (0.2 + 2 * X.x) * random.standard_normal(n)


@pytest.mark.parametrize(
    "model",
    [
        trees(objective="quantile", alpha=0.9),
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=30, max_depth=2),
        catboost.CatBoostRegressor(
            60, 0.2, 3, loss_function="Quantile:alpha=0.9", verbose=0, allow_writing_files=False
        ),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_leaf_nodes=4, max_iter=60),
        GradientBoostingRegressor(
            loss="quantile", alpha=0.9, n_estimators=40, learning_rate=0.2, max_depth=2
        ),
        None,
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_quantile_is_not_judged_by_the_mean(spreading, model):
    X, y = spreading
    model = smf.quantreg("y ~ x + z", X.assign(y=y)).fit(q=0.9) if model is None else model.fit(X, y)
    report = el.report(model, X, ["x"], y=y)
    entry = report.diagnosis["x"]
    assert entry.model_only and entry.verdict != "unreliable" and "quantile" in entry.reason
    assert report.score.metrics["below"] == pytest.approx(0.9, abs=0.03)
    assert any("90% quantile" in note for note in report.notes)


def test_a_median_is_judged_by_the_mean_unless_the_target_is_skewed(spreading, houses):
    for (X, y), alone in ((spreading, False), (houses, True)):
        assert el.diagnose(trees(objective="l1").fit(X, y), X, ["z"], y=y)["z"].model_only == alone


def test_a_ranker_is_judged_alone(houses):
    X, y = houses
    grades = pd.qcut(y, 4, labels=False)
    model = lightgbm.LGBMRanker(n_estimators=10, verbose=-1).fit(X, grades, group=[50] * 30)
    assert "only orders rows" in el.diagnose(model, X, ["x"], y=grades)["x"].reason


def test_labels_are_not_taken_for_probabilities(houses):
    X, y = houses
    high = (y > y.quantile(0.8)).astype(int)
    model = LogisticRegression().fit(X, high)
    for served in (lambda X: model.predict(X), model.predict):
        diagnosis = el.diagnose(served, X, ["z"], y=high)
        assert diagnosis["z"].model_only and "labels" in diagnosis["z"].reason
        for notes in (diagnosis.notes, el.effects(served, X, ["z"]).notes):
            assert sum("predict_proba" in note for note in notes) == 1
    assert not el.diagnose(lambda X: model.predict_proba(X)[:, 1], X, ["z"], y=high)["z"].model_only


def test_a_loss_that_gives_no_mean_is_judged_where_it_comes_to_the_same(houses):
    X, y = houses
    assert not el.diagnose(trees(objective="huber").fit(X, np.log(y)), X, ["x"], y=np.log(y))["x"].model_only


def test_a_mean_and_a_median_have_no_winner_in_either_order(houses):
    X, y = houses
    table, family = X.assign(price=y), sm.families.Gamma(sm.families.links.Log())
    models = {
        "gamma": smf.glm("price ~ x + z", table, family=family).fit(),
        "ols": smf.ols("np.log(price) ~ x + z", table).fit(),
    }
    one, other = (el.compare(dict(order), X, y=y) for order in (models.items(), reversed(models.items())))
    for result in (one, other):
        assert [(entry.closest, entry.behind) for entry in result.entries] == [(None, ())] * 2
        assert any("cannot judge ols" in note for note in result.notes)
    assert one.quantity == other.quantity
    pd.testing.assert_frame_equal(one.table(), other.table(), check_like=True)

    models |= {"flat": LinearRegression().fit(X[["z"]], y), "top": trees(objective="quantile").fit(X, y)}
    entry = el.compare(models, X, ["x"], y=y).feature("x")
    assert (entry.closest, entry.behind) == (None, ("flat",))


@pytest.mark.parametrize("term", [np.square, np.exp])
def test_a_function_that_leaves_out_a_skewed_term_is_still_judged(term):
    withheld = 0
    for seed in range(10):
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(600, 2)), columns=["x", "z"])
        contrast = el.contrasts(lambda X: X["x"], X, "x", y=X["x"] + term(X["z"])).contrast("x")
        withheld += contrast.estimate is None
        assert contrast.estimate is None or contrast.estimate == pytest.approx(contrast.model, rel=0.2)
    assert withheld <= 1


def test_the_true_mean_is_not_taken_for_a_median_by_chance():
    # The first rows that are compared have residuals over three standard errors from 0.
    rng = np.random.default_rng(500_007)
    table = intervals.table(rng)
    y = intervals.signal(table) + rng.normal(size=len(table))
    assert el.contrasts(intervals.signal, table, list(table)[:1], y=y).entries[0].estimate is not None

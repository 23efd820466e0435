"""Models of the time to an event, from the libraries themselves."""

import catboost
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg

import effectlens as el

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas version")
lifelines = pytest.importorskip("lifelines")
pytest.importorskip("sksurv")
from sksurv import ensemble, linear_model, metrics, util  # noqa: E402

random, ROWS = np.random.default_rng(0), 1000
X = pd.DataFrame({"x": random.standard_normal(ROWS), "z": random.integers(0, 2, ROWS)})
LIFE, FOLLOWED = random.exponential(np.exp(-0.8 * X.x)), random.exponential(2, ROWS)
TIME, EVENT = np.minimum(LIFE, FOLLOWED), LIFE <= FOLLOWED
TABLE, RECORDS, SIGNED = (
    X.assign(time=TIME, event=EVENT),
    util.Surv.from_arrays(EVENT, TIME),
    np.where(EVENT, TIME, -TIME),
)
QUIET = {"iterations": 60, "learning_rate": 0.1, "depth": 2, "verbose": 0, "allow_writing_files": False}


def xgboost_cox():
    return xgboost.XGBRegressor(objective="survival:cox", max_depth=1, n_estimators=40).fit(X, SIGNED)


HAZARDS = {
    "xgboost": xgboost_cox,
    "catboost": lambda: catboost.CatBoostRegressor(loss_function="Cox", **QUIET).fit(X, SIGNED),
    "lifelines": lambda: lifelines.CoxPHFitter().fit(TABLE, "time", "event"),
    "lifelines strata": lambda: lifelines.CoxPHFitter().fit(TABLE, "time", "event", strata="z"),
    "sksurv": lambda: make_pipeline(StandardScaler(), linear_model.CoxPHSurvivalAnalysis()).fit(X, RECORDS),
    "statsmodels": lambda: PHReg(TIME, X, EVENT).fit(),
}


@pytest.mark.parametrize("kind", HAZARDS)
def test_hazard_ratios_and_a_verdict_on_the_model_alone(kind):
    model = HAZARDS[kind]()
    ratios = el.contrasts(model, TABLE, ["x"], per={"x": 1}, kind="ratio")
    assert ratios.quantity == "hazard"
    assert np.log(ratios.contrast("x").model) == pytest.approx(0.8, abs=0.15)
    on_link = el.effects(model, TABLE, scale="link")
    assert on_link.features == ("x", "z")
    assert on_link.curve("x", "pd").slope() == pytest.approx(0.8, abs=0.15)
    entry = el.diagnose(model, X, ["x"], y=(TIME, EVENT), scale="link")["x"]
    assert entry.verdict == "reliable" and entry.model_only and "censored" in entry.reason


@pytest.mark.parametrize("y", [(TIME, EVENT), TABLE[["time", "event"]], RECORDS, SIGNED])
def test_every_spelling_of_y_gives_the_concordance(y):
    model = xgboost_cox()
    expected = metrics.concordance_index_censored(EVENT, TIME, model.predict(X))[0]
    assert el.report(model, X, ["x"], y=y).score.metrics == {"concordance": pytest.approx(expected)}


@pytest.mark.parametrize("kind", ["xgboost", "sksurv"])
def test_refits(kind):
    entry = el.diagnose(HAZARDS[kind](), X, ["x"], y=(TIME, EVENT), refits=2, scale="link")["x"]
    assert entry.refits.slopes["pd"] == pytest.approx(0.8, abs=0.2)


def xgboost_aft():
    rows = xgboost.DMatrix(X, label_lower_bound=TIME, label_upper_bound=np.where(EVENT, TIME, np.inf))
    settings = {"objective": "survival:aft", "aft_loss_distribution_scale": 1.2, "max_depth": 1}
    return xgboost.train(settings, rows, 40)


def catboost_aft():
    model = catboost.CatBoostRegressor(loss_function="SurvivalAft:dist=Extreme", **QUIET)
    return model.fit(X, np.column_stack([TIME, np.where(EVENT, TIME, -1)]))


TIMES = {
    "weibull": lambda: lifelines.WeibullAFTFitter().fit(TABLE, "time", "event"),
    "xgboost aft": xgboost_aft,
    "catboost aft": catboost_aft,
}


def forest():
    return ensemble.RandomSurvivalForest(10, min_samples_leaf=50, random_state=0).fit(X, RECORDS)


@pytest.mark.parametrize("kind", [*list(HAZARDS)[2:], *TIMES, "forest"])
def test_survival_at_a_time_is_the_true_chance(kind):
    model = (HAZARDS | TIMES | {"forest": forest})[kind]()
    result = el.effects(model, X[:100], ["x"], methods="pd", grid={"x": [-1, 1]}, survival_at=0.5)
    assert result.curve("x", "pd").estimate == pytest.approx(np.exp(-0.5 * np.exp([-0.8, 0.8])), abs=0.1)
    assert result.quantity == "survival"


def test_survival_under_aft_follows_its_formula():
    model = xgboost_aft()
    curve = el.effects(model, X, ["z"], methods="pd", survival_at=2).curve("z", "pd")
    chances = norm.sf(np.log(2 / model.predict(xgboost.DMatrix(X.assign(z=0)))) / 1.2)
    assert curve.estimate[0] == pytest.approx(chances.mean(), rel=1e-5)


@pytest.mark.parametrize("kind", TIMES)
def test_an_aft_model_gives_ratios_of_times(kind):
    ratios = el.contrasts(TIMES[kind](), X, ["x"], y=(TIME, EVENT), per={"x": 1}, kind="ratio")
    assert ratios.quantity == "time" and ratios.contrast("x").estimate is None
    assert np.log(ratios.contrast("x").model) == pytest.approx(-0.8, abs=0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"survival_at": 1}, "no survival function"),
        ({"survival_at": -1}, "positive time"),
        ({"y": (TIME, EVENT), "methods": "observed"}, "no mean"),
        ({"y": (TIME, EVENT), "methods": "reference"}, "censored times"),
        ({"y": (-TIME, EVENT)}, "negative time at row 0"),
    ],
)
def test_what_cannot_be_done_is_said(options, cause):
    with pytest.raises(el.InputError, match=cause):
        el.effects(xgboost_cox(), X, **options)


def test_events_at_the_last_time_count():
    years = np.minimum(np.ceil(TIME * 2), 3)
    theirs = linear_model.CoxPHSurvivalAnalysis().fit(X, util.Surv.from_arrays(EVENT, years))
    for year in (0.5, 1, 2.5, 3):
        found, expected = (
            el.effects(model, X[:50], ["z"], methods="pd", survival_at=year).curves[0].estimate
            for model in (PHReg(years, X, EVENT).fit(), theirs)
        )
        assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "y",
    [
        (EVENT * 1.0, TIME),
        (TIME, np.where(EVENT, TIME, -1)),
        pd.DataFrame({"a": pd.array(EVENT * 1, "Int8"), "b": TIME}),
        np.column_stack([TIME, EVENT]),
        RECORDS,
    ],
)
def test_without_a_model_every_spelling_of_censored_times_gives_one_answer(y):
    found, plain = (el.contrasts(None, X, ["z"], y=given).contrast("z") for given in (y, (TIME, EVENT)))
    assert found.estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize(
    "y",
    [
        (TIME, EVENT + 1),
        (TIME, EVENT * (1 + X.z)),
        (TIME, np.where(EVENT, "dead", "alive")),
        (pd.to_timedelta(TIME, "D"), pd.Categorical(EVENT)),
        pd.DataFrame({"start": 0, "stop": TIME, "event": EVENT}),
    ],
)
def test_without_a_model_an_unclear_spelling_is_refused(y):
    with pytest.raises(el.InputError, match=r"Pass it as \(time, event\)"):
        el.contrasts(None, X, y=y)


@pytest.mark.parametrize("y", [(TIME, LIFE), (np.log(TIME), EVENT), (EVENT, TIME > 1)])
def test_two_targets_that_cannot_be_censored_times_are_answered(y):
    assert len(el.contrasts(None, X, ["z"], y=y).outputs) == 2


def test_an_array_is_refused_if_lifelines_does_not_give_the_order_of_its_columns():
    model = lifelines.WeibullAFTFitter().fit(TABLE[["z", "x", "time", "event"]], "time", "event")
    rows = X[["z", "x"]].to_numpy()[:50]
    curve = el.effects(model, rows, 1, methods="pd", scale="link").curves[0]
    assert curve.slope() == pytest.approx(model.params_["lambda_", "x"])
    del model._central_values
    with pytest.raises(el.ModelError, match="as a DataFrame"):
        el.effects(model, rows)


def test_the_direction_of_a_prediction_is_that_of_scikit_survivals_score():
    for model in (linear_model.IPCRidge(), ensemble.GradientBoostingSurvivalAnalysis(n_estimators=3)):
        score = el.report(model.fit(X, RECORDS), X, ["z"], y=RECORDS).score
        assert score.metrics["concordance"] == pytest.approx(model.score(X, RECORDS))

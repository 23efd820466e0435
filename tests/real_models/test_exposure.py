"""`exposure=`: the model predicts a rate, and y counts over an exposure."""

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

import effectlens as el


@pytest.fixture(scope="module")
def policies():
    """The exposure falls as x rises, so much that the counts fall while the rate rises."""
    random, n = np.random.default_rng(0), 6000
    X = pd.DataFrame(random.standard_normal((n, 2)), columns=["x", "z"])
    exposure = (0.2 * np.exp(-0.7 * X.x + 0.2 * random.standard_normal(n))).rename("years")
    return X, pd.Series(random.poisson(exposure * np.exp(1 + 0.5 * X.x)), name="claims"), exposure


def true_rate(X):
    return np.exp(1 + 0.5 * X["x"])


def fitted(kind, X, y, exposure):
    if kind == "glm":
        return smf.glm(
            "claims ~ x + z", X.assign(claims=y), family=sm.families.Poisson(), exposure=exposure
        ).fit()
    if kind == "lightgbm":
        model = lightgbm.LGBMRegressor(objective="poisson", num_leaves=3, min_child_samples=100, verbose=-1)
        return model.fit(X, y, init_score=np.log(exposure))
    model = xgboost.XGBRegressor(objective="count:poisson", max_depth=1, n_estimators=50)
    if kind == "xgboost":
        return model.fit(X, y, base_margin=np.log(exposure))
    return model.fit(X, y / exposure, sample_weight=exposure) if kind == "xgboost rates" else true_rate


KINDS = ["glm", "lightgbm", "xgboost", "xgboost rates", "function"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_model_is_reliable_with_its_exposure_and_not_blamed_without(policies, kind):
    X, y, exposure = policies
    model = fitted(kind, *policies)
    assert el.diagnose(model, X, ["x"], y=y, exposure=exposure)["x"].verdict == "reliable"
    ratio = el.contrasts(model, X, ["x"], y=y, exposure=exposure, per={"x": 1}, kind="ratio").contrast("x")
    assert ratio.lower < np.exp(0.5) < ratio.upper
    assert ratio.model == pytest.approx(np.exp(0.5), rel=0.06)

    # Not the very training rows, whose exposure statsmodels knows.
    without = el.diagnose(model, X + 1e-9, ["x"], y=y)
    assert without["x"].model_only and without["x"].contrast.estimate is None
    assert "exposure=" in without.notes[0]


@pytest.mark.parametrize("kind", ["xgboost", "xgboost rates"])
@pytest.mark.parametrize("engine", ["tree", "predict"])
@pytest.mark.parametrize("scale", ["response", "link"])
def test_xgboosts_intercept_is_taken_out_only_after_a_base_margin(policies, kind, engine, scale):
    X, _, exposure = policies
    model = fitted(kind, *policies)
    options = {"methods": "pd", "grid": {"x": [0.5]}, "exposure": exposure, "engine": engine, "scale": scale}
    margin = np.zeros(len(X)) if kind == "xgboost" else None
    own = model.predict(X.assign(x=0.5), base_margin=margin, output_margin=scale == "link")
    curve = el.effects(model, X, ["x"], **options).curve("x", "pd")
    assert curve.estimate == pytest.approx(np.average(own, weights=exposure), rel=1e-5)


def test_the_interval_is_about_that_of_the_glm(policies):
    X, y, exposure = policies
    found = el.contrasts(None, X, ["x"], y=y, exposure=exposure, per={"x": 1}, kind="ratio").contrast("x")
    low, high = fitted("glm", *policies).conf_int().loc["x"]
    assert 0.8 < np.log(found.upper / found.lower) / (high - low) < 1.3


def test_actual_against_expected(policies):
    X, y, exposure = policies
    table = X.assign(years=exposure, band=pd.cut(X.z, [-9, 0, 9], labels=["low", "high"]))
    result = el.effects(true_rate, table, y=y, methods=["observed", "marginal"], exposure="years")
    assert result.features == ("x", "z", "band") and result.quantity == "rate"
    sums = table.assign(actual=y, expected=true_rate(X) * exposure).groupby("band", observed=True).sum()
    found = result.actual_and_expected("band")[["exposure", "actual", "expected"]]
    assert found.to_numpy() == pytest.approx(sums[["years", "actual", "expected"]].to_numpy())
    poisson = np.sqrt(sums.actual) / sums.years
    assert result.curve("band", "observed").std_error == pytest.approx(poisson.to_numpy(), rel=0.15)


def test_a_dask_frame_gives_the_same(policies):
    X, y, exposure = policies
    table = X.assign(years=exposure, claims=y)
    results = [
        el.effects(true_rate, own[["x", "years"]], y=own["claims"], methods="observed", exposure="years")
        for own in (table, dd.from_pandas(table, npartitions=3))
    ]
    for name in ("estimate", "std_error", "exposure"):
        local, spread = (getattr(result.curve("x", "observed"), name) for result in results)
        assert spread == pytest.approx(local)


def test_the_report_scores_by_deviance_and_refits_keep_the_rate(policies, tmp_path):
    X, y, exposure = policies
    model = fitted("xgboost", *policies)
    rates = model.predict(X, base_margin=np.zeros(len(X)))
    report = el.report(model, X, ["x"], y=y, exposure=exposure)
    expected = mean_poisson_deviance(y / exposure, rates, sample_weight=exposure)
    assert report.score.metrics["deviance"] == pytest.approx(expected, rel=1e-5)
    report.save(tmp_path / "report.json")
    assert "per unit of exposure" in el.load(tmp_path / "report.json").to_html()

    def fit(X, y, exposure):
        return PoissonRegressor(alpha=0).fit(X, y / exposure, sample_weight=exposure)

    for own in (None, fit):
        entry = el.diagnose(model, X, ["x"], y=y, exposure=exposure, refits=2, fit=own)["x"]
        assert entry.refits.slopes["pd"] == pytest.approx(entry.slopes["pd"], rel=0.25)
    with pytest.raises(el.InputError, match=r"fit\(X, y, exposure\)"):
        el.diagnose(model, X, y=y, exposure=exposure, refits=2, fit=lambda X, y: None)


def test_other_mistakes_of_scale_are_named(policies):
    X, y, exposure = policies
    table = X.assign(years=exposure)
    counts = el.effects(lambda X: true_rate(X) * X["years"], table, ["x"], y=y, exposure="years")
    assert "Leave out exposure=" in counts.notes[0]
    assert "units used for training" in el.effects(true_rate, X, y=y, exposure=365 * exposure).notes[0]


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_a_bad_exposure_is_named_by_its_row(policies, value):
    X, y, exposure = policies
    with pytest.raises(el.InputError, match="at row 17"):
        el.effects(true_rate, X, y=y, exposure=exposure.mask(exposure.index == 17, value))


def test_a_classifier_has_no_exposure(policies):
    X, y, exposure = policies
    with pytest.raises(el.InputError, match="gives classes"):
        el.effects(LogisticRegression().fit(X, y > 0), X, exposure=exposure)


@pytest.mark.parametrize("days", [1, 365])
@pytest.mark.parametrize("with_margin", [True, False])
@pytest.mark.parametrize(
    "settings", [{"base_score": 0.5}, {"base_score": 300}, {}, {"objective": "reg:tweedie"}]
)
def test_xgboost_gives_the_rate_without_y(policies, settings, with_margin, days):
    X, y, exposure = policies
    exposure = exposure * days
    model = xgboost.XGBRegressor(
        **{"objective": "count:poisson", "max_depth": 1, "n_estimators": 30} | settings
    )
    if with_margin:
        model.fit(X, y, base_margin=np.log(exposure))
    else:
        model.fit(X, y / exposure, sample_weight=exposure)

    def assert_rate(rows):
        result = el.effects(model, X[:rows], ["x"], methods="pd", grid={"x": [0]}, exposure=exposure[:rows])
        rates = model.predict(X[:rows].assign(x=0.0), base_margin=np.zeros(rows) if with_margin else None)
        assert result.curves[0].estimate == pytest.approx(
            np.average(rates, weights=exposure[:rows]), rel=1e-4
        )

    assert_rate(len(X))
    if "base_score" in settings:
        # Other rows than the training rows cannot tell.
        with pytest.raises(el.InputError, match="Pass the counts as y="):
            assert_rate(1000)
    else:
        assert_rate(1000)


def test_a_gamma_model_with_an_offset_is_judged_with_its_exposure(policies):
    X, _, exposure = policies
    # Its mean is 1, so the level of the predictions gives nothing away.
    exposure = exposure / np.average(exposure, weights=true_rate(X))
    y = exposure * true_rate(X) * np.random.default_rng(1).gamma(5, 0.2, len(X))
    family = sm.families.Gamma(sm.families.links.Log())
    model = sm.GLM(y, sm.add_constant(X), family, offset=np.log(exposure)).fit()
    # On its training rows the exposure is read from the model.
    for options in ({"exposure": exposure}, {}):
        entry = el.diagnose(model, X, ["x"], y=y, **options)["x"]
        assert entry.verdict == "reliable" and not entry.model_only
    without = el.diagnose(model, X + 1e-9, ["x"], y=y)
    assert without["x"].model_only and "exposure=" in without.notes[0]

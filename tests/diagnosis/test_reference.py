"""The additive and reference curves against known truths and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from datasets import correlated
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import effectlens as el


def linear_reference(X, y, feature="x1", **options):
    def model(X):
        return 0 * X[feature] + y.mean()

    return el.effects(model, X, feature, methods="reference", y=y, **options).curve(feature, "reference")


@pytest.mark.parametrize(
    "term", [lambda x: x, lambda x: np.sin(2 * x), np.square], ids=["line", "sine", "square"]
)
def test_the_band_covers_the_truth_at_point_nine_nine(term):
    sizes, covered = [], []
    for seed in range(100, 110):
        X, y = correlated(0.99, seed, term=term)
        curve = linear_reference(X, y)
        central = (curve.x >= curve.central_range[0]) & (curve.x <= curve.central_range[1])
        truth = term(curve.x) - term(X["x1"]).mean()
        covered.append(np.mean((np.abs(curve.estimate - truth) <= 1.96 * curve.std_error)[central]))
        sizes.append(np.polyfit(truth[central], curve.estimate[central], 1)[0])
    assert np.mean(sizes) == pytest.approx(1, abs=0.1)
    assert np.mean(covered) >= 0.88


def test_the_additive_curve_of_an_additive_model_is_its_term():
    X, _ = correlated(0.9, seed=0, n=3000)
    curve = el.diagnose(lambda X: np.sin(X["x1"]) + X["x2"] ** 2, X, "x1").effects.curve("x1", "additive")
    assert_allclose(curve.estimate[2:-2], np.sin(curve.x[2:-2]) - np.sin(X["x1"]).mean(), atol=0.03)


def two_categories(seed=0, n=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(0, 3, n)})
    X["b"] = np.where(rng.random(n) < 0.6, X["a"], rng.integers(0, 3, n))
    return X.astype("category"), 0.5 * X["a"] - 0.7 * (X["b"] == 1), rng


def test_categories_with_weights_equal_weighted_least_squares():
    X, signal, rng = two_categories()
    y, weights = signal + rng.normal(size=len(X)), rng.integers(1, 5, len(X))
    theirs = smf.wls("y ~ a + b", X.assign(y=y), weights=weights).fit(cov_type="HC1")
    model = LinearRegression().fit(X, y)
    ours = el.effects(model, X, "a", methods="reference", y=y, sample_weight=weights).curve("a", "reference")
    assert_allclose(ours.estimate[1:] - ours.estimate[0], theirs.params[["a[T.1]", "a[T.2]"]], atol=0.01)
    shares = np.bincount(X["a"], weights) / weights.sum()
    contrast = (np.eye(3) - shares)[:, 1:]
    covariance = theirs.cov_params().loc[["a[T.1]", "a[T.2]"], ["a[T.1]", "a[T.2]"]].to_numpy()
    assert_allclose(ours.std_error, np.sqrt(np.diag(contrast @ covariance @ contrast.T)), rtol=0.1)


def test_a_classifier_on_the_link_scale_equals_logistic_regression():
    X, signal, rng = two_categories()
    y = (rng.random(len(X)) < expit(signal)).astype(int)
    theirs = smf.logit("y ~ a + b", X.assign(y=y)).fit(disp=0).params
    ours = el.diagnose(LogisticRegression().fit(X, y), X, y=y, scale="link").effects.curve("a", "reference")
    assert_allclose(ours.estimate[1:] - ours.estimate[0], theirs[["a[T.1]", "a[T.2]"]], atol=0.07)


def test_a_classifiers_reference_is_on_the_probability_scale():
    X, _ = correlated(0.8, seed=0, n=3000)

    def truth(X):
        return expit(X["x1"] - 2 * X["x2"])

    errors, of_logit = [], []
    for seed in range(8):
        y = np.random.default_rng(seed).random(len(X)) < truth(X)
        effects = el.diagnose(truth, X, "x1", y=y).effects
        reference, ale = effects.curve("x1", "reference"), effects.curve("x1", "ale")
        errors.append(((reference.estimate - ale.estimate) / reference.std_error)[3:-3])
        logit = smf.logit("y ~ x1 + x2", X.assign(y=y * 1)).fit(disp=0)
        of_logit.append((logit.params["x1"] - 1) / logit.bse["x1"])
    assert effects.curve("x1", "additive").slope() == pytest.approx(ale.slope(), rel=0.01)
    assert 0.5 < np.sqrt(np.mean(np.square(errors)) / np.mean(np.square(of_logit))) < 1.3


def test_counts_on_the_log_scale():
    X, _ = correlated(0.5, seed=0, n=3000)
    y = np.random.default_rng(0).poisson(np.exp(1 + 0.5 * X["x1"]))
    entry = el.diagnose(PoissonRegressor(alpha=0).fit(X, y), X, y=y, scale="link")["x1"]
    assert (entry.verdict, entry.slopes["reference"]) == ("reliable", pytest.approx(0.5, abs=0.04))


def test_missing_values_in_the_feature_and_the_target():
    X, y = correlated(0, seed=0, n=3000)
    y[:600] += 5 - X["x1"][:600]
    X.loc[:599, "x1"], y[-100:] = np.nan, np.nan
    curve = el.diagnose(lambda X: X["x1"].fillna(5), X, "x1", y=y).effects.curve("x1", "reference")
    assert (curve.slope(), curve.missing) == (pytest.approx(1, abs=0.07), pytest.approx(5, abs=0.2))


@pytest.mark.parametrize("noise", [0, 1])
def test_a_duplicate_column_gets_a_wide_band_and_no_verdict_of_trust(noise):
    X, _ = correlated(0, seed=0, n=1000)
    X["x2"], y = X["x1"], X["x1"] + noise * X.pop("z3")
    for model in (LinearRegression().fit(X, y), lambda X: X["x2"]):
        diagnosis = el.diagnose(model, X, y=y)
        assert diagnosis["x1"].verdict == diagnosis["x2"].verdict == "unreliable"
        assert diagnosis["x1"].finding("model_data_disagree").status == "skipped"
        assert diagnosis.effects.curve("x1", "reference").std_error.max() > 2


def test_units_and_offsets_change_no_verdict():
    X, y = correlated(0.9, seed=0, n=1500)
    plain = el.diagnose(lambda X: X["x1"] - 2 * X["x2"], X, y=y)
    moved = el.diagnose(
        lambda X: 1e6 + ((X["x1"] - 1e9) - 2e12 * X["x2"]) / 1e3,
        X.assign(x1=X["x1"] + 1e9, x2=X["x2"] / 1e12),
        y=1e6 + y / 1e3,
    )
    for feature in X:
        assert (moved[feature].verdict, moved[feature].warnings) == (
            plain[feature].verdict,
            plain[feature].warnings,
        )
    assert moved["x1"].size_interval == pytest.approx(plain["x1"].size_interval, abs=0.01)


def test_too_few_rows_skip_the_reference_with_the_reason():
    X, y = correlated(0, seed=0, n=12)
    entry = el.diagnose(lambda X: X["x1"], X, y=y)["x1"]
    assert entry.model_only
    assert "12 rows are too few" in entry.finding("model_data_disagree").message


@pytest.mark.parametrize("term", [lambda x: 2 * x, np.square], ids=["line", "square"])
def test_rows_where_the_feature_is_missing_do_not_bias_it_through_its_partner(term):
    X, y = correlated(0.97, seed=0, n=6000, term=term)
    X.loc[:1999, "x1"] = np.nan
    curve = el.diagnose(lambda X: X["x2"], X, "x1", y=y).effects.curve("x1", "reference")
    truth = term(curve.x) - term(X["x1"]).mean()
    assert np.polyfit(truth[2:-2], curve.estimate[2:-2], 1)[0] == pytest.approx(1, abs=0.15)
    assert curve.missing == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("binary", [True, False])
def test_rows_that_are_extreme_in_several_columns_do_not_throw_the_fit_off(binary):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(800, 8)), columns=list("abcdefgh"))
        X[:4] *= rng.choice([4, 15], (4, 8))

        def truth(X):
            margin = np.tanh(X["a"]) + np.tanh(X["b"]) * np.tanh(X["c"])
            return expit(2 * margin) if binary else np.exp(1.5 * margin)

        y = (rng.random(800) < truth(X)) * 1 if binary else truth(X) * rng.gamma(50, 1 / 50, 800)
        found = el.contrasts(truth, X, "a", y=y).contrast("a")
        assert abs(found.estimate - found.model) < 4 * found.std_error < 0.6 * found.model


def test_the_simultaneous_band_holds_a_curve_that_bends_in_its_outer_bin():
    inside = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x1": rng.lognormal(0, 0.6, 2000)})
        curve = linear_reference(X, np.log(X["x1"]) + rng.normal(size=2000))
        truth = np.log(curve.x) - np.log(X["x1"]).mean()
        inside.append(((curve.simultaneous_lower <= truth) & (truth <= curve.simultaneous_upper)).all())
    assert sum(inside) >= 10


def test_rows_without_the_feature_do_not_settle_its_share_with_a_near_duplicate():
    errors = []
    for seed in range(5):
        X, y = correlated(0.99, seed, n=3000)
        X.loc[:899, "x1"] = np.nan
        found = el.contrasts(None, X, "x1", y=y, per={"x1": 1}).contrast("x1")
        errors.append((found.estimate - 1) / found.std_error)
    assert np.sqrt(np.mean(np.square(errors))) < 1.6

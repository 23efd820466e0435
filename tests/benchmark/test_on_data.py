"""The rehearsal on the user's own rows."""

import datasets
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge

import effectlens as el


def rehearse(model, X, y, features=None, **settings):
    return el.benchmark.on_data(model.fit(X, y), X, y, features, progress=False, **settings)


@pytest.fixture(scope="module")
def data():
    return datasets.correlated(0.5, 0, n=1500)


def test_lightgbm_shrinks_on_the_experiment_and_linear_regression_does_not():
    X, y = datasets.correlated(0.99, 1)
    boosted = el.benchmark.on_data(datasets.experiment_lightgbm(X, y, 1), X, y, "x1", progress=False)
    assert boosted.recovery("x1", "pd") == pytest.approx(0.3, abs=0.1)
    assert boosted.recovery("x1", "ale") == pytest.approx(0.75, abs=0.12)
    linear = rehearse(LinearRegression(), X, y)
    low, high = linear.recovery_range("x1", "pd")
    assert linear.recovery("x1", "pd") == pytest.approx(1, abs=0.06) and low < 1 < high
    assert np.isnan(linear.recovery("z2", "ale")) and any("z2" in note for note in linear.notes)


def test_a_ridge_recovers_the_share_that_its_penalty_leaves():
    X, y = datasets.correlated(0, 0, n=1500)
    result = rehearse(Ridge(1500), X.to_numpy(), y.to_numpy(), [1])
    assert result.recovery(1, "ale") == pytest.approx(0.5, abs=0.03)


def test_simulated_noise_matches_the_real_noise_and_its_spread(data):
    X, y = data
    signal, seen = X.x1 - 2 * X.x2, []
    y = 1000 + signal + (y - signal) * np.where(X.z1 > 0, 3, 1)

    def fit(X, y):
        seen.append(y)
        return LinearRegression().fit(X, y)

    rehearse(LinearRegression(), X, y, "x1", refits=1, fit=fit)
    noise = seen[0] - signal - 1000
    np.testing.assert_allclose(noise.groupby(X.z1 > 0).std(), [1, 3], rtol=0.1)
    assert abs(noise.mean()) < 0.2 and abs(noise.corr(y - signal)) < 0.15


@pytest.mark.parametrize(
    "settings", [{}, {"scale": "link"}, {"output": "no"}, {"output": "no", "scale": "link"}]
)
def test_a_logistic_model_recovers_a_logistic_truth(data, settings):
    X, y = data
    result = rehearse(LogisticRegression(), X, np.where(y > 0, "yes", "no"), "x2", refits=2, **settings)
    assert result.to_frame().recovery.tolist() == pytest.approx([1, 1], abs=0.1)


def test_every_class_and_target_has_its_own_recovery(data):
    X, y = data
    classes = rehearse(LogisticRegression(), X, np.digitize(y, [-1, 1]), "x2", refits=2)
    assert [classes.recovery("x2", "ale", output=own) for own in (0, 2)] == pytest.approx([1, 1], abs=0.1)
    with pytest.raises(el.InputError, match="several outputs"):
        classes.recovery("x2", "ale")
    assert len(classes.plot().axes) == 3
    targets = pd.DataFrame({"first": y, "second": X.z1 + 0.1 * X.z2**3})
    second = rehearse(LinearRegression(), X, targets, ["x1", "z1"], refits=2, output="second")
    assert second.recovery("z1", "pd") == pytest.approx(1, abs=0.02) and np.isnan(second.recovery("x1", "pd"))


def test_categories_and_missing_values_in_the_table_and_the_target(data):
    X, y = data
    X = X.assign(
        x1=X.x1.mask(X.z2 > 1), z1=pd.cut(X.z1, [-9, -0.5, 0.5, 9], labels=list("abc")).mask(X.z3 > 1)
    )
    labels = pd.Series(np.where(y + 3 * (X.z1 == "b") > 1, "good", "bad"), dtype="category")
    model = LGBMClassifier(num_leaves=4, verbose=-1).fit(X, labels)
    result = el.benchmark.on_data(model, X, labels.mask(X.index < 50), ["x1", "z1"], refits=2, progress=False)
    assert result.to_frame().recovery.between(0.7, 1.15).all()


@pytest.mark.parametrize("scale", ["response", "link"])
def test_a_model_of_counts_gets_no_negative_target(data, scale):
    X, _ = data
    counts = np.random.default_rng(5).poisson(np.exp(0.6 * X.x1 - 0.4 * X.x2))
    result = rehearse(PoissonRegressor(alpha=0), X, counts, "x1", refits=2, scale=scale)
    assert result.to_frame().recovery.tolist() == pytest.approx([1, 1], abs=0.12)


def test_results_repeat_save_and_plot(data, tmp_path):
    alone, together = (rehearse(Ridge(), *data, n_jobs=n_jobs, refits=3) for n_jobs in (1, 2))
    assert alone == together != rehearse(Ridge(), *data, refits=3, random_state=1)
    alone.save(tmp_path / "rehearsal.json")
    assert el.load(tmp_path / "rehearsal.json") == alone
    assert "3 refits" in repr(alone) and "<table" in alone._repr_html_()
    drawn = alone.plot(["x1", "x2"], language="ja").axes[0].lines[0].get_xdata()
    assert list(drawn) == [alone.recovery("x1", "pd"), alone.recovery("x2", "pd")]


def test_a_sample_is_said_to_change_the_answer(data):
    result = rehearse(Ridge(), *data, "x1", refits=1, max_rows=500)
    assert result.rows_used == 500 and any("more rows" in note for note in result.notes)


def test_bad_input_names_the_cause(data):
    X, y = data
    model = Ridge().fit(X, y)
    cases = {
        "needs the target": lambda: el.benchmark.on_data(model, X, None),
        "at least 1": lambda: el.benchmark.on_data(model, X, y, refits=0),
        "cannot be cloned": lambda: el.benchmark.on_data(model.predict, X, y),
        "too few": lambda: el.benchmark.on_data(model, X[:12], y[:12]),
        "y that varies": lambda: el.benchmark.on_data(model, X, 0 * y),
        "Unknown method": lambda: rehearse(model, X, y, "x1", refits=1).recovery("x1", "ice"),
    }
    for words, call in cases.items():
        with pytest.raises(el.InputError, match=words):
            call()


def test_with_several_targets_the_notes_say_which_one_lacks_an_effect(data):
    X, _ = data
    result = rehearse(LinearRegression(), X, X[["z1", "z2"]].add_prefix("y_"), ["z1", "z2"], refits=2)
    flat = [note.partition(", so")[0] for note in result.notes if "no size to recover" in note]
    assert flat == [
        "y_z1: The reference shows no clear effect of z2",
        "y_z2: The reference shows no clear effect of z1",
    ]
    assert "e-1" not in repr(result)


@pytest.mark.parametrize("has_partner", [False, True])
def test_a_term_within_its_noise_is_rehearsed_only_if_a_partner_may_hide_it(has_partner):
    a, own, noise = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 3)))[0].T * 10
    X = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * own if has_partner else own})
    y = X["a"] + 0.17 * X["b"] + noise
    recovery = el.benchmark.on_data(LinearRegression().fit(X, y), X, y, refits=2).recovery("b", "pd")
    assert np.isfinite(recovery) == has_partner

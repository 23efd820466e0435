"""Each curve against its definition, and against scikit-learn and PyALE."""

import numpy as np
import pandas as pd
import pytest
from datasets import correlated, product, unit_square
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats.mstats import mquantiles
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence
from sklearn.neighbors import KNeighborsRegressor

import effectlens as el


@pytest.mark.parametrize("model", [HistGradientBoostingRegressor(max_iter=20), KNeighborsRegressor()])
def test_pd_and_ice_equal_scikit_learn(model):
    X, y = correlated(0.6, seed=1, n=300)
    model.fit(X, y)
    # scikit-learn's own grid up to 1.9; later versions interpolate the quantiles another way.
    grid = {"x1": np.linspace(*mquantiles(X["x1"], [0.05, 0.95]), 25)}
    theirs = partial_dependence(model, X, ["x1"], kind="both", method="brute", custom_values=grid)
    ours = el.effects(model, X, "x1", methods=["pd", "ice"], grid_resolution=25)
    assert_allclose(ours.curve("x1", "pd").x, theirs["grid_values"][0], rtol=0, atol=1e-9)
    assert_allclose(ours.curve("x1", "pd").estimate, theirs["average"][0], rtol=0, atol=1e-9)
    assert_allclose(ours.curve("x1", "ice").individual, theirs["individual"][0], rtol=0, atol=1e-9)


def test_pd_of_three_classes_equals_scikit_learn():
    X, y = correlated(0.3, seed=2, n=300)
    model = HistGradientBoostingClassifier(max_iter=10).fit(X, pd.qcut(y, 3, labels=list("abc")))
    ours = el.effects(model, X, "x2", methods="pd", grid_resolution=10)
    theirs = partial_dependence(model, X, ["x2"], method="brute", custom_values={"x2": ours.curves[0].x})[
        "average"
    ]
    assert_allclose([ours.curve("x2", "pd", output=c).estimate for c in "abc"], theirs, rtol=0, atol=1e-9)


def test_ale_equals_pyale():
    from PyALE import ale

    X, y = correlated(0.9, seed=3, n=800)
    model = HistGradientBoostingRegressor(max_iter=30).fit(X, y)
    theirs = ale(X, model, ["x1"], grid_size=20, include_CI=False, plot=False)
    ours = el.effects(model, X, "x1", methods="ale", bins=20).curve("x1", "ale")
    assert_allclose(ours.x, theirs.index, rtol=0, atol=1e-9)
    assert_allclose(ours.estimate, theirs["eff"], rtol=0, atol=1e-9)
    assert_array_equal(ours.count, theirs["size"])


def test_grid_ends_for_one_to_a_hundred():
    X = pd.DataFrame({"x": np.arange(1.0, 101)})
    x = el.effects(lambda X: X["x"], X, methods="pd", grid_resolution=10).curve("x", "pd").x
    assert_allclose(x, np.linspace(5.41, 95.59, 10))


@pytest.mark.parametrize("bins", range(2, 51))
def test_ale_follows_its_definition_for_every_bin_count(bins):
    X = unit_square(n=203)
    x, z = X["x"].to_numpy(), X["z"].to_numpy()
    edges = np.unique([x.min(), *(np.sort(x)[-(-203 * k // bins) - 1] for k in range(1, bins + 1))])
    own = np.maximum(np.searchsorted(edges, x), 1)
    steps = [(edges[k] - edges[k - 1]) * (1 + z[own == k]).mean() for k in range(1, len(edges))]
    total = np.cumsum([0, *steps])
    curve = el.effects(product, X, "x", methods="ale", bins=bins).curve("x", "ale")
    assert_array_equal(curve.x, edges)
    assert_allclose(curve.estimate, total - ((total[own - 1] + total[own]) / 2).mean(), atol=1e-12)


def test_pd_error_is_the_spread_of_ice_over_root_n():
    result = el.effects(product, unit_square(), "x", methods=["pd", "ice"])
    individual = result.curve("x", "ice").individual
    assert_allclose(result.curve("x", "pd").std_error, individual.std(axis=0, ddof=1) / np.sqrt(200))
    centred = individual - individual.mean(axis=1, keepdims=True)
    assert_allclose(result.curve("x", "pd").spread, centred.std(axis=0, ddof=1), atol=1e-12)


@pytest.mark.parametrize("categorical", [False, True])
def test_ale_error_matches_the_scatter_between_samples(categorical):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, 300) if categorical else rng.random(300)
    column = pd.Categorical(x, ordered=True) if categorical else x
    curves = [
        el.effects(
            lambda X: X["x"].astype(float) ** 2 * X["z"],
            pd.DataFrame({"x": column, "z": rng.normal(1, 1, 300)}),
            "x",
            methods="ale",
            bins=6,
        ).curve("x", "ale")
        for _ in range(200)
    ]
    scatter = np.std([curve.estimate for curve in curves], axis=0)
    assert_allclose(np.mean([curve.std_error for curve in curves], axis=0), scatter, rtol=0.15)


def test_errors_survive_a_large_offset():
    X = unit_square()
    plain, offset = (
        el.effects(lambda X, c=c: c + product(X), X, "x", methods=["pd", "marginal"]) for c in (0, 1e9)
    )
    for method in ("pd", "marginal"):
        assert_allclose(offset.curve("x", method).std_error, plain.curve("x", method).std_error, rtol=1e-3)


def test_categorical_steps_average_over_both_neighbours():
    X = pd.DataFrame({"x": pd.Categorical(list("aaab"), ordered=True), "z": [1.0, 2, 3, 10]})
    curve = el.effects(lambda X: (X["x"] == "b") * X["z"], X, "x", methods="ale").curve("x", "ale")
    assert_allclose(curve.estimate, [-1, 3])


def test_unordered_levels_are_walked_by_similarity():
    rng = np.random.default_rng(0)
    place = {"a": 0, "b": 3, "c": 1, "d": 2}
    X = pd.DataFrame({"x": rng.choice(list(place), 2000)})
    X["z"] = X["x"].map(place) + rng.normal(0, 0.5, 2000)

    def wild_off_the_data(X):
        own = X["x"].map(place).astype(float)
        return own + 100 * (abs(own - X["z"]) > 2.9)

    curve = el.effects(wild_off_the_data, X, "x", methods="ale").curve("x", "ale")
    assert list(curve.x) == list("abcd")
    assert_allclose(curve.estimate - curve.estimate[0], list(place.values()), atol=0.3)


def test_marginal_and_observed_are_bin_means():
    X = unit_square()
    y = X["x"] ** 2
    y[3] = np.nan
    result = el.effects(product, X, "x", methods=["marginal", "observed"], y=y, bins=4)
    bins = pd.qcut(X["x"], 4)
    assert_allclose(result.curve("x", "marginal").x, X["x"].groupby(bins, observed=True).mean())
    assert_allclose(result.curve("x", "marginal").estimate, product(X).groupby(bins, observed=True).mean())
    assert_allclose(result.curve("x", "observed").estimate, y.groupby(bins, observed=True).mean())
    assert_allclose(result.curve("x", "observed").std_error, y.groupby(bins, observed=True).sem())


def test_marginal_of_a_zero_one_column_has_both_points():
    X = unit_square().assign(x=np.arange(200) % 2)
    curve = el.effects(product, X, "x", methods="marginal").curve("x", "marginal")
    assert_allclose(curve.x, [0, 1])
    assert_allclose(curve.estimate, product(X).groupby(X["x"]).mean())


def test_slope_uses_the_central_points():
    X = unit_square()
    curve = el.effects(lambda X: X["x"] ** 3, X, "x").curve("x", "ale")
    low, high = np.percentile(X["x"], [5, 95])
    inside = (curve.x >= low) & (curve.x <= high)
    assert curve.slope() == pytest.approx(np.polyfit(curve.x[inside], curve.estimate[inside], 1)[0])


def test_ice_centred_and_as_a_derivative():
    X = unit_square()
    ice = el.effects(product, X, "x", methods="ice", ice_rows=20).curve("x", "ice")
    slopes = 1 + X["z"].to_numpy()[ice.rows, None]
    assert ice.individual.shape == (20, 100)
    assert_allclose(ice.centered().individual, slopes * (ice.x - ice.x[0]), atol=1e-12)
    assert_allclose(ice.derivative().individual, slopes * np.ones(100))
    assert_allclose(ice.estimate, ice.x * (1 + X["z"].mean()))


def test_observed_is_not_certain_where_a_few_rows_agree():
    X = pd.DataFrame({"x": ["rare"] * 2 + ["common"] * 100})
    curve = el.effects(lambda X: np.zeros(len(X)), X, methods="observed", y=[1, 1] + [0, 1] * 50).curves[0]
    assert curve.std_error[1] > 0.25


def test_a_narrow_bin_with_one_row_does_not_borrow_a_wide_bins_error():
    X = pd.DataFrame(
        {"x": [*np.linspace(0, 1, 50), 1.005, *np.linspace(2, 1000, 50)], "z": np.arange(101) % 2}
    )
    edges = {"x": [0, 1, 1.01, 1000]}
    with_thin, without = (
        el.effects(product, X, "x", methods="ale", bins=b) for b in (edges, {"x": [0, 1, 1000]})
    )
    assert with_thin.curves[0].std_error[0] == pytest.approx(without.curves[0].std_error[0], rel=0.1)
